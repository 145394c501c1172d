import Synchronization
import WeirPlatform

/// The series that one token has written in this hour and the one before, as 64-bit hashes.
///
/// It never holds more than the highest limit that it was given. Loops ask their `SeriesCache` first, so
/// they come here about once an hour for each series, and the shards keep them from waiting for one lock.
final class SeriesSet: Sendable {
    private struct Shard {
        var hour: Int64 = 0
        var current: Set<UInt64> = []
        /// Seen in the hour before, and not since.
        var previous: Set<UInt64> = []
    }

    /// Chosen at random, so that clients cannot make series collide.
    let seed = UInt64.random(in: .min ... .max)
    private let shards = (0..<64).map { _ in Locked(Shard()) }
    private let size = Atomic(0)
    private let sweptHour = Atomic<Int64>(0)

    static func hour(of now: Instant) -> Int64 { now.nanoseconds / 3_600_000_000_000 }

    var count: Int { size.load(ordering: .relaxed) }

    /// Forgets the series that were last seen two or more hours before `hour`.
    func advance(to hour: Int64) {
        guard sweptHour.load(ordering: .relaxed) < hour else { return }
        for shard in shards {
            shard.withLock { shard in
                for _ in 0..<min(max(hour - shard.hour, 0), 2) {
                    size.subtract(shard.previous.count, ordering: .relaxed)
                    (shard.previous, shard.current) = (shard.current, [])
                }
                shard.hour = max(shard.hour, hour)
            }
        }
        sweptHour.max(hour, ordering: .relaxed)
    }

    func contains(_ series: UInt64) -> Bool {
        shard(of: series).withLock { $0.current.contains(series) || $0.previous.contains(series) }
    }

    /// Notes that `series` was seen. False if it is new and there is no room.
    func admit(_ series: UInt64, limit: Int) -> Bool {
        shard(of: series).withLock { shard in
            if shard.current.contains(series) { return true }
            guard shard.previous.remove(series) != nil || reserveSlot(limit: limit) else { return false }
            shard.current.insert(series)
            return true
        }
    }

    private func reserveSlot(limit: Int) -> Bool {
        var seen = count
        while seen < limit {
            let result = size.compareExchange(expected: seen, desired: seen + 1, ordering: .relaxed)
            if result.exchanged { return true }
            seen = result.original
        }
        return false
    }

    private func shard(of series: UInt64) -> Locked<Shard> { shards[Int(series >> 58)] }
}

/// One loop's direct-mapped cache of the series that were admitted in this hour.
struct SeriesCache {
    private var slots: [UInt64] = []

    @inline(always) func contains(_ series: UInt64, hour: Int64) -> Bool {
        !slots.isEmpty && slots[Self.slot(of: series)] == Self.entry(series, hour)
    }

    mutating func insert(_ series: UInt64, hour: Int64) {
        if slots.isEmpty { slots = Array(repeating: 0, count: 1 << 16) }
        slots[Self.slot(of: series)] = Self.entry(series, hour)
    }

    private static func slot(of series: UInt64) -> Int { Int(series & 0xFFFF) }

    /// The slot stands for the hash's lowest bits, which leaves room for the hour.
    private static func entry(_ series: UInt64, _ hour: Int64) -> UInt64 {
        series & ~0xFFFF | UInt64(truncatingIfNeeded: hour) & 0xFFFF
    }
}
