import Testing
import WeirConfig
import WeirPlatform
import WeirRollup
import WeirSimulated
import WeirSpool

@Test func `a crash at any step gives the rows that no crash gives`() throws {
    func outcome(crashAt crash: Int?) throws -> (rows: [Row], steps: Int) {
        var limits = RollupLimits(memoryBytes: 3000)
        (limits.stepBytes, limits.rowBatchBytes, limits.chunkBytes) = (100, 100, 50)
        let rig = try Rig([.minutely(.named("count sum p50 last"))], limits: limits)
        rig.write((0..<24).map { "t,a=\($0 % 6) v=\($0) \(Rig.at(Double($0 * 5)))" })
        rig.time.advance(by: .seconds(200))
        var steps = 0
        while steps != crash, rig.engine.step() == .now { steps += 1 }
        if crash != nil { rig.restart() }
        rig.run(seconds: 200)
        return (try rig.database.sorted { ($0.time, $0.series) < ($1.time, $1.series) }, steps)
    }
    let whole = try outcome(crashAt: nil)
    #expect(whole.rows.count == 12 && whole.steps > 20)
    #expect(try (0...whole.steps).filter { try outcome(crashAt: $0).rows != whole.rows } == [])
}

@Test(arguments: SimulatedRollupStore.CommitFault.allCases)
func `a commit that fails is neither lost nor counted twice`(fault: SimulatedRollupStore.CommitFault) throws {
    let store = SimulatedRollupStore()
    let rig = try Rig([.minutely()], store: store)
    rig.run()
    rig.write("t v=1", at: 0)
    store.commitFault = { fault }
    rig.engine.flush()
    rig.run(seconds: 100)
    #expect(try rig.rows.isEmpty && rig.spool.rollup.rollupCursor.total == 0)
    #expect(rig.engine.isFlushing && rig.engine.status.lastError?.contains("commit failed") == true)

    store.commitFault = { nil }
    rig.run(seconds: 10)
    #expect(try rig.rows.map(\.fields) == [pairs("v_count=1i v_sum=1")])
    #expect(!rig.engine.isFlushing && rig.engine.status.lastError == nil)
}

@Test func `rows that the spool refuses wait in order, and past their limit so do points`() throws {
    var limits = RollupLimits()
    limits.waitingRowBytes = 100
    let rig = try Rig([.minutely()], limits: limits)
    rig.disk.fault = { operation, path in operation == .write && path.contains("/rows/") ? .noSpace : nil }
    for _ in 0..<5 {
        rig.write("t v=1", at: 0)
        rig.run(seconds: 70)
    }
    #expect(try rig.rows.isEmpty && rig.engine.status.backlog == 2 && rig.engine.status.lastError != nil)
    rig.disk.fault = { _, _ in nil }
    rig.restart()
    rig.flush()
    #expect(try rig.rows.map { $0.fields["v_count"] } == ["1i", "2i", "3i", "5i"])
}

enum Loss: CaseIterable { case flippedBit, deleted, olderCopy }

@Test(arguments: Loss.allCases)
func `after the state is lost, earlier time makes supplements and nothing counts twice`(loss: Loss) throws {
    var random = SeededRandom(seed: 1)
    let store = SimulatedRollupStore()
    let rig = try Rig([.minutely { $0.reviseFor = .zero }], store: store)
    rig.write("t v=1", at: 0)
    rig.run(seconds: 70)
    let backup = store.copy()
    rig.write("t v=1", at: 0)
    rig.write("t v=1", at: 70)
    rig.flush()

    switch loss {
    case .flippedBit: for _ in 0..<40 { store.flipBit(using: &random) }
    case .deleted: rig.store = SimulatedRollupStore()
    case .olderCopy: rig.store = backup
    }
    rig.restart()
    for time in [0.0, 71, 120] { rig.write("t v=1", at: time) }
    rig.flush()
    #expect(try rig.total("v_count") == 6)
    #expect(try rig.rows.suffix(3).map(\.isSupplement) == [true, true, false])
    #expect(rig.engine.status.stateLosses == (loss == .deleted ? 0 : 1) && rig.engine.status.lastError == nil)
}

