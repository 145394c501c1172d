import Testing
import WeirConfig

@testable import WeirAlerts

private let (good, bad) = ("m,k=a v=1", "m,k=a v=9")

@Test func `for delays firing, and keep_firing_for bridges a short recovery`() throws {
    let rig = try Rig(
        rule(.max, .above(5)) {
            ($0.over, $0.pendingFor, $0.keepFiringFor) = (.seconds(10), .seconds(20), .seconds(20))
        })
    for (end, line) in [(20, bad), (30, good), (50, bad)] { try rig.run(until: end, writing: line) }
    #expect(rig.groups["a"]?.state == .pending)
    for (end, line) in [(60, bad), (80, good), (90, bad), (200, good)] {
        try rig.run(until: end, writing: line)
    }
    #expect(rig.story == ["60 firing a", "120 resolved a"])
}

@Test func `too few values neither start nor stop firing, and a silent group is resolved and forgotten`()
    throws
{
    let rig = try Rig(
        rule(.mean, .above(5)) { ($0.over, $0.minCount, $0.forgetAfter) = (.seconds(10), 5, .seconds(100)) })
    rig.write([bad])
    try rig.run(until: 10)
    #expect(rig.groups["a"]?.state == .tooFew)
    try rig.run(until: 20, writing: bad)
    rig.write([good])
    try rig.run(until: 200)
    #expect(rig.story == ["20 firing a", "120 resolved a"])
    #expect(rig.groups.isEmpty)
}

@Test func `grace waits for late points, and a backfill or a far future pages nobody`() throws {
    let rig = try Rig(rule(.max, .above(5)) { $0.grace = .seconds(15) })
    try rig.run(until: 22)
    rig.write(["m,k=late v=9"], age: 13)
    rig.write(["m,k=old v=9"], age: 3600)
    rig.write(["m,k=future v=9"], age: -86_400)
    try rig.run(until: 40)
    #expect(rig.story == ["25 firing late"])
    #expect(Array(rig.groups.keys) == ["late"])
}

@Test func `a count is 0 once a known group stops, but a new rule or a stopped weir is no drop in traffic`()
    throws
{
    let rig = try Rig(rule(.count, .below(45)))
    try rig.run(until: 100, writing: good)
    try rig.restart(after: 300)
    try rig.run(until: 500, writing: good)
    try rig.restart(after: 20)
    try rig.run(until: 600, writing: good)
    try rig.run(until: 700)
    #expect(rig.story == ["620 firing a"])
    #expect(rig.groups["a"]?.value == 0)
}

@Test func `silence fires an alert of its own, which a new point resolves`() throws {
    let rig = try Rig(rule(.max, .above(5)) { ($0.absentFor, $0.minCount) = (.seconds(90), 2) })
    rig.write(["m,k=once v=1"])
    try rig.run(until: 11, writing: bad)
    try rig.run(until: 150)
    rig.write([good], age: 3600)
    try rig.run(until: 200)
    try rig.run(until: 220, writing: good)
    #expect(rig.story == ["10 firing a", "100 firing a absent", "210 resolved a", "210 resolved a absent"])
}

@Test(arguments: ["down", "stalled", "full", "token", "rate limit", "other token"])
func `only time in which weir would have taken a group's points is silence`(trouble: String) throws {
    let rig = try Rig(rule(.max) { $0.absentFor = .seconds(90) })
    try rig.run(until: 21, writing: good)
    switch trouble {
    case "down": try rig.restart(after: 199)
    case "stalled": rig.time.advance(by: .seconds(198))
    case "full": rig.surroundings.refusesAllWrites = true
    case "token": rig.surroundings.refusedTokens = ["app"]
    case "other token": rig.surroundings.refusedTokens = ["other"]
    default:
        for attempt in 0...5 {
            try rig.run(until: 19 + attempt * 40)
            rig.surroundings.traffic["app"] = .init(accepted: 1, refused: attempt)
        }
    }
    try rig.run(until: 220)
    (rig.surroundings.refusesAllWrites, rig.surroundings.refusedTokens) = (false, [])
    try rig.run(until: 400)
    #expect(rig.story == [trouble == "other token" ? "110 firing a absent" : "310 firing a absent"])
}

