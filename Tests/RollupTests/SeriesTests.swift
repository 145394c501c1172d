import Testing
import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirSimulated

@testable import WeirRollup

private func rule(_ stats: String, _ change: (inout RollupRule) -> Void = { _ in }) -> RollupRule {
    .minutely(.named(stats), change)
}

extension Rig {
    /// A field of each row in the database, in the order of time.
    fileprivate func column(_ field: String) throws -> [Double?] {
        try database.filter { !$0.isSupplement }.sorted { $0.time < $1.time }.map { $0.number(field) }
    }
}

@Test func `a late sample corrects its own window and the next that has its series`() throws {
    let rig = try Rig([rule("increase rate")])
    for (value, second) in [(100, -590.0), (160, -560), (400, -290), (460, -230)] {
        rig.write("t v=\(value)", at: second)
    }
    rig.flush()
    #expect(try rig.column("v_increase") == [60, 240, 60])
    rig.write("t v=250", at: -450)
    rig.flush()
    #expect(try rig.column("v_increase") == [60, 90, 150, 60])
    #expect(try rig.column("v_rate") == [1, 1.5, 2.5, 1])
    #expect(try rig.rows.count == 5)
}

@Test func `a predecessor counts up to max_gap and no further`() throws {
    let rig = try Rig([rule("increase time_mean") { $0.maxGap = .seconds(20) }])
    for (value, second) in [(10, 50.0), (40, 70), (70, 90.001)] { rig.write("t v=\(value)", at: second) }
    rig.flush()
    #expect(try rig.column("v_increase") == [0, 30])
    #expect(try rig.column("v_time_mean") == [10, 46])
}

@Test func `a series is its bucket, measurement and tags, however they are ordered`() throws {
    let rig = try Rig([
        rule("increase") {
            ($0.selector.measurements, $0.by, $0.name, $0.toBucket) = (
                ["t*"], [], "all", RowBucket(Bucket("r"))
            )
        }
    ])
    rig.write("t,a=1,b=2 v=10", at: 1)
    rig.write("t,b=2,a=1 v=11", at: 5)
    rig.write("t,a=1,b=3 v=500", at: 2)
    rig.write("t2,a=1,b=2 v=600", at: 3)
    rig.write("t,a=1,b=2 v=700", at: 4, bucket: "other")
    rig.flush()
    #expect(try rig.column("v_increase") == [1])
}

@Test func `a resend changes no row, and an overwritten value leaves no trace`() throws {
    let rig = try Rig([
        rule("count sum max last p50 increase time_mean") { ($0.duplicates, $0.histogram) = (.replace, [5]) }
    ])
    let lines = ["t v=1.5e308,s=\"a\"", "t v=-1e200,s=\"b\"", "t v=3,s=\"c\""]
    for _ in 0..<2 {
        for (index, line) in lines.enumerated() { rig.write(line, at: Double(index * 20)) }
        rig.flush()
    }
    #expect(try rig.rows.count == 1)
    for index in 0..<3 { rig.write("t v=\(index * 3 + 1),s=\"z\"", at: Double(index * 20)) }
    rig.flush()
    var fields = try #require(rig.rows.last).fields
    #expect(fields.removeValue(forKey: "v_p50").flatMap(Double.init).map { abs($0 - 4) < 0.04 } == true)
    #expect(
        fields
            == pairs(
                #"s_count=3i s_last_text="z" v_count=3i v_sum=12 v_max=7 v_last=7 v_increase=6 v_time_mean=4 v_le_5=2i"#
            ))
}

