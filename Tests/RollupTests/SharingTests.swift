import FoundationEssentials
import Testing
import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirSimulated
import WeirSpool

@testable import WeirRollup

private let everything = RollupRule(
    measurement: "*", window: .seconds(1), stats: [.count], grace: .seconds(1))

private func smallLimits(stateBytes: Int = 1 << 30) -> RollupLimits {
    var limits = RollupLimits(stateBytes: stateBytes)
    (limits.stepBytes, limits.sideLaneBytes) = (8192, 64 << 10)
    return limits
}

private func scattered(_ count: Int) -> [String] { (1...count).map { "t v=1 \(Rig.at(Double(-2 * $0)))" } }

extension Rig {
    fileprivate func bully(_ lines: [String]) { write(lines, bucket: "loud", token: "bully") }

    fileprivate func counts(in bucket: String) throws -> [String] {
        try rows.filter { $0.bucket == bucket }.map {
            ($0.fields["v_count"] ?? "") + ($0.isSupplement ? " late" : "")
        }
    }

    /// As `run`, on a machine so slow that each step takes 50 ms.
    fileprivate func runSlowly(seconds: Int) {
        for _ in 0..<seconds * 20 {
            _ = engine.step()
            time.advance(by: .milliseconds(50))
        }
    }
}

@Test(arguments: [nil, Bucket("shared")])
func `long names and far times make only their own token forget`(toBucket: Bucket?) throws {
    var (rule, limits) = (everything, smallLimits(stateBytes: 50_000))
    (rule.toBucket, limits.forgottenBytes) = (toBucket.map { RowBucket($0) }, 3000)
    let rig = try Rig([rule], limits: limits)
    rig.write("t v=1", at: -5000)
    rig.run(seconds: 5)
    let name = String(repeating: "n", count: 1000)
    rig.bully((0..<40).flatMap { ["\(name)\($0) v=1 0", "\(name)\($0) v=1 \(Rig.at(82_800))"] })
    rig.run(seconds: 5)
    for time in [-5000.0, 10] { rig.write("t v=1", at: time) }
    if toBucket == nil { rig.write("new v=1", at: 10) }
    rig.flush()

    let own = try rig.database.filter { $0.series.count < 100 }
    #expect(
        own.compactMap { $0.fields["v_count"] } == (toBucket == nil ? ["2i", "1i", "1i"] : ["2i", "1i"]))
    #expect(own.filter(\.isSupplement).isEmpty)
    let status = rig.engine.status
    #expect(status.earlyEvictions?.token == "bully" && status.earlyEvictions?.bucket == "loud")
    #expect(status.stateBytes <= 50_000)
    #expect(try status.rules.map(\.rows) == [rig.rows.count])
}

@Test func `within one token, the largest bucket pays`() throws {
    let rig = try Rig([everything], limits: smallLimits(stateBytes: 20_000))
    rig.write("t v=1", at: -5000)
    rig.write(scattered(100), bucket: "large")
    rig.flush()
    rig.write("t v=1", at: -5000)
    rig.flush()
    #expect(try rig.counts(in: "b") == ["1i", "2i"] && rig.engine.status.earlyEvictions?.bucket == "large")
}

@Test func `a row does not wait for another token's scattered windows`() throws {
    let rig = try Rig([everything], limits: smallLimits())
    rig.bully(scattered(800))
    rig.runSlowly(seconds: 2)
    rig.write("t v=1", at: 2)
    rig.runSlowly(seconds: 8)
    #expect(try rig.counts(in: "b") == ["1i"])
    #expect(try rig.counts(in: "loud").count < 400)
    rig.restart()
    rig.flush()
    #expect(try rig.counts(in: "loud") == Array(repeating: "1i", count: 800))
    let entry = try rig.spool.upstream("main").reader(of: .rows, from: Cursor()).next()
    #expect(entry?.sections.first?.token == "bully")
}

@Test(arguments: [false, true])
func `a token that stays behind is slowed, unless it is alone`(isAlone: Bool) throws {
    var limits = smallLimits()
    limits.memoryBytes = 20_000
    let rig = try Rig([everything], limits: limits)
    rig.bully(scattered(600))
    if !isAlone { rig.write("t v=1", at: 0) }
    rig.runSlowly(seconds: 10)
    #expect(rig.spool.status.refusedTokens == (isAlone ? [:] : ["bully": .rollupBehind]))
    #expect(rig.engine.status.lagSeconds == 10 && rig.engine.status.rules[0].backlog > 0)
    rig.run(seconds: 5)
    #expect(rig.spool.status.refusedTokens.isEmpty && rig.engine.status.lagSeconds == 0)
}

/// Fills 60% of a spool, which nobody empties, with points whose rows take as much again.
private func crowdedRig(deferredRowBytes: Int = 1 << 20) throws -> Rig {
    var (limits, random) = (RollupLimits(), SeededRandom(seed: 1))
    (limits.rowBatchBytes, limits.deferredRowBytes) = (8000, deferredRowBytes)
    let rig = try Rig(
        [everything], limits: limits, spoolLimits: SpoolLimits(maxBytes: 100_000, minFreeBytes: 0))
    for _ in 0..<60 {
        let tag = (0..<100).map { _ in String(random.next(), radix: 36) }.joined()
        rig.bully(["t,k=\(tag) v=1 \(Rig.epoch)"])
    }
    return rig
}

