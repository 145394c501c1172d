import FoundationEssentials
import Testing
import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirSimulated
import WeirSpool

@testable import WeirRollup

private let plain = RollupRule(measurement: "api", window: .seconds(60))
private let everyKey = RollupRule(
    bucket: "met*", measurement: "api*", window: .seconds(60), windowText: "60s", by: ["host", "é"],
    fields: ["v*", "w"], stats: .named("count stddev first p99.9"), histogram: [0.5, 2],
    name: "r_{measurement}_{window}", toBucket: Bucket("longterm"), keepRaw: false, grace: .seconds(3600),
    reviseEvery: .seconds(120), reviseFor: .seconds(36_500 * 86_400))

/// The identities come from the window keys in a `rollup.db` that d503bc0 wrote. Never change them.
@Test(
    arguments: [
        (plain, nil, 0x995a_3569_1b58_d454), (plain, "a", 0x5763_a5dc_4fd8_5894),
        (everyKey, nil, 0xb751_9e71_165a_f6bb),
    ] as [(RollupRule, String?, UInt64)])
func `a rule keeps its released identity, whatever rules stand beside it`(
    rule: RollupRule, instance: String?, id: UInt64
) throws {
    let set = RuleSet(rules: [.minutely(), rule, .minutely([.max])], instance: instance)
    let plan = try RuleSet.plans(decoding: set.encoded())[1]
    #expect(plan.id == id && plan.rule == rule)
    #expect(try RuleSet.plans(decoding: plan.definition).map(\.id) == [id])
}

@Test func `a rule's identity is the hash of its stored bytes, not of a new encoding`() throws {
    var stored = RuleSet(rules: [.minutely([.percentile(millionths: 500_000)])]).encoded()
    stored.replace("\u{3}p50".utf8, with: "\u{5}p50.0".utf8)
    let plan = try #require(RuleSet.plans(decoding: stored).first)
    #expect(RuleSet(rules: [plan.rule]).encoded() != stored)
    #expect(plan.id == hash64(stored.span, seed: 0))
}

private let newerRules: [UInt8] = [200, 1, 2, 3]

@Test func `newer rules in the checkpoint are refused, and their points stay in the spool`() throws {
    let store = SimulatedRollupStore()
    let rig = try Rig([.minutely()], store: store)
    try refuseNewerRollupFormats(spoolDirectory: "/spool", on: rig.disk, store: store)
    let generation = try rig.spool.configure(
        SpoolConfiguration(upstreams: [SpoolUpstream(name: "main")], rules: newerRules))
    rig.write(["t v=1 0"], generation: generation)
    try rig.configure([.minutely()])

    let before = rig.disk.paths.map(rig.disk.contents)
    #expect(throws: StoreError.newerRules(place: "the checkpoint in /spool", version: 200)) {
        try refuseNewerRollupFormats(spoolDirectory: "/spool", on: rig.disk, store: store)
    }
    #expect(rig.disk.paths.map(rig.disk.contents) == before)

    rig.run(seconds: 30)
    let status = rig.engine.status
    #expect(status.backlog == 1 && status.lostPoints == 0 && status.lastError?.contains("newer") == true)
}

@Test(arguments: [false, true])
func `newer rules in the state are refused and left untouched`(isAfterCrash: Bool) throws {
    let (source, scratch) = (try Scratch(), try Scratch())
    let store = CheckedStore(store: SQLiteStore(path: source.path))
    var header = StateHeader(
        salt: 1, mainLane: LaneProgress(bookmark: Bookmark(cursor: Cursor())), nextSequence: 1, wallTime: 0)
    header.rules = RulePlans([RulePlan(plain, instance: nil, definition: newerRules)])
    try store.store.open()
    try store.write(header.encoded(), for: StateKey.header.prefix)
    try store.store.commit()
    if !isAfterCrash { store.store.close() }
    let before = try source.contents()
    #expect(before.keys.contains("rollup.db-wal") == isAfterCrash)
    for (name, bytes) in before { try bytes.write(to: scratch.folder.appending(path: name)) }

    let rig = try Rig([.minutely()], store: SQLiteStore(path: scratch.path))
    let error = StoreError.newerRules(place: "rollup.db", version: 200)
    #expect(throws: error) {
        try refuseNewerRollupFormats(spoolDirectory: "/spool", on: rig.disk, store: rig.store)
    }
    #expect(throws: error) { try rig.engine.open() }
    rig.run(seconds: 20)
    #expect(try scratch.contents() == before)
    withExtendedLifetime(source) { store.store.close() }
}