@Test func `stats that depend on forgotten time are left out and counted`() throws {
    let rig = try Rig([rule("count increase") { ($0.reviseFor, $0.maxGap) = (.seconds(30), .seconds(100)) }])
    rig.write("t,k=old v=1", at: 30)
    rig.run(seconds: 61)
    rig.write("t,k=old v=3", at: 61)
    rig.run(seconds: 40)
    #expect(rig.engine.status.liveWindows == 1)
    rig.write("t,k=old v=6", at: 100)
    rig.write("t,k=new v=5", at: 100)
    rig.write("t,k=far v=5", at: 161)
    rig.write("t,k=old v=2", at: 10)
    rig.write("t,k=before v=2", at: -10)
    rig.flush()
    let rows = try Dictionary(grouping: rig.rows.dropFirst(), by: \.series).mapValues { $0.map(\.fields) }
    #expect(
        rows == [
            "t_1m,k=old": [pairs("v_count=2i v_increase=5")], "t_1m,k=new": [pairs("v_count=1i")],
            "t_1m,k=far": [pairs("v_count=1i v_increase=0")], "t_1m,k=before": [pairs("v_count=1i")],
            "t_1m,k=old,weir_late=true": [pairs("v_count=1i v_sum=2")],
        ])
    #expect(rig.engine.status.leftOutSamples == 3)
}

@Test func `series continue through an edit, and a window that kept no samples is not guessed at`() throws {
    let rig = try Rig([rule("count")])
    let edits = [
        rule("count increase"), rule("count increase max"),
        rule("count increase") { $0.duplicates = .replace },
    ]
    rig.write("t v=1", at: -230)
    for (index, edit) in edits.enumerated() {
        try rig.configure([edit])
        rig.write("t v=\(10 * index + 10)", at: Double(index * 60 - 170))
    }
    rig.flush()
    #expect(try rig.column("v_increase") == [nil, nil, 10, 10])
    try rig.configure([rule("count")])
    rig.write("t v=24", at: -100)
    rig.flush()
    #expect(try rig.column("v_increase") == [nil, nil, 14, 6])
    #expect(try rig.column("v_count") == [1, 1, 2, 1])
}

@Test(arguments: [false, true])
func `an early row covers the time that has passed, and the whole window follows`(isFlushed: Bool) throws {
    let rig = try Rig([rule("rate time_mean") { $0.emitEvery = .seconds(20) }])
    rig.write("t v=0", at: 0)
    rig.write("t v=120", at: 5)
    rig.run(seconds: isFlushed ? 10 : 21)
    if isFlushed { rig.flush() }
    #expect(
        try rig.rows.map(\.fields) == [
            pairs(isFlushed ? "v_rate=12 v_time_mean=60" : "v_rate=6 v_time_mean=90")
        ])
    rig.run(seconds: 60)
    #expect(try rig.rows.dropFirst().map(\.fields) == [pairs("v_rate=2 v_time_mean=110")])
}

