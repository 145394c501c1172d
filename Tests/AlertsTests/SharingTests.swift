import Testing
import WeirConfig
import WeirPlatform
import WeirSpool

@testable import WeirAlerts

private func lines(_ prefix: String, _ count: Int) -> [String] {
    (0..<count).map { "m,k=\(prefix)\($0) v=9" }
}

@Test func `established groups keep their places, and a latecomer still gets its share`() throws {
    let rig = try Rig(rule(.max, .above(99)) { $0.maxGroups = 10 })
    for second in [10, 20] {
        rig.write(lines("real", 9))
        try rig.run(until: second)
    }
    rig.write(lines("fake", 1000), token: "other")
    try rig.run(until: 30)
    #expect(rig.groups.keys.count { $0.hasPrefix("real") } == 9)
    #expect(rig.groups.keys.count { $0.hasPrefix("fake") } == 5)
    #expect(rig.engine.status.rules[0].leftOutValues == 995)
}

@Test func `tokens that have no groups do not shrink the share of one that has`() throws {
    let rig = try Rig(rule(.max, .above(99)) { $0.maxGroups = 10 })
    rig.reload { $0.tokens.formUnion((0..<50).map { "idle\($0)" }) }
    rig.write(lines("fake", 1000), token: "other")
    rig.write(lines("real", 5))
    try rig.run(until: 10)
    #expect(rig.groups.keys.count { $0.hasPrefix("real") } == 5)
    #expect(rig.groups.count == 10)
}

@Test func `a percentile keeps values for only a few evaluations ahead`() throws {
    let rig = try Rig(rule(.percentile(millionths: 990_000), .above(5)) { $0.every = .seconds(1) })
    for (group, ahead) in [("near", 50), ("far", 100)] { rig.write(["m,k=\(group) v=1"], age: -ahead) }
    try rig.run(until: 1)
    #expect(Array(rig.groups.keys) == ["near"])
}

@Test func `a group that gives up its place is resolved, and its points reach no other group`() throws {
    let rig = try Rig(rule(.max, .above(5)) { $0.maxGroups = 4 })
    rig.write(lines("fake", 4), token: "other")
    try rig.run(until: 10)
    rig.write(["m,k=real v=1"])
    rig.write(["m,k=fake3 v=9"], token: "other")
    try rig.run(until: 20)
    #expect(rig.groups.keys.sorted() == ["fake0", "fake1", "fake2", "real"])
    #expect(rig.groups["real"]?.value == 1)
    #expect(rig.story.last == "20 resolved fake3")
}

@Test func `groups that never reach min_count free their places`() throws {
    let rig = try Rig(rule(.max, .above(5)) { ($0.maxGroups, $0.minCount) = (4, 3) })
    rig.write(lines("fake", 100))
    try rig.run(until: 90, writing: "m,k=real v=9")
    #expect(rig.story == ["80 firing real"])
}

@Test func `a token that outruns the alerts is skipped, and delays no other's alert for long`() throws {
    let rig = try Rig(rule(.max, .above(5)) { $0.absentFor = .seconds(30) })
    (rig.pace.stepBytes, rig.pace.maxLag.bytes) = (3000, 0)
    try rig.restart()
    for second in 0..<60 {
        for _ in 0..<2 { rig.write(Array(repeating: "m,k=bully v=1", count: 100), token: "other") }
        rig.write(["m,k=real v=\(second < 45 ? 1 : 9)"])
        rig.time.advance(by: .seconds(1))
        _ = try rig.step()
    }
    #expect(rig.story.map { $0.dropFirst(3) } == ["firing real"])
    #expect(rig.engine.status.skips.lastToken == "other")
}

@Test func `alerts that do not read never cause a write to be refused`() throws {
    let rig = try Rig(rule(.max) { $0.absentFor = .seconds(30) }, maxBytes: 64 << 10)
    try rig.run(until: 10, writing: "m,k=a v=1")
    var random = SeededRandom(seed: 1)
    for _ in 0..<300 { #expect(rig.write((0..<50).map { _ in "other v=\(random.next())" }) == .stored) }
    try rig.restart()
    try rig.run(until: 20)
    #expect(rig.engine.status.skips.points > 0)
    #expect(rig.spool.status.corruptRecords == 0)
}

@Test func `the spool keeps what the alerts have not saved, and frees it once they have`() throws {
    let rig = try Rig(rule(.count, .above(99)))
    func settle() {
        for _ in 0..<3 {
            rig.time.advance(by: .seconds(2))
            rig.spool.checkpointer.checkpointIfDue()
        }
    }
    try rig.run(until: 3, writing: "m,k=a v=1")
    settle()
    try rig.restart()
    try rig.run(until: 20)
    #expect(rig.groups["a"]?.count == 3)
    settle()
    #expect(rig.spool.status.bytes == 0)
}
