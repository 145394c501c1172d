/// The count, sum and extremes of some finite numbers.
public struct Totals: BitwiseCopyable, Equatable, Sendable {
    /// Numbers from here up are scaled down and summed separately, so that no partial sum overflows.
    @inlinable static var hugeThreshold: Double { 0x1p900 }
    @inlinable static var hugeScale: Double { 0x1p128 }

    public var count = 0
    public var min = Double.infinity
    public var max = -Double.infinity
    public var rounded = 0.0
    /// The accumulated rounding error of `rounded`. It makes the sum almost independent of the order.
    public var remainder = 0.0
    public var scaledHuge = 0.0

    public init() {}

    @inline(always) public mutating func add(_ value: Double) {
        count &+= 1
        min = value < min ? value : min
        max = value > max ? value : max
        if abs(value) < Self.hugeThreshold { accumulate(value) } else { scaledHuge += value / Self.hugeScale }
    }

    public mutating func merge(_ other: Totals) {
        count += other.count
        min = Swift.min(min, other.min)
        max = Swift.max(max, other.max)
        accumulate(other.rounded)
        remainder += other.remainder
        scaledHuge += other.scaledHuge
    }

    public var sum: Double { (scaledHuge * Self.hugeScale + (rounded + remainder)).finite }

    public var mean: Double {
        let mean = scaledHuge / Double(count) * Self.hugeScale + (rounded + remainder) / Double(count)
        return within(mean)
    }

    /// The nearest number that is between the extremes.
    func within(_ value: Double) -> Double { Swift.min(Swift.max(value, min), max) }

    /// Knuth's two-sum.
    @inlinable @inline(always) mutating func accumulate(_ value: Double) {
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