@Test func `a flipped bit anywhere in the state never reaches a row`() throws {
    var setAside = 0
    for seed in 0..<40 as Range<UInt64> {
        var random = SeededRandom(seed: seed)
        let store = SimulatedRollupStore()
        let rig = try Rig([.minutely()], store: store)
        rig.write("t v=3", at: 0)
        rig.run(seconds: 70)
        store.flipBit(using: &random)
        rig.restart()
        rig.write("t v=4", at: 0)
        rig.flush()
        #expect(try rig.total("v_sum") == 7, "seed \(seed)")
        setAside += store.timesSetAside
    }
    #expect(setAside > 20)
}

@Test func `a state that outlives its spool goes on with the new one`() throws {
    let store = SimulatedRollupStore()
    let old = try Rig([], store: store)
    try old.configure([.minutely()])
    for _ in 0..<3 { old.write("t v=1", at: 0) }
    old.flush()
    let rig = try Rig([.minutely(), .minutely { $0.name = "new" }], store: store)
    rig.run()
    rig.write("t v=1", at: 0)
    rig.flush()
    #expect(
        try rig.database.map { "\($0.series) \($0.fields["v_count"] ?? "")" }.sorted() == [
            "new 1i", "t_1m 4i",
        ])
}

@Test func `points in a damaged record are counted as lost, and the rest go on`() throws {
    let rig = try Rig([.minutely()])
    rig.write("t v=1", at: 0)
    let segment = try #require(rig.disk.paths.first { $0.contains("/points/") })
    let end = try #require(rig.disk.contents(of: segment)?.lastIndex { $0 != 0 })
    rig.write("t v=2", at: 0)
    try rig.spool.checkpointer.checkpoint()
    rig.disk.damage(segment) { $0[end] ^= 1 }
    try rig.reopenSpool()
    rig.flush()
    #expect(
        try rig.total("v_sum") == 2 && rig.engine.status.lostPoints == 1 && rig.engine.status.backlog == 0)
}

@Test func `many series go to disk, and memory stays within its limit`() throws {
    var limits = RollupLimits(memoryBytes: 64 << 10)
    (limits.stepBytes, limits.chunkBytes, limits.rowBatchBytes) = (2048, 1024, 4096)
    let rig = try Rig([.minutely(.named("count p50"))], limits: limits)
    rig.write((0..<3000).map { "t,id=\($0 % 1500) v=\($0) 0" })
    var peak = 0
    while rig.engine.step() == .now { peak = max(peak, rig.engine.status.memoryBytes) }
    rig.flush()
    #expect((32 << 10...72 << 10).contains(peak))
    #expect(try rig.rows.count == 1500 && rig.rows.allSatisfy { $0.fields["v_count"] == "2i" })
}

@Test func `a row with too many fields for one chunk is still whole`() throws {
    let rig = try Rig([.minutely([.count])])
    let padding = String(repeating: "x", count: 2000)
    func write(_ numbers: some Sequence<Int>) {
        rig.write([
            "t,a=1 " + numbers.map { "f\($0)\(padding)=1" }.joined(separator: ",") + " 0", "t,a=2 v=1 0",
        ])
        rig.flush()
    }
    write(stride(from: 0, to: 600, by: 2))
    write(0..<600)
    let row = try #require(rig.database.first { $0.series == "t_1m,a=1" })
    #expect((0..<600).filter { row.fields["f\($0)\(padding)_count"] != ($0 % 2 == 0 ? "2i" : "1i") } == [])
    #expect(try rig.total("v_count") == 2)
}

@Test func `stopping commits what has been read`() throws {
    let rig = try Rig([.minutely()])
    rig.write("t v=1", at: 0)
    rig.run()
    rig.engine.beginStopping()
    rig.run()
    #expect(try rig.spool.rollup.rollupCursor.total == 1 && rig.rows.isEmpty)
}
