import Testing
import WeirConfig
import WeirPlatform

@testable import WeirAlerts

@Test func `a webhook is reminded every repeat_every`() throws {
    let rig = try Rig(rule(.max, .above(5)))
    rig.reload { $0.notifiers[0].repeatEvery = .seconds(100) }
    try rig.run(until: 150, writing: "m,k=a v=9")
    try rig.restart()
    try rig.run(until: 250, writing: "m,k=a v=9")
    #expect(rig.story == ["10 firing a", "110 firing a", "210 firing a"])
}

@Test func `a notifier that refused a message hears of what fires once it is corrected`() throws {
    let rig = try Rig(rule(.max, .above(5)))
    rig.answer = 404
    try rig.run(until: 25, writing: "m,k=a v=9")
    rig.answer = 200
    rig.reload { $0.notifiers[0].url = "http://corrected" }
    try rig.run(until: 100, writing: "m,k=a v=9")
    #expect(rig.story == ["30 firing a"])
}

@Test func `Alertmanager is refreshed every minute while something fires`() throws {
    let rig = try Rig(rule(.max, .above(5)), kind: .alertmanager)
    try rig.run(until: 130, writing: "m,k=a v=9")
    try rig.run(until: 400, writing: "m,k=a v=1")
    #expect(rig.messages.map(\.second) == [10, 61, 121, 181, 190])
}

@Test func `a full queue keeps each group's latest state, at the cost of the rule that filled it`() throws {
    let flapping = rule(.max, .above(5)) { ($0.over, $0.every) = (.seconds(1), .seconds(1)) }
    let rig = try Rig(
        flapping, rule(.max, .above(5)) { ($0.name, $0.field, $0.over) = ("calm", "w", .seconds(10)) })
    rig.answer = 503
    for second in 1...301 {
        try rig.run(
            until: second, writing: "m,k=flap v=\(second % 2 * 9)",
            "m,k=calm w=\((21...30).contains(second) ? 9 : 1)")
        #expect(rig.engine.status.notifiers[0].waiting <= MessageQueue.maxMessages)
    }
    rig.answer = 200
    try rig.run(until: 330)
    let story = rig.story.map { $0.drop { $0 != " " }.dropFirst() }
    #expect(story.filter { $0.hasSuffix("calm") } == ["firing calm", "resolved calm"])
    #expect(story.last == "firing flap")
}

@Test func `groups that come and go cannot grow a queue without end`() {
    var queue = MessageQueue()
    var dropped = 0
    for round in 0..<8 {
        let alerts = (0..<2000).map {
            Alert(
                labels: ["k": "\(round) \($0)"], startsAt: 0, endsAt: 1, subject: "", finding: "",
                token: "bully")
        }
        let real = Alert(
            labels: ["k": "real"], startsAt: 0, endsAt: 1, subject: "", finding: "", token: "app")
        dropped += queue.append(alerts + (round == 1 ? [real] : []), from: "a")
    }
    let kept = queue.messages.flatMap(\.alerts)
    #expect(kept.count <= MessageQueue.maxAlerts)
    #expect(kept.count + dropped == 16_001)
    #expect(kept.contains { $0.token == "app" })
}

@Test func `a failing disk stops no message`() throws {
    let rig = try Rig(rule(.max, .above(5)))
    rig.disk.fault = { _, path in path.contains("alerts.") ? .noSpace : nil }
    try rig.run(until: 30, writing: "m,k=a v=9")
    #expect(rig.story == ["10 firing a"])
    #expect(rig.engine.status.diskError != nil)
    rig.disk.fault = { _, _ in nil }
    try rig.run(until: 50, writing: "m,k=a v=9")
    #expect(rig.engine.status.diskError == nil)
}

@Test func `a damaged state is set aside, and what fires is announced again`() throws {
    let rig = try Rig(rule(.max, .above(5)))
    try rig.run(until: 30, writing: "m,k=a v=9")
    rig.disk.damage("/s/alerts.state") { $0[$0.count / 2] ^= 1 }
    try rig.restart()
    try rig.run(until: 60, writing: "m,k=a v=9")
    #expect(rig.story == ["10 firing a", "40 firing a"])
    #expect(rig.disk.paths.contains("/s/alerts.state.damaged"))
}

@Test func `the state of a newer weir stops the start, and is left alone`() throws {
    let rig = try Rig(rule(.max, .above(5)))
    rig.disk.damage("/s/alerts.state") { bytes in
        bytes[16] = 2
        var header = ByteWriter()
        header.fixed(hash64(bytes.span.extracting(droppingFirst: 16), seed: 0))
        bytes.replaceSubrange(8..<16, with: header.bytes)
    }
    let before = rig.disk.contents(of: "/s/alerts.state")
    #expect(throws: NewerAlertFormat.self) { try rig.restart() }
    #expect(rig.disk.contents(of: "/s/alerts.state") == before)
}
