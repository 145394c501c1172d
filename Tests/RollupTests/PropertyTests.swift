import Testing
import WeirConfig
import WeirPlatform
import WeirSimulated
import WeirSpool

@testable import WeirRollup

private struct Point {
    let group: Int
    let second: Int
    let value: Double
}

/// A seeded run with tiny limits, crashes, failing commits and a jumping clock.
private struct Trial {
    static let stats = [RollupRule.Stat].named("count sum min max mean stddev first last p10 p50 p99.9")

    let rig: Rig
    var points: [Point] = []

    /// With `forgets`, windows also expire and overflow the state, and the rule changes.
    init(seed: UInt64, forgets: Bool) throws {
        var random = SeededRandom(seed: seed)
        var faults = SeededRandom(seed: ~seed)
        func pick<Value>(_ values: Value...) -> Value {
            values[Int.random(in: values.indices, using: &random)]
        }
        func rule() -> RollupRule {
            .minutely(Self.stats) {
                ($0.by, $0.histogram, $0.grace) = (["g"], [0, 10], .seconds(pick(0, 5)))
                if forgets { $0.reviseFor = .seconds(pick(0, 90, 1000)) }
            }
        }
        var limits = RollupLimits(
            memoryBytes: pick(1, 4000, 1 << 20), stateBytes: forgets ? pick(1, 5000, 1 << 30) : .max)
        (limits.chunkBytes, limits.rowBatchBytes, limits.stepBytes) = (
            pick(1, 300, 4000), pick(1, 4000), pick(1, 1 << 20)
        )
        (limits.waitingRowBytes, limits.forgottenRanges, limits.forgottenBytes) = (
            pick(1, 9000), pick(1, 99), pick(1, 999)
        )
        limits.sideLaneBytes = pick(1, 9000, 8 << 20)
        let store = SimulatedRollupStore()
        store.commitFault = {
            Int.random(in: 0..<12, using: &faults) == 0
                ? (Bool.random(using: &faults) ? .failsAfter : .failsBefore) : nil
        }
        rig = try Rig([rule()], limits: limits, store: store, seed: seed)

        for _ in 0..<30 {
            let batch = (0..<pick(1, 3, 8)).map { _ in
                Point(
                    group: Int.random(in: 0..<5, using: &random),
                    second: Int.random(in: -12..<12, using: &random) * 15,
                    value: pick(0, 1, -1, 1000) * Double.random(in: 0..<20, using: &random))
            }
            points += batch
            rig.submit(
                batch.map {
                    "t,\(pick("x=1,g=\($0.group)", "g=\($0.group)")) v=\($0.value) \(Rig.at(Double($0.second)))"
                }, token: forgets ? pick("app", "other", "third") : "app")
            if pick(true, true, false) { _ = rig.spool.writer.commitWaiting() }
            for _ in 0..<pick(0, 3, 30) { _ = rig.engine.step() }
            switch Int.random(in: 0..<10, using: &random) {
            case 0, 1: rig.restart()
            case 2: rig.engine.flush()
            case 3: rig.time.jumpWallClock(by: .seconds(pick(-100, 100)))
            case 4 where forgets: try rig.configure([rule()])
            default: rig.run(seconds: pick(0.5, 6, 40))
            }
        }
        _ = rig.spool.writer.commitWaiting()
        store.commitFault = { nil }
        rig.flush()
    }

    /// The rows of each window of each group, and its points in the order of their arrival.
    func windows() throws -> [(rows: [Row], points: [Point])] {
        let rows = Dictionary(grouping: try rig.database) { row in
            "\(row.series.prefix("t_1m,g=0".count)) \((row.time - Rig.at(-600)) / 60_000_000_000)"
        }
        let groups = Dictionary(grouping: points) { "t_1m,g=\($0.group) \(($0.second + 600) / 60)" }
        return Set(rows.keys).union(groups.keys).sorted().map { (rows[$0] ?? [], groups[$0] ?? []) }
    }
}

private func isNear(_ value: Double?, _ expected: Double, within share: Double) -> Bool {
    value.map { abs($0 - expected) <= abs(expected) * share } ?? false
}

@Test(arguments: 0..<20 as Range<UInt64>)
func `every stat equals that of the raw points, through crashes and late data`(seed: UInt64) throws {
    var wrong: [String] = []
    for (rows, points) in try Trial(seed: seed, forgets: false).windows() {
        try #require(rows.count == 1 && !points.isEmpty)
        let values = points.map(\.value).sorted()
        let byTime = points.enumerated().sorted { ($0.1.second, $0.0) < ($1.1.second, $1.0) }.map(\.1.value)
        let count = Double(values.count)
        let mean = values.reduce(0, +) / count
        let squares = values.reduce(0) { $0 + ($1 - mean) * ($1 - mean) }
        func ranked(_ thousandths: Int) -> Double { values[(values.count * thousandths + 999) / 1000 - 1] }
        let expected: [(field: String, value: Double, error: Double)] = [
            ("count", count, 0), ("sum", mean * count, 1e-9), ("mean", mean, 1e-9), ("min", values[0], 0),
            ("max", ranked(1000), 0), ("stddev", (squares / max(count - 1, 1)).squareRoot(), 1e-9),
            ("first", byTime[0], 0), ("last", byTime[byTime.count - 1], 0), ("p10", ranked(100), 0.01),
            ("p50", ranked(500), 0.01), ("p99_9", ranked(999), 0.01),
            ("le_0", Double(values.count { $0 <= 0 }), 0), ("le_10", Double(values.count { $0 <= 10 }), 0),
        ]
        wrong += expected.filter { !isNear(rows[0].number("v_" + $0.field), $0.value, within: $0.error) }.map
        { "\($0) in \(rows)" }
    }
    #expect(wrong == [])
}

