/// The count, sum and extremes of some finite numbers.
struct Totals: BitwiseCopyable, Equatable {
    /// Numbers from here up are scaled down and summed separately, so that no partial sum overflows.
    private static var hugeThreshold: Double { 0x1p900 }
    private static var hugeScale: Double { 0x1p128 }

    var count = 0
    var min = Double.infinity
    var max = -Double.infinity
    var rounded = 0.0
    /// The accumulated rounding error of `rounded`. It makes the sum almost independent of the order.
    var remainder = 0.0
    var scaledHuge = 0.0

    @inline(always) mutating func add(_ value: Double) {
        count &+= 1
        min = value < min ? value : min
        max = value > max ? value : max
        if abs(value) < Self.hugeThreshold { accumulate(value) } else { scaledHuge += value / Self.hugeScale }
    }

    mutating func merge(_ other: Totals) {
        count += other.count
        min = Swift.min(min, other.min)
        max = Swift.max(max, other.max)
        accumulate(other.rounded)
        remainder += other.remainder
        scaledHuge += other.scaledHuge
    }

    var sum: Double { (scaledHuge * Self.hugeScale + (rounded + remainder)).finite }

    var mean: Double {
        let mean = scaledHuge / Double(count) * Self.hugeScale + (rounded + remainder) / Double(count)
        return within(mean)
    }

    /// The nearest number that is between the extremes.
    func within(_ value: Double) -> Double { Swift.min(Swift.max(value, min), max) }

    /// Knuth's two-sum.
    @inline(always) private mutating func accumulate(_ value: Double) {
        let sum = rounded + value
        let added = sum - rounded
        remainder += (rounded - (sum - added)) + (value - added)
        rounded = sum
    }
}

extension Double {
    /// Line protocol has no infinity, so an overflow becomes the largest float.
    var finite: Double { Swift.min(Swift.max(self, -.greatestFiniteMagnitude), .greatestFiniteMagnitude) }
}
