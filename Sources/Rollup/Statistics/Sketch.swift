/// How many numbers fell in each bin, from which any percentile can be estimated to within 0.8%.
///
/// Each power of two is cut into 64 equal bins, so a number's bin is the top of its bit pattern.
/// Zero has a bin of its own, and negative numbers mirror the positive. Bins are never collapsed,
/// which would break the promised error; the range of a float bounds them at 268,545.
public struct Sketch: Equatable {
    struct Bin: Equatable {
        var key: Int32
        var count: Int
    }

    /// Keys run from `-largestKey` to `largestKey`, in the order of their numbers.
    public static var largestKey: Int32 { subnormalKeys + 2046 * 64 }
    @inlinable static var subnormalKeys: Int32 { 52 * 64 }
    @inlinable static var droppedBits: UInt64 { 46 }

    /// Ascending by key.
    var bins: [Bin] = []

    @inline(always) public static func key(of value: Double) -> Int32 {
        let bits = value.magnitude.bitPattern
        var key = Int32(truncatingIfNeeded: bits &>> droppedBits) &- 63 &+ subnormalKeys
        if bits < Double.leastNormalMagnitude.bitPattern {
            // A subnormal has no leading 1 to count from, but as an integer made a float it has.
            key =
                bits == 0
                ? 0 : Int32(truncatingIfNeeded: Double(bits).bitPattern &>> droppedBits) - 1023 * 64 + 1
        }
        return value < 0 ? 0 &- key : key
    }

    /// The middle of a bin.
    static func value(of key: Int32) -> Double {
        guard key != 0 else { return 0 }
        func middle(_ top: Int32) -> Double { Double(bitPattern: (UInt64(top) * 2 + 1) << (droppedBits - 1)) }
        let size = abs(key)
        let magnitude =
            size > subnormalKeys
            ? middle(size - subnormalKeys + 63) : Double(bitPattern: UInt64(middle(size - 1 + 1023 * 64)))
        return key < 0 ? -magnitude : magnitude
    }

    mutating func merge(_ other: Sketch) {
        var merged: [Bin] = []
        merged.reserveCapacity(bins.count + other.bins.count)
        var next = 0
        for var bin in other.bins {
            while next < bins.count, bins[next].key <= bin.key {
                if bins[next].key == bin.key {
                    bin.count += bins[next].count
                } else {
                    merged.append(bins[next])
                }
                next += 1
            }
            merged.append(bin)
        }
        merged += bins[next...]
        bins = merged
    }

    /// Near the value at rank ⌈millionths / 1,000,000 × count⌉, and exact at either end.
    public func percentile(millionths: Int, of totals: Totals) -> Double {
        let rank = Int((Int128(totals.count) * Int128(millionths) + 999_999) / 1_000_000)
        if rank <= 1 { return totals.min }
        if rank >= totals.count { return totals.max }
        var seen = 0
        for bin in bins {
            seen += bin.count
            if seen >= rank { return totals.within(Self.value(of: bin.key)) }
        }
        return totals.max
    }
}

extension Sketch {
    /// No key may come twice.
    public init(counts: [(key: Int32, count: Int)]) {
        bins = counts.map { Bin(key: $0.key, count: $0.count) }.sorted { $0.key < $1.key }
    }

    init(keys: consuming [Int32]) {
        keys.sort()
        bins.reserveCapacity(keys.count)
        for key in keys {
            if bins.last?.key == key {
                bins[bins.count - 1].count += 1
            } else {
                bins.append(Bin(key: key, count: 1))
            }
        }
    }
}