@Test(arguments: 0..<30 as Range<UInt64>)
func `rows and supplements add up to the raw points, whatever is forgotten`(seed: UInt64) throws {
    let trial = try Trial(seed: seed, forgets: true)
    let wrong = try trial.windows().filter { rows, points in
        func total(_ field: String) -> Double { rows.reduce(0) { $0 + ($1.number(field) ?? 0) } }
        return total("v_count") != Double(points.count)
            || total("v_le_0") != Double(points.count { $0.value <= 0 })
            || !isNear(total("v_sum"), points.reduce(0) { $0 + $1.value }, within: 1e-9)
    }
    #expect(wrong.isEmpty && trial.rig.engine.status.backlog == 0 && trial.rig.engine.status.lostPoints == 0)
}

@Test func `the same seed gives the same rows in the same order`() throws {
    #expect(try Trial(seed: 7, forgets: true).rig.rows == Trial(seed: 7, forgets: true).rig.rows)
}

@Test func `every float is within one percent of its bin, and bins are in the order of their floats`() {
    var random = SeededRandom(seed: 1)
    let edges = [0, Double.leastNormalMagnitude.nextDown, .leastNormalMagnitude, 1, .greatestFiniteMagnitude]
    let tiny = (1..<300).map { Double(bitPattern: $0) }
    let shifts: [Int] = Array(repeating: 1, count: 2500) + (0..<2500).map { $0 % 60 + 1 }
    let any = shifts.map { Double(bitPattern: random.next() >> $0) }.filter(\.isFinite)
    let values = (edges + tiny + any).flatMap { [$0, -$0] }.sorted()
    let keys = values.map(Sketch.key)
    #expect(
        zip(values, keys).filter {
            $0 == 0 ? Sketch.value(of: $1) != 0 : abs(Sketch.value(of: $1) / $0 - 1) > 0.01
        }.isEmpty)
    #expect(keys == keys.sorted() && keys.last == Sketch.largestKey)
}

@Test func `a sketch's counters carry past a byte, and keep far bins apart`() {
    var random = SeededRandom(seed: 1)
    var counters = SketchCounters()
    var table = SketchCounters.Table()
    var expected: [Int32: Int] = [5: 1 << 40]
    counters.add(5, count: 1 << 40, to: &table)
    for round in 0..<80_000 {
        let key =
            round % 20 == 0
            ? Int32.random(in: -Sketch.largestKey...Sketch.largestKey, using: &random)
            : round % 20 == 1 ? 5 : 6
        counters.add(key, to: &table)
        expected[key, default: 0] += 1
    }
    let sketch = counters.sketch(of: table)
    #expect(
        sketch.bins
            == expected.sorted { $0.key < $1.key }.map { Sketch.Bin(key: $0.key, count: $0.value) })
}

@Test(arguments: [1, 22, 23, 24, 5000])
func `a sketch holds every number, whether it is still buffered or not`(count: Int) {
    var random = SeededRandom(seed: 1)
    var sketches = Sketches()
    sketches.start(for: 2)
    var keys: [Int32] = []
    for round in 1...count {
        let value =
            round % 97 == 0 ? 0 : Double.random(in: round % 61 == 0 ? -1e300...0 : 0.1...90, using: &random)
        sketches.add(value, to: 2)
        keys.append(Sketch.key(of: value))
        if round % 40 == 0 { sketches.emptyFullBuffers() }
    }
    let bins = sketches.sketch(of: 2).bins
    #expect(bins.flatMap { repeatElement($0.key, count: $0.count) } == keys.sorted())
    #expect(bins.count == Set(keys).count)
}

@Test func `a percentile's rank is not upset by rounding`() throws {
    let rig = try Rig([.minutely(.named("p99.9 p7"))])
    rig.write((1...1000).map { "t v=\($0 <= 70 ? 1 : $0 <= 999 ? 10 : 100) 0" })
    rig.flush()
    let row = try #require(rig.rows.first)
    #expect(isNear(row.number("v_p7"), 1, within: 0.01) && isNear(row.number("v_p99_9"), 10, within: 0.01))
}

@Test(
    arguments: [
        ([0..<10, 20..<30], 9, [0..<10, 20..<30]),
        ([20..<30, 0..<10, 10..<20], 9, [0..<30]),
        ([0..<10, 20..<30, 40..<50, 5..<25], 9, [0..<30, 40..<50]),
        ([0..<10, 50..<60, 65..<70], 2, [0..<10, 50..<70]),
        ([.min ..< -5, 0..<1, (.max - 1) ..< .max], 2, [.min..<1, (.max - 1) ..< .max]),
    ] as [([Range<Int64>], Int, [Range<Int64>])])
func `forgotten ranges join where they touch, and past their limit the nearest merge`(
    inserted: [Range<Int64>], limit: Int, kept: [Range<Int64>]
) throws {
    var ranges = ForgottenRanges()
    for range in inserted { ranges.insert(range, limit: limit) }
    var writer = ByteWriter()
    ranges.encode(to: &writer)
    var reader = ByteReader(writer.bytes)
    #expect(try ForgottenRanges(from: &reader).ranges == kept)
}
