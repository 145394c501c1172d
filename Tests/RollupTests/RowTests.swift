import Testing
import WeirConfig
import WeirLineProtocol

@testable import WeirRollup

private let largest = "1.7976931348623157e+308"

@Test(arguments: [
    ("count sum min max mean", ["v=1", "v=2i", "v=6u"], "v_count=3i v_sum=9 v_min=1 v_max=6 v_mean=3"),
    ("count mean", ["ok=true", "ok=F", "ok=t", "ok=TRUE"], "ok_count=4i ok_mean=0.75"),
    ("stddev", ["v=1", "v=3", "v=5"], "v_stddev=2"),
    ("stddev", ["v=7"], "v_stddev=0"),
    ("stddev", ["v=1000000001", "v=1000000003", "v=1000000005"], "v_stddev=2"),
    ("stddev", ["v=-1e200", "v=0", "v=1e200"], "v_stddev=1e+200"),
    ("stddev", ["v=-1.7e308", "v=1.7e308"], "v_stddev=\(largest)"),
    ("sum mean", ["v=1e308", "v=1e308"], "v_sum=\(largest) v_mean=1e+308"),
    ("sum", ["v=-1e308", "v=-1e308"], "v_sum=-\(largest)"),
    ("sum", ["v=1e308", "v=1e308", "v=-1e308", "v=-1e308", "v=5"], "v_sum=5"),
    ("sum", ["v=1e17", "v=1", "v=-1e17"], "v_sum=1"),
    ("first last", ["v=1", "v=2", "v=3"], "v_first=1 v_last=3"),
    ("p50 p99.9 p100", ["v=200", "v=200", "v=200"], "v_p50=200 v_p99_9=200 v_p100=200"),
    ("p1 p50 p99", ["v=-3", "v=0", "v=0", "v=9"], "v_p1=-3 v_p50=0 v_p99=9"),
    ("count sum", [#"v=1,state="on""#], "v_count=1i v_sum=1 state_count=1i"),
    ("first last mean", [#"s="a""#, #"s="b\"c""#], #"s_first_text="a" s_last_text="b\"c""#),
    ("count mean last", ["v=4", #"v="x""#], #"v_count=2i v_mean=4 v_last=4 v_last_text="x""#),
    ("sum", ["a=1,b=2", "b=3,c=4", "c=5,b=6,a=7"], "a_sum=8 b_sum=11 c_sum=9"),
    ("sum", [#"a"b=1"#, #"a\"b=2"#], #"a"b_sum=3"#),
])
func `a row has each stat, whether or not a commit falls between its points`(
    stats: String, fields: [String], row: String
) throws {
    for commitsEach in [false, true] {
        let rig = try Rig([.minutely(.named(stats))])
        for fields in fields {
            rig.write("t \(fields)", at: 1)
            if commitsEach { rig.run(seconds: 11) }
        }
        rig.flush()
        #expect(try rig.rows == [Row(bucket: "b", series: "t_1m", fields: pairs(row), time: Rig.epoch)])
    }
}

@Test func `first and last go by timestamp before arrival`() throws {
    let rig = try Rig([.minutely([.first, .last])])
    for (value, time) in [(1, 20.0), (2, 30), (3, 10), (4, 10), (5, 30), (6, 15)] {
        rig.write(#"t v=\#(value),s="\#(value)""#, at: time)
        if value == 3 { rig.flush() }
    }
    rig.flush()
    #expect(
        try rig.database.map(\.fields) == [pairs(#"v_first=3 v_last=5 s_first_text="3" s_last_text="5""#)])
}

@Test func `a histogram counts the values up to and including each bound`() throws {
    let rig = try Rig([.minutely([]) { $0.histogram = [-1.5, 0, 0.00001, 0.5, 2, 1e21] }])
    for value in ["-2", "0", "0.5", "0.51", "2", "1e30"] { rig.write("t v=\(value)", at: 0) }
    rig.flush()
    let row = "v_le_m1_5=1i v_le_0=2i v_le_0_00001=2i v_le_0_5=3i v_le_2=5i v_le_1000000000000000000000=5i"
    #expect(try rig.rows.map(\.fields) == [pairs(row)])
}

@Test func `strings that have none of the stats make no row`() throws {
    let rig = try Rig([.minutely([.mean])])
    rig.write(#"t s="on""#, at: 0)
    rig.flush()
    #expect(try rig.rows.isEmpty && rig.engine.status.backlog == 0)
}

@Test(
    arguments: [
        (0, 0), (59_999_999_999, 0), (60_000_000_000, 60_000_000_000), (-1, -60_000_000_000),
        (-60_000_000_000, -60_000_000_000), (.min + 2, .min + 2), (.max - 1, 9_223_372_020_000_000_000),
    ] as [(Int64, Int64)])
func `a window includes its start, excludes its end, and carries its start`(time: Int64, start: Int64) throws
{
    let rig = try Rig([.minutely()])
    rig.write(["t v=1 \(time)"])
    rig.flush()
    #expect(try rig.rows.map(\.time) == [start])
}

@Test(
    arguments: [
        (.minutely(), ["t,b=2,a=1", "t,a=1,b=2", "t,a=1"], ["b t_1m,a=1 1i", "b t_1m,a=1,b=2 2i"]),
        (
            .minutely { $0.by = ["b", "z"] }, ["t,a=1,b=2", "t,b=2,a=3", "t,a=1"],
            ["b t_1m 1i", "b t_1m,b=2 2i"]
        ),
        (.minutely { $0.by = [] }, ["t,a=1", "t,a=2"], ["b t_1m 2i"]),
        (.minutely { $0.by = ["a b"] }, [#"t,a\ b=x\,y,c=1"#], [#"b t_1m,a\ b=x\,y 1i"#]),
        (.minutely(), ["t,a=\u{E9}", "t,a=e\u{301}"], ["b t_1m,a=\u{E9} 1i", "b t_1m,a=e\u{301} 1i"]),
        (.minutely { $0.selector.measurements = ["t*"] }, ["t1", "t2", "u"], ["b t1_1m 1i", "b t2_1m 1i"]),
        (
            .minutely { ($0.selector.measurements, $0.name) = (["*"], "all, summed") }, ["t", "u"],
            [#"b all\,\ summed 2i"#]
        ),
        (
            .minutely { $0.selector.measurements = ["a b=c"] }, [#"a\ b=c"#, #"a\ b\=c"#],
            [#"b a\ b=c_1m 2i"#]
        ),
        (.minutely { $0.windowText = "60s" }, ["t"], ["b t_60s 1i"]),
        (.minutely { $0.toBucket = RowBucket(Bucket("long")) }, ["t"], ["long t_1m 1i"]),
        (.minutely { $0.selector.buckets = ["other"] }, ["t"], []),
    ] as [(RollupRule, [String], [String])])
func `a rule chooses the bucket, name and tags of its rows`(
    rule: RollupRule, series: [String], rows: [String]
) throws {
    let rig = try Rig([rule])
    rig.write(series.map { "\($0) v=1 0" })
    rig.flush()
    #expect(
        try rig.rows.map { "\($0.bucket) \($0.series) \($0.fields["v_count"] ?? "")" }.sorted()
            == rows.sorted())
    #expect(rig.engine.status.lostPoints == 0)
}

@Test func `every rule that matches takes the point, with its own fields`() throws {
    let hourly = RollupRule(measurement: "t", window: .seconds(3600), fields: ["b*"], stats: [.max])
    let rig = try Rig([.minutely([.sum]), hourly])
    rig.write("t a=1,b=2", at: 70)
    rig.flush()
    #expect(
        try rig.rows.sorted { $0.series < $1.series } == [
            Row(bucket: "b", series: "t_1h", fields: pairs("b_max=2"), time: Rig.at(0)),
            Row(bucket: "b", series: "t_1m", fields: pairs("a_sum=1 b_sum=2"), time: Rig.at(60)),
        ])
}

@Test func `buckets that share a destination share its rows`() throws {
    let rig = try Rig([.minutely { $0.toBucket = RowBucket(Bucket("long")) }])
    for bucket in ["x", "y"] { rig.write("t v=1", at: 0, bucket: bucket) }
    rig.flush()
    #expect(try rig.rows.map(\.fields) == [pairs("v_count=2i v_sum=2")])
}

@Test func `an instance tags every row, and stays one tag value`() throws {
    let rig = try Rig([.minutely()], instance: "pod 1,x=y")
    rig.write("t,a=1 v=1", at: 0)
    rig.flush()
    #expect(try rig.rows.map(\.series) == [#"t_1m,a=1,weir_instance=pod\ 1\,x\=y"#])
}

@Test func `a rule set reads back as it was, and its bytes do not change between versions`() throws {
    let full = RollupRule(
        bucket: "m*", measurement: "t", window: .seconds(90), windowText: "1m30s", by: ["a"],
        fields: ["v", "w*"],
        stats: .named("stddev p99.9"), histogram: [-1, 0.5], name: "n", toBucket: Bucket("l"), keepRaw: false,
        grace: .zero, reviseEvery: .seconds(1), reviseFor: .seconds(2))
    let set = RuleSet(rules: [full, .minutely()], instance: "i")
    let plans = try RuleSet.plans(decoding: set.encoded())
    #expect(plans.map(\.rule) == set.rules)
    #expect(plans.map(\.definition) == set.rules.map { RuleSet(rules: [$0], instance: "i").encoded() })
    #expect(
        (0..<set.encoded().count).allSatisfy {
            (try? RuleSet.plans(decoding: Array(set.encoded()[..<$0]))) == nil
        })

    let tiny = RollupRule(
        measurement: "t", window: .nanoseconds(2), windowText: "w", stats: [.sum], name: "n",
        grace: .nanoseconds(3),
        reviseEvery: .nanoseconds(4), reviseFor: .nanoseconds(5))
    let bytes = "\u{1}\0\u{1}\u{1}*\u{1}t\u{4}\u{1}w\0\u{1}\u{1}*\u{1}\u{3}sum\0\u{1}n\0\u{1}\u{6}\u{8}\u{A}"
    #expect(RuleSet(rules: [tiny]).encoded() == Array(bytes.utf8))
}
