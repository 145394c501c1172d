import WeirRollup

/// Remembers, by a seeded hash of a series key, where that series' targets are.
///
/// It is only a shortcut, so it stops taking series once it is full, and starts afresh whenever it grows. Keys are not
/// compared, which saves a miss of the CPU's cache: with 64 bits, two of so few series do not collide by chance.
struct SeriesCache {
    struct Slot: BitwiseCopyable {
        /// Zero in an empty slot.
        var hash: UInt64 = 0
        var start: UInt32 = 0
        var end: UInt32 = 0
    }

    private static var maxSlots: Int { 1 << 16 }

    private var slots = [Slot](repeating: Slot(), count: 64)
    private var count = 0

    @inline(always) func prefetch(_ hash: UInt64) {
        slots.span.prefetch(Int(truncatingIfNeeded: hash) & (slots.count &- 1), count: 1)
    }

    @inline(always) func targets(of hash: UInt64) -> Range<Int>? {
        let slot = slots[place(of: hash)]
        return slot.hash == 0 ? nil : Range(uncheckedBounds: (Int(slot.start), Int(slot.end)))
    }

    mutating func insert(_ targets: Range<Int>, of hash: UInt64) {
        if count * 4 >= slots.count {
            guard slots.count < Self.maxSlots else { return }
            (slots, count) = (Array(repeating: Slot(), count: slots.count * 4), 0)
        }
        slots[place(of: hash)] = Slot(
            hash: hash, start: UInt32(targets.lowerBound), end: UInt32(targets.upperBound))
        count += 1
    }

    @inline(always) private func place(of hash: UInt64) -> Int {
        let mask = slots.count &- 1
        var index = Int(truncatingIfNeeded: hash) & mask
        while slots[index].hash != hash, slots[index].hash != 0 { index = (index &+ 1) & mask }
        return index
    }
}