@Test func `rows wait for their token's share of the spool, and keep their order`() throws {
    let rig = try crowdedRig()
    rig.run(seconds: 5)
    rig.write("t v=1", at: 5)
    rig.run(seconds: 5)
    rig.restart()
    rig.engine.flush()
    rig.run(seconds: 5)
    #expect(try rig.counts(in: "b") == ["1i"])
    let written = try rig.counts(in: "loud").count
    #expect(written > 0 && written < 60)
    #expect(rig.spool.status.bytes < 85_000 && rig.spool.status.refusedTokens["bully"] != nil)
    #expect(rig.engine.tokenBlockingFlush == "bully")

    let upstream = rig.spool.upstream("main")
    for _ in 0..<3 {
        _ = try rig.rows
        var progress = upstream.progress
        for stream in WeirSpool.Stream.allCases {
            let reader = upstream.reader(of: .main(stream), from: progress[stream].cursor)
            while try reader.next() != nil {}
            progress[stream].cursor = reader.cursor
        }
        upstream.record(progress)
        try rig.spool.checkpointer.checkpoint()
        rig.run(seconds: 1)
    }
    let unhindered = try crowdedRig(deferredRowBytes: 0)
    unhindered.run(seconds: 5)
    let forced = try unhindered.rows.map(\.series)
    let series = try rig.rows.filter { $0.bucket == "loud" }.map(\.series)
    #expect(series.count == 60 && Set(series).count == 60)
    #expect(series.starts(with: forced) && unhindered.spool.status.bytes > 85_000)
    #expect(!rig.engine.isFlushing && rig.spool.status.refusedTokens.isEmpty)
}

@Test func `tokens in different lanes still make one whole row`() throws {
    var limits = RollupLimits()
    limits.sideLaneBytes = 1
    let rig = try Rig([.minutely()], limits: limits)
    for _ in 0..<3 {
        for token in ["one", "two"] { rig.write(["t v=1 \(Rig.epoch)"], token: token) }
        rig.run(seconds: 21.3)
    }
    rig.run(seconds: 10)
    #expect(try rig.counts(in: "b") == ["6i"])
}

@Test(arguments: [0, 19, 40])
func `a wide row that a crash interrupts is counted once`(steps: Int) throws {
    var limits = RollupLimits()
    (limits.stepBytes, limits.sideLaneBytes) = (64 << 10, .max)
    let rig = try Rig([everything], limits: limits)
    let padding = String(repeating: "x", count: 8000)
    let line = "t " + (0..<400).map { "f\($0)\(padding)=1" }.joined(separator: ",") + " 0"
    for _ in 0..<2 {
        rig.write([line])
        rig.engine.flush()
        for _ in 0..<steps { _ = rig.engine.step() }
        rig.restart()
        rig.flush()
    }
    let fields = try #require(rig.database.first).fields
    #expect(fields.count == 400 && fields.values.allSatisfy { $0 == "2i" })
}

@Test func `a late point reaches both ends of a row that is wider than one pass`() throws {
    var limits = RollupLimits()
    limits.stepBytes = 32 << 10
    let rig = try Rig([everything], limits: limits)
    let names = (100..<200).map { "f\($0)" + String(repeating: "x", count: 8000) }
    for written in [names, [names[0], names[99]]] {
        rig.write(["t " + written.map { $0 + "=1" }.joined(separator: ",") + " 0"])
        rig.engine.flush()
        for _ in 0..<500 where rig.engine.isFlushing { _ = rig.engine.step() }
        try #require(!rig.engine.isFlushing)
    }
    let fields = try #require(rig.database.first).fields
    #expect(names.map { fields[$0 + "_count"] } == ["2i"] + Array(repeating: "1i", count: 98) + ["2i"])
}

@Test(arguments: [0.0, 20])
func `rows may not lose their last upstream until they are written`(seconds: Double) throws {
    func taking(_ buckets: [Glob]) -> RowBuckets {
        RowBuckets([Upstream(name: "main", url: "", api: .v1, buckets: buckets)])
    }
    let rig = try Rig([.minutely()])
    rig.engine.setRowBuckets(taking(["*"]))
    rig.run()
    rig.write("t v=1", at: 0)
    if seconds > 0 { rig.run(seconds: seconds) }
    try rig.engine.checkRows(against: taking(["b*"]))
    let refusal = StrandedRowsError(bucket: Bucket("b"))
    #expect(throws: refusal) { try rig.engine.checkRows(against: taking(["other"])) }
    rig.restart()
    #expect(throws: refusal) { try RowBuckets([]).check(spool: rig.spool.rollup, store: rig.store) }
    rig.flush()
    try rig.engine.checkRows(against: RowBuckets([]))
}

@Test(arguments: [false, true])
func `the file shrinks when its records are deleted`(isFormatOne: Bool) throws {
    let scratch = try Scratch()
    if isFormatOne {
        try SQLiteConnection(path: scratch.path).execute(
            """
            PRAGMA page_size = 16384; PRAGMA user_version = 1;
            CREATE TABLE state (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL)
            """)
    }
    let store = SQLiteStore(path: scratch.path)
    #expect(try store.open() == (isFormatOne ? .v1 : .v2))
    for key in 0..<30 as Range<UInt8> { try store.set([UInt8](repeating: 1, count: 1 << 20), for: [key]) }
    try store.commit()
    for key in 1..<30 as Range<UInt8> { try store.remove([key]) }
    try store.commit()
    #expect(try scratch.contents().values.reduce(0) { $0 + $1.count } < 2 << 20)
    #expect(try store.open() == .v2)
    #expect(try store.value(for: [0])?.count == 1 << 20)
}
