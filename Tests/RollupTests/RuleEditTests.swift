import Testing
import WeirConfig
import WeirLineProtocol
import WeirRollup

/// Edits that leave a rule's rows the same.
@Suite struct RuleEdits {
    @Test(arguments: [false, true])
    func `a window keeps the stats that it began with, over all of its points`(crashes: Bool) throws {
        let rig = try Rig([.minutely(.named("count p100 last")) { $0.histogram = [1, 5] }])
        rig.write("t v=1", at: 0)
        try rig.configure([.minutely(.named("count stddev")) { $0.histogram = [3] }])
        rig.write("t v=4", at: 1)
        rig.run(seconds: 20)
        if crashes { try rig.reopenSpool() }
        for second in [2.0, 60] { rig.write("t v=2", at: second) }
        rig.flush()
        #expect(
            try rig.database.sorted { $0.time < $1.time }.map(\.fields) == [
                pairs("v_count=3i v_p100=4 v_last=2 v_le_1=1i v_le_5=3i"),
                pairs("v_count=1i v_stddev=0 v_le_3=1i"),
            ])
        #expect(rig.engine.status.supplements == 0)
    }

    @Test func `whole rows go on after a client has sent points for each coming minute`() throws {
        let rig = try Rig([.minutely([.count])])
        for minute in 0..<30 { rig.write("t,h=early v=1", at: Double(minute * 60)) }
        try rig.configure([.minutely([.count, .max])])
        for minute in 0..<32 {
            rig.write("t,h=other v=1", at: Double(minute * 60))
            rig.run(seconds: 60)
        }
        rig.run(seconds: 10)
        let rows = try rig.rows.filter { $0.series == "t_1m,h=other" }
        #expect(rows.map(\.fields.count) == [Int](repeating: 1, count: 30) + [2, 2])
        #expect(rig.engine.status.rules.map(\.rows) == [62])
    }

    @Test(arguments: [false, true])
    func `the later of two values wins, whichever version of the rule took it`(isStragglerFirst: Bool) throws
    {
        let rig = try Rig([.minutely(.named("sum")) { $0.duplicates = .replace }])
        let old = rig.spool.rollup.ruleGeneration
        let new = try rig.configure([.minutely(.named("sum max")) { $0.duplicates = .replace }])
        rig.run(seconds: 1)
        for (value, generation) in zip([1, 2], isStragglerFirst ? [old, new] : [new, old]) {
            rig.write(["t v=\(value) \(Rig.at(0))"], generation: generation)
        }
        rig.flush()
        #expect(try rig.database.map { $0.number("v_sum") } == [2])
    }

    @Test func `an edit that is undone, or has a straggler, counts each point once`() throws {
        let rig = try Rig([.minutely(.named("count first"))])
        let first = rig.spool.rollup.ruleGeneration
        rig.write("t v=1", at: 1)
        let second = try rig.configure([.minutely(.named("count p100"))])
        rig.write("t v=2", at: 61)
        rig.write(["t v=7 \(Rig.at(62))"], generation: first)
        try rig.configure([.minutely(.named("count first"))])
        rig.write("t v=3", at: 63)
        rig.write(["t v=4 \(Rig.at(0))", "t v=5 \(Rig.at(120))"], generation: second)
        rig.flush()
        #expect(
            try rig.database.sorted { $0.time < $1.time }.map(\.fields) == [
                pairs("v_count=2i v_first=4"), pairs("v_count=3i v_p100=7"), pairs("v_count=1i v_first=5"),
            ])
    }

    @Test func `added measurements and fields count at once, and a removed field finishes its window`() throws
    {
        let rig = try Rig([.minutely([.count]) { $0.fields = ["a"] }])
        rig.write("t a=1,b=1", at: 0)
        try rig.configure([
            .minutely([.count]) { ($0.selector.measurements, $0.fields) = (["t", "u"], ["b"]) }
        ])
        for (line, second) in [("t", 1.0), ("u", 1), ("t", 60)] { rig.write(line + " a=1,b=1", at: second) }
        rig.flush()
        #expect(
            try rig.database.sorted { ($0.series, $0.time) < ($1.series, $1.time) }.map(\.fields) == [
                pairs("a_count=2i b_count=1i"), pairs("b_count=1i"), pairs("b_count=1i"),
            ])
    }

    @Test func `new timing applies to the open windows`() throws {
        let rig = try Rig([.minutely()])
        rig.write("t v=1", at: 0)
        try rig.configure([.minutely { $0.emitEvery = .seconds(10) }])
        rig.write("t v=1", at: 1)
        rig.run(seconds: 14)
        #expect(try rig.rows.map { $0.fields["v_count"] } == ["2i"])
    }

    @Test func `two versions' supplements do not overwrite each other`() throws {
        let rig = try Rig([.minutely { $0.reviseFor = .zero }])
        rig.write("t v=1", at: 0)
        rig.write("t v=1", at: 600)
        rig.run(seconds: 80)
        rig.write("t v=1", at: 0)
        try rig.configure([.minutely([.count]) { $0.reviseFor = .zero }])
        rig.write("t v=1", at: 0)
        rig.flush()
        #expect(try rig.total("v_count") == 4 && rig.engine.status.supplements == 2)
    }

    @Test func `only the newest versions keep their windows`() throws {
        let rig = try Rig([])
        for edit in 0..<20 {
            try rig.configure([.minutely { $0.histogram = [Double(edit)] }])
            rig.write("t v=1", at: Double(edit * 60))
        }
        for edit in 0..<20 { rig.write("t v=1", at: Double(edit * 60)) }
        rig.flush()
        #expect(try rig.total("v_count") == 40 && rig.engine.status.supplements == 3)
    }
}
