import Testing
import WeirConfig
import WeirPlatform
import WeirRollup

@testable import WeirAlerts

/// Ranges whose length is a multiple of `every`, is not, and is less.
@Test(
    arguments: [(60, 10), (25, 10), (7, 10)],
    ["count", "sum", "min", "max", "mean", "p90", "increase", "rate"])
func `each stat equals a plain computation over the range, whatever the order of arrival`(
    seconds: (over: Int, every: Int), name: String
) throws {
    let stat = try #require(RollupRule.Stat(name: name))
    let rig = try Rig(
        rule(stat, .above(1e9)) { ($0.over, $0.every) = (.seconds(seconds.over), .seconds(seconds.every)) })
    var random = SeededRandom(seed: 7)
    var written: [(series: Int, second: Int, value: Double)] = []
    for now in stride(from: 0, to: 100, by: seconds.every) {
        for _ in 0..<20 {
            let (series, age) = (
                Int.random(in: 0..<2, using: &random), Int.random(in: -15...30, using: &random)
            )
            let value = Double(Int.random(in: 1...999, using: &random))
            let tags = Bool.random(using: &random) ? "k=a,s=\(series)" : "s=\(series),k=a"
            rig.write(["m,\(tags) u=\"x\",v=\(value)", "other v=1"], age: age)
            written.append((series, now - age, value))
        }
        try rig.run(until: now + seconds.every)

        let range = rig.second - seconds.over..<rig.second
        let values = written.filter { range.contains($0.second) }.map(\.value).sorted()
        let increase = (0..<2).map { series in
            let samples = Dictionary(written.filter { $0.series == series }.map { ($0.second, $0.value) }) {
                $1
            }.sorted { $0.key < $1.key }
            return zip(samples, samples.dropFirst()).filter { range.contains($1.key) }
                .reduce(0) { $0 + ($1.1.value < $1.0.value ? $1.1.value : $1.1.value - $1.0.value) }
        }.reduce(0, +)
        guard !values.isEmpty else { continue }
        let sum = values.reduce(0, +)
        let plain = [
            "count": Double(values.count), "sum": sum, "min": values[0], "max": values[values.count - 1],
            "mean": sum / Double(values.count), "p90": values[(values.count * 9 + 9) / 10 - 1],
            "increase": increase,
            "rate": increase / Double(seconds.over),
        ]
        let (found, expected) = (try #require(rig.groups["a"]?.value), try #require(plain[name]))
        #expect(abs(found - expected) <= expected * (name == "p90" ? 0.008 : 1e-12))
        if now == 50 { try rig.restart() }
    }
}

@Test func `values from the whole range of floats take bounded memory, and still give a percentile`() {
    var (bins, totals) = (BinCounts(), Totals())
    let values = (0..<20_000).map {
        Double(
            sign: $0 % 4 == 0 ? .minus : .plus, exponent: $0 % 1999 - 1000,
            significand: 1 + Double($0 % 64) / 64)
    }
    for value in values {
        bins.add(value)
        totals.add(value)
    }
    var stored = ByteWriter()
    bins.encode(to: &stored)
    #expect(stored.bytes.count < 4096)
    let found = BinCounts(merging: [bins]).sketch.percentile(millionths: 900_000, of: totals)
    #expect((1.0 / 16...16).contains(found / values.sorted()[17_999]))
}

@Test func `names and values are matched without their escapes`() throws {
    let rig = try Rig(
        rule(.count, .above(9)) {
            ($0.field, $0.by) = (#"a "b"#, ["k", "x y"])
            $0.selector = PointSelector(
                measurements: ["m,1"], excluded: [.init(key: "env", values: ["te st"])])
        })
    rig.write([
        #"m\,1,k=a\=b,x\ y=1 a\ "b=1"#, #"m\,1,x\ y=1,k=a\=b a\ \"b="text""#,
        #"m\,1,k=a\=b,x\ y=1,env=te\ st a\ "b=1"#,
        #"m,k=a\=b,x\ y=1 a\ "b=1"#, #"m,k=a\=b,x\ y=1 a\ "b=1"#, #"m\,1,k=a\=b,x\ y=1 a\ "b=t"#,
    ])
    try rig.run(until: 10)
    #expect(rig.groups.values.map(\.labels) == [["k": "a=b", "x_y": "1"]])
    #expect(rig.groups["a=b"]?.count == 3)
}

@Test func `long tags and two spellings of a letter make separate groups`() throws {
    let rig = try Rig(rule(.count, .above(0)))
    let long = "a" + String(repeating: "é", count: 5000)
    rig.write(["\u{E9}", "e\u{301}", long + "1", long + "2"].map { "m,k=\($0) v=1" })
    try rig.run(until: 10)
    let values = rig.messages.flatMap(\.alerts).compactMap { $0.labels["k"].map { Array($0.utf8) } }
    #expect(Set(values).count == 4)
    #expect(values.allSatisfy { $0.count < 230 && !$0.contains(0xEF) })
}

@Test(arguments: [
    (0.912345, "0.9123"), (1234.5678, "1235"), (-0.00012345678, "-0.0001235"), (3.0, "3"), (1e300, "1e+300"),
])
func `a value is shown to four digits`(value: Double, text: String) { #expect(value.shortened.text == text) }

@Test func `many series and values, from two tokens, all reach their groups`() throws {
    let rig = try Rig(
        rule(.percentile(millionths: 500_000), .above(1e9)) { $0.selector.measurements = ["m"] })
    for token in ["app", "other", "app"] {
        rig.write(
            (1...600).flatMap { ["m,id=\($0),k=\($0 % 2) v=\($0)", "mm,k=0 v=0", "mm,k=1 v=0"] }, token: token
        )
    }
    try rig.run(until: 10)
    #expect(rig.groups.mapValues(\.count) == ["0": 900, "1": 900])
    #expect(abs((rig.groups["0"]?.value ?? 0) - 300) <= 300 * 0.008)
}
