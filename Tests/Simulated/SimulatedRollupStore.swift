import WeirRollup

/// A rollup store in memory. It outlives the engines that use it, as a file would: a crash is a new
/// engine on the same store.
public final class SimulatedRollupStore: RollupStore {
    public enum CommitFault: Sendable, CaseIterable {
        /// The commit throws, and is lost.
        case failsBefore
        /// The commit throws, but has taken effect.
        case failsAfter
    }

    private typealias Entries = [(key: [UInt8], value: [UInt8])]

    /// Called at each commit.
    public var commitFault: () -> CommitFault? = { nil }
    /// Called at every other call that can fail.
    public var fault: () -> StoreError? = { nil }
    public private(set) var commits = 0
    public private(set) var timesSetAside = 0

    private var committed: Entries = []
    /// Nil while closed.
    private var working: Entries?

    public init() {}

    public var storedBytes: Int { committed.reduce(0) { $0 + $1.key.count + $1.value.count } }

    /// Flips one bit of one committed value, if there is any.
    public func flipBit(using random: inout some RandomNumberGenerator) {
        guard let entry = committed.indices.randomElement(using: &random),
            let byte = committed[entry].value.indices.randomElement(using: &random)
        else { return }
        let old = committed[entry].value
        committed[entry].value[byte] ^= 1 << UInt8.random(in: 0..<8, using: &random)
        if let open = working?.firstIndex(where: { $0 == (committed[entry].key, old) }) {
            working?[open] = committed[entry]
        }
    }

    /// A closed store with what is committed now, as a backup would have it.
    public func copy() -> SimulatedRollupStore {
        let copy = SimulatedRollupStore()
        copy.committed = committed
        return copy
    }

    public var exists: Bool { !committed.isEmpty }

    @discardableResult public func open() throws(StoreError) -> StoreVersion {
        if let error = fault() { throw error }
        working = committed
        return .current
    }

    public func close() { working = nil }

    public func setAside() throws(StoreError) {
        if let error = fault() { throw error }
        committed = []
        timesSetAside += 1
    }

    public func value(for key: [UInt8]) throws(StoreError) -> [UInt8]? {
        let (index, isPresent) = try find(key)
        return isPresent ? working?[index].value : nil
    }

    public func firstEntry(from key: [UInt8]) throws(StoreError) -> (key: [UInt8], value: [UInt8])? {
        let index = try find(key).index
        return working?.dropFirst(index).first
    }

    public func lastEntry(before key: [UInt8]) throws(StoreError) -> (key: [UInt8], value: [UInt8])? {
        let index = try find(key).index
        return working?.prefix(index).last
    }

    public func set(_ value: [UInt8], for key: [UInt8]) throws(StoreError) {
        let (index, isPresent) = try find(key)
        if isPresent { working?[index].value = value } else { working?.insert((key, value), at: index) }
    }

    public func remove(_ key: [UInt8]) throws(StoreError) {
        let (index, isPresent) = try find(key)
        if isPresent { working?.remove(at: index) }
    }

    public func commit() throws(StoreError) {
        guard let working else { throw .failing("the store is closed") }
        let fault = commitFault()
        if fault != .failsBefore {
            committed = working
            commits += 1
        }
        if fault != nil { throw .failing("a simulated commit failed") }
    }

    /// Where the key is, or would go.
    private func find(_ key: [UInt8]) throws(StoreError) -> (index: Int, isPresent: Bool) {
        guard let working else { throw .failing("the store is closed") }
        if let error = fault() { throw error }
        var (low, high) = (0, working.count)
        while low < high {
            let middle = (low + high) / 2
            if working[middle].key.lexicographicallyPrecedes(key) { low = middle + 1 } else { high = middle }
        }
        return (low, low < working.count && working[low].key == key)
    }
}