@Test func `keep_names works with stats in series order`() throws {
    let rig = try Rig([
        rule("") { ($0.keepNames, $0.duplicates) = ([.init(fields: "*", stat: .increase)], .replace) }
    ])
    rig.write(#"t v=1,up=true,s="a""#, at: 1)
    rig.write(#"t v=4,up=true,s="b""#, at: 2)
    rig.flush()
    rig.write(#"t v=5,up=false,s="c""#, at: 2)
    rig.flush()
    #expect(try rig.rows.map(\.fields) == [pairs(#"v=3 up=true s="b""#), pairs(#"v=4 up=false s="c""#)])
}

@Test func `samples are small, count against the state's size, and go with their window`() throws {
    let store = SimulatedRollupStore()
    let rig = try Rig([rule("increase") { $0.reviseFor = .seconds(10) }], store: store)
    var random = SeededRandom(seed: 1)
    let count = 6000
    rig.write(
        (0..<count).map {
            "t v=\(Double(Int.random(in: 0..<10_000, using: &random)) / 100) \(Rig.at(Double($0) / 100))"
        })
    rig.flush()
    #expect((count..<5 * count).contains(store.storedBytes))
    #expect((store.storedBytes - 1000..<6 * count).contains(rig.engine.status.stateBytes))
    rig.run(seconds: 80)
    #expect(store.storedBytes < 1000 && rig.engine.status.stateBytes == 0)
}

@Test(arguments: 1...12 as ClosedRange<UInt64>)
func `rows do not depend on the order of arrival, on limits or on crashes`(seed: UInt64) throws {
    var random = SeededRandom(seed: seed)
    func number(_ range: Range<Int>) -> Int { Int.random(in: range, using: &random) }
    let rule = rule("count min max first last increase time_mean") {
        ($0.by, $0.duplicates, $0.maxGap) = (["g"], .replace, .seconds([7, 45, 200][number(0..<3)]))
    }
    var final: [String: String] = [:]
    let writes = (0..<300).map { _ in
        let (series, time) = ("t,g=\(number(0..<2)),k=\(number(0..<2))", Rig.at(Double(-number(0..<300))))
        let field = ["a", "a", "b", "on", "s"][number(0..<5)]
        let numbers = [Double(number(0..<50)), Double(number(0..<50)) / 7, Double(number(-5..<5)) * 1e300]
        let value =
            field == "s"
            ? "\"\(number(0..<9))\"" : field == "on" ? "\(number(0..<2) == 0)" : "\(numbers[number(0..<3)])"
        let line = "\(series) \(field)=\(value) \(time)"
        final["\(series) \(field) \(time)"] = line
        return line
    }
    let orderly = try Rig([rule])
    orderly.write(final.values.sorted())
    orderly.flush()

    var limits = RollupLimits(memoryBytes: [3000, 1 << 20][number(0..<2)])
    (limits.blockSamples, limits.chunkBytes, limits.stepBytes) = (
        number(1..<4), [1, 200][number(0..<2)], [1, 2000][number(0..<2)]
    )
    let rig = try Rig([rule], limits: limits, seed: seed)
    var rest = writes[...]
    while !rest.isEmpty {
        let some = rest.prefix(number(1..<80))
        rest.removeFirst(some.count)
        rig.write(Array(some))
        rig.engine.flush()
        for _ in 0..<number(0..<400) { _ = rig.engine.step() }
        if number(0..<2) == 0 { rig.restart() }
    }
    rig.flush()
    func sorted(_ rows: [Row]) -> [Row] { rows.sorted { ($0.time, $0.series) < ($1.time, $1.series) } }
    #expect(try sorted(rig.database) == sorted(orderly.database))
}

@Test func `a run of samples is stored bit for bit`() throws {
    var random = SeededRandom(seed: 1)
    let odd = [
        0, -0.0, 0.1, -12.25, 1e-9, 0x1p51, 0x1p53 + 2, 1 / 3, .greatestFiniteMagnitude,
        .leastNonzeroMagnitude,
    ]
    for _ in 0..<500 {
        let unit = [1, 1000, 1_000_000_000].randomElement(using: &random) ?? Int64(1)
        let values = odd.shuffled(using: &random).prefix(.random(in: 1...3, using: &random))
        let times = values.map { _ in Int64.random(in: .min ... .max, using: &random) / unit * unit }.sorted()
        var run = SampleRun(samples: zip(times, values).map(Sample.init))
        if run.samples.count > 2 { run.previous = run.samples.removeFirst() }
        var writer = ByteWriter()
        run.encode(to: &writer)
        let read = try CheckedStore.decoding(writer.bytes, SampleRun.init(from:))
        #expect(read == run && read.samples.map(\.value.sign) == run.samples.map(\.value.sign))
    }
}

@Test func `an exact sum is rounded once, whatever was added and taken away`() {
    var random = SeededRandom(seed: 1)
    for _ in 0..<200 {
        let noise = (0..<8).map { _ in
            Double(
                sign: .plus, exponent: .random(in: -1070...1022, using: &random),
                significand: .random(in: 1..<2, using: &random))
        }
        var sum = ExactSum()
        for term in (noise + noise.map(-) + [1, 0x1p-53, 0x1p-200]).shuffled(using: &random) { sum.add(term) }
        #expect(sum.value == Double(1).nextUp)
    }
    var sum = ExactSum()
    for _ in 0..<3 { sum.add(.greatestFiniteMagnitude) }
    #expect(sum.value == .greatestFiniteMagnitude)
}
