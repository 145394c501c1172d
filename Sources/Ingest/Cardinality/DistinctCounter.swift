/// Counts different hashes in a bounded space: exactly while they are few, and then by estimate.
///
/// The estimate is a HyperLogLog's, with the historic inverse probability estimator: each time a register
/// rises, it grows by one over the chance of that. Its standard error is at most 0.83 / √registers.
struct DistinctCounter {
    static let exactLimit = 32

    private(set) var estimate = 0.0
    /// Most tags have few values, and so never need registers.
    private var hashes: [UInt64] = []
    private var registers: [UInt8] = []
    /// The chance that a new hash raises a register, times the number of registers.
    private var weight = 0.0

    /// If so, it counts no further until it is given registers.
    var isFull: Bool { hashes.count == Self.exactLimit }

    mutating func addRegisters(_ count: Int) {
        registers = Array(repeating: 0, count: count)
        weight = Double(count)
        for hash in exchange(&hashes, with: []) { _ = raiseRegister(for: hash) }
    }

    /// Returns how much the estimate grew.
    mutating func insert(_ hash: UInt64) -> Double {
        let growth = registers.isEmpty ? remember(hash) : raiseRegister(for: hash)
        estimate += growth
        return growth
    }

    private mutating func remember(_ hash: UInt64) -> Double {
        guard !isFull, !hashes.contains(hash) else { return 0 }
        hashes.append(hash)
        return 1
    }

    private mutating func raiseRegister(for hash: UInt64) -> Double {
        let index = Int(hash % UInt64(registers.count))
        let rank = UInt8(min(hash.leadingZeroBitCount, 40) + 1)
        guard rank > registers[index] else { return 0 }
        let growth = Double(registers.count) / weight
        weight += Self.chance(above: rank) - Self.chance(above: registers[index])
        registers[index] = rank
        return growth
    }

    private static func chance(above rank: UInt8) -> Double { 1 / Double(UInt64(1) << rank) }
}
