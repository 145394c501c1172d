/// A cheap check that the keys of a line all differ. It has false positives, but no false negatives.
///
/// Each key marks a slot chosen by its length and outer bytes. Only a key whose slot is already marked can
/// be a repeat.
struct RepeatFilter: ~Copyable {
    private var marks = ReusableBuffer<UInt32>()
    private var round: UInt32 = 0

    init() {
        for _ in 0..<2048 { marks.append(0) }
    }

    /// Forgets the keys so far. When the count wraps, an old mark can only cause a needless exact check.
    @inline(always) mutating func reset() { round &+= 1 }

    /// False if `key`, which is not empty, is certainly new.
    @inline(always) mutating func mayRepeat(_ key: Range<Int>, in text: Span<UInt8>) -> Bool {
        let length = key.upperBound &- key.lowerBound
        let head = text.word(at: key.lowerBound)
        let summary =
            length < 8 ? head &<< (64 &- 8 &* length) : head &* 31 &+ text.word(at: key.upperBound &- 8)
        let mixed = (summary ^ summary &>> 32 &+ UInt64(truncatingIfNeeded: length)) &* 0x9E37_79B9_7F4A_7C15
        let slot = Int(truncatingIfNeeded: mixed &>> 53)
        defer { marks[slot] = round }
        return marks[slot] == round
    }
}

/// The positions, in descending order, of those keys that appear again later.
///
/// `suspects` is how many keys `RepeatFilter` flagged, and `lastSuspect` the position of the last. A single
/// one is compared with every earlier key. Several go through a seeded hash table, so that no choice of keys
/// takes quadratic time.
func supersededKeys(
    count: Int, suspects: Int, lastSuspect: Int, in text: Span<UInt8>, key: (Int) -> Range<Int>
) -> [Int] {
    if suspects == 1 {
        let suspect = text.extracting(key(lastSuspect))
        for index in 0..<lastSuspect where text.holds(suspect, at: key(index)) { return [index] }
        return []
    }
    let size = 1 << (Int.bitWidth - (2 * count).leadingZeroBitCount)
    var superseded: [Int] = []
    withUnsafeTemporaryAllocation(of: Int32.self, capacity: size) { table in
        table.initialize(repeating: -1)
        for index in (0..<count).reversed() {
            let name = text.extracting(key(index))
            var hasher = Hasher()
            name.withUnsafeBytes { hasher.combine(bytes: $0) }
            var slot = hasher.finalize() & (size - 1)
            while table[slot] >= 0, !text.holds(name, at: key(Int(table[slot]))) {
                slot = (slot + 1) & (size - 1)
            }
            if table[slot] >= 0 { superseded.append(index) } else { table[slot] = Int32(index) }
        }
    }
    return superseded
}
