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
        /// In writes that are not yet stored, and in neither of the sets above.
        var claimed: [UInt64: Claimed] = [:]
    }

    private struct Claimed {
        var writes = 1
        /// The hour in which it was last stored, if it was known.
        let lastSeen: Int64?
    }

    enum Admission {
        case known
        /// It holds a place until `settle` is called.
        case claimed(isNew: Bool)
        case full
    }

    /// Chosen at random, so that clients cannot make series collide.
    let seed = UInt64.random(in: .min ... .max)
    let growth = SeriesGrowth()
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

    func usage(of limit: Int, at now: Instant) -> SeriesUsage {
        advance(to: Self.hour(of: now))
        return SeriesUsage(count: count, limit: limit, cause: growth.cause(at: now))
    }

    func contains(_ series: UInt64) -> Bool {
        shard(of: series).withLock {
            $0.current.contains(series) || $0.previous.contains(series) || $0.claimed[series] != nil
        }
    }

    func admit(_ series: UInt64, limit: Int) -> Admission {
        shard(of: series).withLock { shard in
            if shard.current.contains(series) { return .known }
            if shard.claimed[series] != nil {
                shard.claimed[series]?.writes += 1
            } else if shard.previous.remove(series) != nil {
                shard.claimed[series] = Claimed(lastSeen: shard.hour - 1)
            } else if reserveSlot(limit: limit) {
                shard.claimed[series] = Claimed(lastSeen: nil)
                return .claimed(isNew: true)
            } else {
                return .full
            }
            return .claimed(isNew: false)
        }
    }

    /// Ends one write's claim. If no write stores the series, all is as it was before.
    fileprivate func settle(_ series: UInt64, isStored: Bool) {
        shard(of: series).withLock { shard in
            // Another write has stored it meanwhile.
            guard var claim = shard.claimed.removeValue(forKey: series) else { return }
            claim.writes -= 1
            if isStored {
                shard.current.insert(series)
            } else if claim.writes > 0 {
                shard.claimed[series] = claim
            } else if claim.lastSeen == shard.hour - 1 {
                shard.previous.insert(series)
            } else {
                size.subtract(1, ordering: .relaxed)
            }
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

/// The series that one write would add to its token's set. Their places are given back when this is released,
/// unless `commit` was called, so a write that stores nothing uses none of `max_series`.
final class SeriesClaim {
    private let set: SeriesSet
    private var series: Set<UInt64> = []

    init(in set: SeriesSet) { self.set = set }
    deinit { settle(isStored: false) }

    func contains(_ hash: UInt64) -> Bool { series.contains(hash) }

    /// Takes over a claim that `SeriesSet.admit` granted.
    func insert(_ hash: UInt64) { series.insert(hash) }

    func commit() { settle(isStored: true) }

    private func settle(isStored: Bool) {
        for hash in exchange(&series, with: []) { set.settle(hash, isStored: isStored) }
    }
}

/// One loop's direct-mapped cache of the series that were stored in this hour.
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