@Test func `a client that keeps sending bad lines does not hide another's silence`() throws {
    let rig = try Rig(rule(.max) { $0.absentFor = .seconds(90) })
    try rig.run(until: 21, writing: good)
    for second in 22...130 {
        rig.surroundings.traffic["app"] = .init(accepted: (second + 1) / 10, refused: second)
        try rig.run(until: second)
    }
    #expect(rig.story == ["120 firing a absent"])
}

@Test func `silence is announced even if the group is due to be forgotten by then`() throws {
    let rig = try Rig(rule(.max) { ($0.absentFor, $0.forgetAfter) = (.seconds(62), .seconds(65)) })
    try rig.run(until: 11, writing: good)
    try rig.run(until: 120)
    #expect(rig.story == ["80 firing a absent", "90 resolved a absent"])
}

@Test(arguments: [(2, []), (20, ["410 firing a"])])
func `after an outage, a counter fires only if it really rose faster`(perSecond: Int, story: [String]) throws
{
    let rig = try Rig(rule(.rate, .above(3)))
    for second in 0..<100 { try rig.run(until: second + 1, writing: "m,k=a v=\(2 * second)") }
    try rig.restart(after: 301)
    for second in 401..<500 {
        try rig.run(until: second + 1, writing: "m,k=a v=\(200 + perSecond * (second - 100))")
    }
    #expect(rig.story == story)
}

@Test func `a value is not rounded past its threshold`() throws {
    let rig = try Rig(rule(.max, .below(0.99999)))
    try rig.run(until: 10, writing: "m,k=a v=0.99996")
    let summary = try #require(rig.messages.first?.alerts.first?.annotations["summary"])
    #expect(summary.contains("is 0.99996, which is below 0.99999"))
}

@Test func `evaluations go on when the clock is set back`() throws {
    let rig = try Rig(rule(.max, .above(5)))
    try rig.run(until: 20, writing: good)
    rig.time.jumpWallClock(by: .seconds(-86_400))
    try rig.run(until: -86_360, writing: bad)
    #expect(rig.story == ["-86370 firing a"])
}

@Test(arguments: [false, true]) func `an edit of a threshold keeps an alert, and any other resolves it`(
    byRestart: Bool
) throws {
    let rig = try Rig(rule(.max, .above(5)))
    func edit(at second: Int, _ change: (inout AlertSettings) -> Void) throws {
        try rig.run(until: second, writing: bad)
        guard byRestart else { return rig.reload(change) }
        change(&rig.settings)
        try rig.restart()
    }
    try edit(at: 20) {
        ($0.rules[0].threshold, $0.rules[0].minCount, $0.notifiers[0].url) = (.above(6), 2, "http://other")
    }
    try edit(at: 40) { $0.rules[0].threshold = .above(10) }
    try edit(at: 60) { $0.rules[0].threshold = .above(5) }
    try edit(at: 80) { $0.rules[0].labels = ["team": "api"] }
    try edit(at: 100) { $0.rules = [] }
    try rig.run(until: 120)
    #expect(
        rig.story == [
            "10 firing a", "50 resolved a", "70 firing a", "81 resolved a", "90 firing a", "101 resolved a",
        ])
}

@Test func `a health check fires after a minute, and a restart does not resolve it`() throws {
    let rig = try Rig()
    rig.reload { $0.healthNotify = ["n"] }
    let problem = HealthProblem(labels: ["check": "spool"], message: "The spool is full.")
    for (end, problems) in [(50, [problem]), (60, []), (130, [problem])] {
        rig.surroundings.problems = problems
        try rig.run(until: end)
    }
    try rig.restart()
    for (end, problems) in [(140, []), (200, [problem]), (210, [])] {
        rig.surroundings.problems = problems
        try rig.run(until: end)
    }
    #expect(rig.story == ["121 firing spool", "201 resolved spool"])
    #expect(
        rig.messages[0].alerts[0].annotations["summary"]
            == #"weir (check="spool") is firing: The spool is full."#)
}
