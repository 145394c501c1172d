import Testing
import WeirConfig
import WeirPlatform
import WeirRollup
import WeirSimulated

/// Counts what is written, and knows the keys of the journal.
private final class WatchedStore: RollupStore {
    var writtenBytes = 0
    private(set) var journal: [[UInt8]: Int] = [:]
    private let store = SimulatedRollupStore()

    var exists: Bool { store.exists }
    func open() throws(StoreError) -> StoreVersion { try store.open() }
    func close() { store.close() }
    func setAside() throws(StoreError) { try store.setAside() }
    func commit() throws(StoreError) { try store.commit() }
    func value(for key: [UInt8]) throws(StoreError) -> [UInt8]? { try store.value(for: key) }

    func firstEntry(from key: [UInt8]) throws(StoreError) -> (key: [UInt8], value: [UInt8])? {
        try store.firstEntry(from: key)
    }

    func lastEntry(before key: [UInt8]) throws(StoreError) -> (key: [UInt8], value: [UInt8])? {
        try store.lastEntry(before: key)
    }

    func set(_ value: [UInt8], for key: [UInt8]) throws(StoreError) {
        writtenBytes += value.count
        if key.first == UInt8(ascii: "j") { journal[key] = value.count }
        try store.set(value, for: key)
    }

    func remove(_ key: [UInt8]) throws(StoreError) {
        journal[key] = nil
        try store.remove(key)
    }
}

/// One written window of 1,000 series, each with the value 1.
private func largeWindow(in store: WatchedStore, limits: RollupLimits = RollupLimits()) throws -> Rig {
    let rig = try Rig([.minutely()], limits: limits, store: store)
    rig.write((0..<1000).map { "t,id=\($0) v=1 \(Rig.at(0))" })
    rig.run(seconds: 70)
    return rig
}

@Test func `a late point does not rewrite its chunk, and its edit goes with its window`() throws {
    let store = WatchedStore()
    let rig = try largeWindow(in: store)
    store.writtenBytes = 0
    rig.write("t,id=7 v=2", at: 0)
    rig.run(seconds: 70)
    #expect(try rig.rows.last?.fields == pairs("v_count=2i v_sum=3"))
    #expect(store.writtenBytes < 4096 && !store.journal.isEmpty)
    rig.run(seconds: 2 * 86400)
    #expect(store.journal.isEmpty)
}

@Test(arguments: 0..<3 as Range<UInt64>)
func `scattered late points stay exact through crashes and a full journal`(seed: UInt64) throws {
    var random = SeededRandom(seed: seed)
    var limits = RollupLimits(memoryBytes: 256 << 10)
    limits.chunkBytes = 4096
    let store = WatchedStore()
    let rig = try largeWindow(in: store, limits: limits)
    var sums = Dictionary(uniqueKeysWithValues: (0..<1000).map { ("t_1m,id=\($0)", 1.0) })
    var peak = 0
    for _ in 0..<80 {
        for _ in 0..<3 {
            let (id, value) = (
                Int.random(in: 0..<1100, using: &random), Int.random(in: 1..<99, using: &random)
            )
            rig.write("t,id=\(id) v=\(value)", at: 0)
            sums["t_1m,id=\(id)", default: 0] += Double(value)
        }
        rig.run(seconds: [1.0, 12, 70].randomElement(using: &random) ?? 1)
        if Int.random(in: 0..<3, using: &random) == 0 { rig.restart() }
        peak = max(peak, store.journal.values.reduce(0, +))
    }
    // This reads every row back, whatever became of its edits.
    rig.write(sums.keys.sorted().map { "t\($0.dropFirst(4)) v=0 \(Rig.at(0))" })
    rig.flush()
    #expect(Dictionary(try rig.database.map { ($0.series, $0.number("v_sum") ?? 0) }) { $1 } == sums)
    #expect((8 << 10...20 << 10).contains(peak) && rig.engine.status.stateLosses == 0)
}

@Test(arguments: 0..<3) func `a state that lacks part of its journal is unreadable`(missing: Int) throws {
    let store = WatchedStore()
    let rig = try largeWindow(in: store)
    for id in 0..<2 {
        rig.write("t,id=\(id) v=1", at: 0)
        rig.flush()
    }
    try store.remove(store.journal.keys.sorted { $0.lexicographicallyPrecedes($1) }[missing])
    try store.commit()
    rig.restart()
    rig.run(seconds: 10)
    #expect(rig.engine.status.stateLosses == 1)
}

@Test(arguments: [["id"], []])
func `an index that is in use outlasts a commit, and one that is not is freed`(by: [String]) throws {
    let rig = try Rig([.minutely { $0.by = by }], limits: RollupLimits(memoryBytes: 384 << 10))
    rig.write((0..<1000).map { "t,id=\($0) v=1 \(Rig.at(0))" })
    rig.flush()
    #expect(rig.engine.status.memoryBytes > 48 << 10)
    rig.write("t,id=1 v=1", at: 0)
    rig.flush()
    #expect(rig.engine.status.memoryBytes < 16 << 10)
}
