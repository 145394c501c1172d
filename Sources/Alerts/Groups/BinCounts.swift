import WeirPlatform
import WeirRollup

/// A `Sketch` that takes values one at a time, in bounded memory.
///
/// It is a hash table from a bin's key to its count. Once it has `maxBins`, neighbouring bins are joined in
/// pairs, which doubles the error. Values that fill a power of two take 64 bins.
struct BinCounts {
    private struct Slot {
        var key: Int32 = 0
        /// Zero in an empty slot.
        var count: UInt32 = 0
    }

    private static var paneBins: Int { 1024 }

    /// A power of two.
    private var maxBins = Self.paneBins
    private var slots: [Slot] = []
    private var bins = 0
    /// How many times the bins have been joined.
    private var coarseness: Int32 = 0
    /// Keys that are not yet in the table. Added together, their misses of the CPU's cache overlap.
    private var waiting: [Int32] = []

    init() {}

    /// The sum of several. It is short-lived, and so has room for more bins.
    init(merging parts: some Sequence<BinCounts>) {
        maxBins = 16 * Self.paneBins
        for part in parts {
            for key in part.waiting { add(1, to: key >> coarseness) }
            for slot in part.slots where slot.count > 0 {
                add(slot.count, to: part.middle(of: slot) >> coarseness)
            }
        }
    }

    @inline(always) mutating func add(_ value: Double) {
        waiting.append(Sketch.key(of: value))
        if waiting.count == 64 { settle() }
    }

    @inline(never) private mutating func settle() {
        for index in waiting.indices { add(1, to: waiting[index] &>> coarseness) }
        waiting.removeAll(keepingCapacity: true)
    }

    var sketch: Sketch {
        let all = settled
        return Sketch(counts: all.slots.filter { $0.count > 0 }.map { (all.middle(of: $0), Int($0.count)) })
    }

    private var settled: BinCounts {
        var copy = self
        copy.settle()
        return copy
    }

    /// The key that a `Sketch` has for the middle of a bin.
    private func middle(of slot: Slot) -> Int32 {
        let middle = slot.key == 0 ? 0 : (Int(slot.key) << coarseness) + (1 << coarseness) / 2
        return Int32(min(max(middle, -Int(Sketch.largestKey)), Int(Sketch.largestKey)))
    }

    @inline(always) private mutating func add(_ count: UInt32, to key: Int32) {
        guard let index = place(of: key), slots[index].count > 0 else { return addBin(key, count: count) }
        slots[index].count = slots[index].count.saturatingAdd(count)
    }

    /// Where the key is, or would go. Eight neighbouring keys share a line of the CPU's cache, and move on together.
    @inline(always) private func place(of key: Int32) -> Int? {
        guard !slots.isEmpty else { return nil }
        let mask = slots.count &- 1
        var index = (Int((UInt32(bitPattern: key &>> 3) &* 0x9E37_79B1) &>> 16) &* 8 &+ Int(key & 7)) & mask
        while slots[index].count > 0, slots[index].key != key { index = (index &+ 9) & mask }
        return index
    }

    @inline(never) private mutating func addBin(_ key: Int32, count: UInt32) {
        if bins * 2 < slots.count, let index = place(of: key) {
            slots[index] = Slot(key: key, count: count)
            bins += 1
            return
        }
        let (old, before) = (slots.filter { $0.count > 0 } + [Slot(key: key, count: count)], coarseness)
        if bins >= maxBins { coarseness += 1 }
        (slots, bins) = (Array(repeating: Slot(), count: min(max(slots.count * 4, 8), 2 * maxBins)), 0)
        // Adding may join the bins once more, so the shift is worked out for each.
        for slot in old { add(slot.count, to: slot.key >> (coarseness - before)) }
    }

    func encode(to writer: inout ByteWriter) {
        let all = settled
        writer.count(Int(all.coarseness))
        writer.list(all.slots.filter { $0.count > 0 }) { writer, slot in
            writer.signed(Int64(slot.key))
            writer.count(Int(slot.count))
        }
    }

    init(from reader: inout ByteReader) throws(MalformedBytes) {
        coarseness = Int32(min(try reader.count(), 20))
        let stored = try reader.list { (Int32(clamping: try $0.signed()), UInt32(clamping: try $0.count())) }
        guard stored.count <= maxBins else { throw MalformedBytes() }
        for (key, count) in stored { add(count, to: key) }
    }
}
