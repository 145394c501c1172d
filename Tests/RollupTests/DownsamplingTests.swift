import Testing
import WeirConfig
import WeirLineProtocol

@testable import WeirRollup

@Suite struct Downsampling {
    @Test func `fields keep their names and kinds, also through a correction`() throws {
        let rule = RollupRule.minutely([]) {
            $0.keepNames = [
                .init(fields: "bytes in", stat: .last), .init(fields: "n", stat: .count),
                .init(fields: "?", stat: .mean),
            ]
        }
        let rig = try Rig([rule])
        rig.write(#"t bytes\ in=9i,n=5i,v=1i,b=true,s="x \"1\"",m=t,other=1"#, at: 2)
        rig.write("t b=true", at: 0)
        rig.flush()
        rig.write(#"t bytes\ in=4i,n=5i,v=2i,s="y",m=3"#, at: 1)
        rig.write("t b=F", at: 3)
        rig.flush()
        #expect(
            try rig.rows.map(\.fields) == [
                [#"bytes\ in"#: "9", "n": "1", "v": "1", "b": "true", "s": #""x \"1\"""#, "m": "true"],
                [#"bytes\ in"#: "9", "n": "2", "v": "1.5", "b": "false", "s": #""x \"1\"""#, "m": "2"],
            ])
    }

    @Test func `a supplement never has a field under its own name`() throws {
        let rig = try Rig([
            .minutely([]) { ($0.keepNames, $0.reviseFor) = ([.init(fields: "*", stat: .mean)], .zero) }
        ])
        rig.write("t v=1", at: 0)
        rig.run(seconds: 80)
        rig.write("t v=3", at: 0)
        rig.flush()
        #expect(try rig.rows.map(\.fields) == [pairs("v=1"), pairs("v_weir_count=1i v_weir_sum=3")])
    }

    @Test func `tags select the points, and the bucket follows the source`() throws {
        let rule = RollupRule.minutely([.count]) {
            $0.selector.required = [.init(key: "env", values: ["prod*"])]
            $0.selector.excluded = [.init(key: "pid", values: ["0"])]
            ($0.without, $0.toBucket) = (["pid"], RowBucket(template: "{database}/1m"))
        }
        let rig = try Rig([rule])
        for tags in ["pid=1,env=prod", "env=prod", "env=prod,pid=0", "env=test", "pid=1"] {
            for bucket in ["a", "a/week", "b"] { rig.write("t,\(tags) v=1", at: 0, bucket: bucket) }
        }
        rig.flush()
        let rows = try rig.rows.map { "\($0.bucket) \($0.series) \($0.fields["v_count"] ?? "")" }
        #expect(rows == ["a/1m t_1m,env=prod 4i", "b/1m t_1m,env=prod 2i"])
    }

    @Test func `an open window's changed rows are written on each tick, and the last on time`() throws {
        let rig = try Rig([
            .minutely { ($0.emitEvery, $0.reviseEvery, $0.reviseFor) = (.seconds(20), .seconds(600), .zero) }
        ])
        rig.write("t,h=future v=1", at: 3600)
        var counts: [Int] = []
        for (wait, writes) in [(19.0, true), (4, false), (20, true), (19, true), (2, true), (4, false)] {
            if writes { rig.write("t v=1", at: 0) }
            rig.run(seconds: wait)
            counts.append(try rig.rows.count)
        }
        #expect(counts == [0, 1, 2, 2, 2, 3])
        #expect(try rig.rows.map { $0.fields["v_count"] } == ["1i", "2i", "4i"])
    }

    @Test func `optional keys read back, and leave other rules' definitions alone`() throws {
        let zone = try #require(Zone(named: "Europe/Berlin"))
        let rule = RollupRule.minutely {
            $0.selector = PointSelector(
                buckets: ["a", "b"], measurements: ["c", "d"],
                required: [.init(key: "e", values: ["f", ""])],
                excluded: [.init(key: "g", values: ["h"])])
            ($0.calendar, $0.without, $0.emitEvery) = (CalendarWindow("3mo", in: zone), ["i"], .seconds(7))
            ($0.keepNames, $0.toBucket) = ([.init(fields: "j", stat: .max)], RowBucket(template: "{bucket}k"))
        }
        let braces = RollupRule(measurement: "t", window: .seconds(1), toBucket: Bucket("{bucket}"))
        let set = RuleSet(rules: [braces, rule], instance: "i")
        let plans = try RuleSet.plans(decoding: set.encoded())
        #expect(plans.map(\.rule) == set.rules)
        #expect(plans.map(\.definition) == set.rules.map { RuleSet(rules: [$0], instance: "i").encoded() })
        #expect(plans.map(\.definition.first) == [1, 2])
    }
}
