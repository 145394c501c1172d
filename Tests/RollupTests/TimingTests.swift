import Testing
import WeirConfig
import WeirRollup
import WeirSimulated
import WeirSpool

private func counts(_ rig: Rig) throws -> [String] {
    try rig.rows.map { ($0.fields["v_count"] ?? "") + ($0.isSupplement ? " late" : "") }
}

@Test(arguments: [(1, 65), (63, 68), (1000, 1005), (172_800, 172_805)] as [(Double, Double)])
func `a row is first written grace after its window ends, or after its first point`(
    arrival: Double, due: Double
) throws {
    let rig = try Rig([.minutely()])
    rig.run(seconds: arrival)
    rig.write("t v=1", at: 1)
    rig.run(seconds: due - arrival - 0.01)
    #expect(try counts(rig) == [])
    rig.run(seconds: 0.3)
    #expect(try counts(rig) == ["1i"])
}

@Test func `a late point has the whole row written again, at most once in revise_every`() throws {
    let rig = try Rig([.minutely()])
    rig.write("t,a=1 v=1,w=1", at: 30)
    rig.write("t,a=2 v=1", at: 30)
    rig.run(seconds: 300)
    rig.write("t,a=1 v=2", at: 30)
    rig.run(seconds: 6)
    let corrected = Row(
        bucket: "b", series: "t_1m,a=1", fields: pairs("v_count=2i v_sum=3 w_count=1i w_sum=1"),
        time: Rig.epoch)
    #expect(try rig.rows.dropFirst(2) == [corrected])

    for _ in 0..<5 {
        rig.write("t,a=1 v=2", at: 30)
        rig.run(seconds: 11)
    }
    #expect(try rig.rows.count == 3)
    rig.run(seconds: 5)
    #expect(try counts(rig).dropFirst(3) == ["7i"])
}

@Test func `a new group in a written window waits for grace only`() throws {
    let rig = try Rig([.minutely()])
    rig.write("t,a=1 v=1", at: 0)
    rig.run(seconds: 66)
    rig.write("t,a=2 v=1", at: 0)
    rig.run(seconds: 6)
    #expect(try rig.rows.map(\.series) == ["t_1m,a=1", "t_1m,a=2"])
}

@Test func `a clock that is an hour ahead closes no other window`() throws {
    let rig = try Rig([.minutely()])
    rig.write("t v=1", at: 1)
    rig.write("t v=1", at: 3600)
    rig.run(seconds: 30)
    rig.write("t v=1", at: 2)
    rig.run(seconds: 40)
    #expect(try counts(rig) == ["2i"])
}

@Test func `once a window is forgotten, its points make supplements that overwrite nothing`() throws {
    let rule = RollupRule.minutely(.named("mean max p50 last")) {
        ($0.reviseFor, $0.histogram) = (.seconds(100), [4])
    }
    let rig = try Rig([rule])
    rig.write("t v=1", at: 0)
    rig.run(seconds: 164)
    #expect(rig.engine.status.liveWindows == 1)
    rig.run(seconds: 2)
    for _ in 0..<2 {
        rig.write("t v=3", at: 10)
        rig.write("t v=5", at: 20)
        rig.run(seconds: 6)
        rig.restart()
    }
    let supplements = try rig.database.dropFirst()
    #expect(supplements.map(\.series) == ["t_1m,weir_late=true", "t_1m,weir_late=true"])
    #expect(supplements.allSatisfy { $0.fields == pairs("v_count=2i v_sum=8 v_max=5 v_le_4=1i") })
    #expect(supplements.allSatisfy { (1...10).contains($0.time - Rig.epoch) })
    rig.run()
    #expect(rig.engine.status.liveWindows == 0 && rig.engine.status.stateBytes == 0)
}

@Test func `a backfill beside a forgotten window gives ordinary rows`() throws {
    let rig = try Rig([.minutely { $0.reviseFor = .seconds(10) }])
    rig.write("t v=1", at: 0)
    rig.run(seconds: 100)
    for time in [-0.001, 60] { rig.write("t v=1", at: time) }
    rig.flush()
    #expect(try counts(rig) == ["1i", "1i", "1i"])
}

@Test func `a changed window is written before it is forgotten`() throws {
    let rig = try Rig([.minutely { ($0.reviseEvery, $0.reviseFor) = (.seconds(3600), .seconds(30)) }])
    rig.write("t v=1", at: 0)
    rig.run(seconds: 70)
    rig.write("t v=1", at: 0)
    rig.run(seconds: 30)
    #expect(try counts(rig) == ["1i", "2i"] && rig.engine.status.liveWindows == 0)
}

@Test func `past the state's size the earliest windows are forgotten first`() throws {
    let rig = try Rig([.minutely()], limits: RollupLimits(stateBytes: 4000))
    for minute in (1...20).reversed() { rig.write("t v=1", at: Double(-60 * minute)) }
    rig.run(seconds: 6)
    #expect(rig.engine.status.stateBytes <= 4000 && rig.engine.status.liveWindows > 0)
    for time in [-60.0, -1200] { rig.write("t v=1", at: time) }
    rig.flush()
    #expect(try counts(rig).dropFirst(20).sorted() == ["1i late", "2i"])
}

@Test func `a backlog gives each row once, as the points would have when they came`() throws {
    var limits = RollupLimits()
    limits.stepBytes = 1
    let rig = try Rig([.minutely { $0.reviseFor = .seconds(10) }], limits: limits)
    for second in stride(from: 0.0, to: 180, by: 20) {
        rig.write("t v=1", at: second)
        rig.time.advance(by: .seconds(20))
    }
    rig.time.advance(by: .seconds(3600))
    while rig.engine.step() == .now { rig.time.advance(by: .seconds(1)) }
    rig.run(seconds: 5)
    #expect(try counts(rig) == ["3i", "3i", "3i"])
}

@Test(arguments: [-31_536_000.0, 31_536_000.0])
func `a jump of the wall clock strands no row`(jump: Double) throws {
    let rig = try Rig([.minutely()])
    rig.write("t v=1", at: 0)
    rig.run(seconds: 20)
    rig.time.jumpWallClock(by: .seconds(jump))
    rig.run(seconds: 11)
    #expect(try counts(rig) == ["1i"])
}

@Test func `an idle engine neither commits nor asks to be woken`() throws {
    let store = SimulatedRollupStore()
    let rig = try Rig([.minutely()], store: store)
    rig.run()
    let commits = store.commits
    rig.write("other v=1", at: 0)
    rig.run(seconds: 600)
    #expect(store.commits == commits && rig.engine.step() == .whenSpoolChanges)
}

@Test func `points are committed, and let go of, every ten seconds and not each time`() throws {
    let store = SimulatedRollupStore()
    let rig = try Rig([.minutely()], store: store)
    rig.run()
    let commits = store.commits
    for _ in 0..<10 {
        #expect(rig.spool.rollup.rollupCursor.total == 0)
        rig.write("t v=1", at: 0)
        #expect(rig.engine.status.backlog == 1)
        rig.run(seconds: 1)
    }
    #expect(store.commits == commits + 1 && rig.spool.rollup.rollupCursor.total == 10)
}

@Suite struct RuleChanges {
    private let other = RollupRule(measurement: "t", window: .seconds(60), stats: [.count], name: "other")

    @Test func `a rule with other groups forgets its windows, and an unchanged one keeps them`() throws {
        let rig = try Rig([.minutely(), other])
        rig.write("t v=1", at: 0)
        try rig.configure([other, .minutely([.count, .mean]) { $0.by = [] }])
        rig.write("t v=2", at: 0)
        rig.write("t v=3", at: 60)
        rig.flush()
        let rows = try rig.database.map {
            "\($0.series) \(($0.time - Rig.epoch) / 1_000_000_000) \($0.fields.keys.sorted())"
        }
        #expect(
            rows.sorted() == [
                #"other 0 ["v_count"]"#, #"other 60 ["v_count"]"#, #"t_1m 0 ["v_count", "v_sum"]"#,
                #"t_1m 60 ["v_count", "v_mean"]"#, #"t_1m,weir_late=true 0 ["v_count", "v_sum"]"#,
            ])
        #expect(try rig.total("v_count") == 6)
    }

    @Test func `a removed rule's open windows are written at once`() throws {
        let rig = try Rig([.minutely()])
        rig.write("t v=1", at: 0)
        rig.run()
        try rig.configure([])
        rig.run()
        #expect(try counts(rig) == ["1i"] && rig.engine.status.liveWindows == 0)
    }

    @Test func `a wider window that overlaps a forgotten one makes a supplement`() throws {
        let rig = try Rig([other])
        rig.write("t v=1", at: 0)
        try rig.configure([
            RollupRule(measurement: "t", window: .seconds(3600), stats: [.count], name: "other")
        ])
        rig.write("t v=1", at: 1800)
        rig.flush()
        #expect(try counts(rig) == ["1i", "1i late"])
    }

    @Test func `a new instance forgets every window`() throws {
        let rig = try Rig([.minutely()], instance: "a")
        rig.write("t v=1", at: 0)
        try rig.configure([.minutely()], instance: "b")
        rig.write("t v=1", at: 0)
        rig.flush()
        #expect(
            try rig.rows.map(\.series) == ["t_1m,weir_instance=a", "t_1m,weir_instance=b,weir_late=true"])
    }

    @Test func `a straggler joins a rule still in force, and makes a supplement for one that is not`() throws
    {
        let rig = try Rig([.minutely(), other])
        let old = rig.spool.rollup.ruleGeneration
        try rig.configure([other, .minutely([.count]) { $0.by = [] }])
        rig.write("t v=1", at: 0)
        rig.write(["t v=1 \(Rig.epoch)"], generation: old)
        rig.flush()
        let rows = try rig.database.map { "\($0.series) \($0.fields["v_count"] ?? "")" }
        #expect(rows.sorted() == ["other 2i", "t_1m 1i", "t_1m,weir_late=true 1i"])
    }

    @Test func `supplements from two versions of a rule do not overwrite each other`() throws {
        let rig = try Rig([.minutely()])
        let first = rig.spool.rollup.ruleGeneration
        rig.write("t v=1", at: 0)
        let second = try rig.configure([.minutely { $0.by = ["a"] }])
        try rig.configure([.minutely { $0.by = ["b"] }])
        rig.write("t v=1", at: 0)
        for generation in [first, second] { rig.write(["t v=1 \(Rig.epoch)"], generation: generation) }
        rig.flush()
        #expect(try rig.total("v_count") == 4)
    }
}
