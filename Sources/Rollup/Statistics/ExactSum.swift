/// A sum of finite numbers with no rounding error. It does not depend on their order, and a number that is
/// subtracted again leaves no trace.
struct ExactSum: Sendable {
    /// Numbers from here up are scaled down and summed separately, so that no partial sum overflows.
    private static var hugeThreshold: Double { 0x1p900 }
    private static var hugeScale: Double { 0x1p128 }

    // Two floats hold nearly every sum, so the lists seldom allocate.
    private var high = 0.0
    private var low = 0.0
    private var rest: [Double] = []
    private var scaledHuge: [Double] = []

    init() {}

    @inline(always) mutating func add(_ value: Double) {
        guard abs(value) < Self.hugeThreshold else {
            return Self.grow(&scaledHuge, by: value / Self.hugeScale)
        }
        let (sum, error) = Self.twoSum(high, value)
        let (lowSum, lowError) = Self.twoSum(low, error)
        (high, low) = (sum, lowSum)
        if lowError != 0 { Self.grow(&rest, by: lowError) }
    }

    mutating func add(_ other: ExactSum) {
        add(other.high)
        add(other.low)
        for term in other.rest { add(term) }
        for term in other.scaledHuge { Self.grow(&scaledHuge, by: term) }
    }

    /// The nearest finite float.
    var value: Double {
        if rest.isEmpty, scaledHuge.isEmpty { return high + low }
        var (small, huge) = (rest, [Double]())
        for term in [high, low] { Self.grow(&small, by: term) }
        for term in scaledHuge {
            if abs(term) < 0x1p880 { Self.grow(&small, by: term * Self.hugeScale) } else { huge.append(term) }
        }
        if huge.isEmpty { return Self.rounded(small) }
        for term in small { Self.grow(&huge, by: term / Self.hugeScale) }
        return (Self.rounded(huge) * Self.hugeScale).finite
    }

    /// The sum of `plain`, plus the sum of `scaled` times 2¹²⁸.
    var terms: (plain: [Double], scaled: [Double]) {
        let (sum, error) = Self.twoSum(high, low)
        return (([sum, error] + rest).filter { $0 != 0 }, scaledHuge)
    }

    mutating func add(scaled term: Double) { Self.grow(&scaledHuge, by: term) }

    @inline(always) private static func twoSum(_ left: Double, _ right: Double) -> (
        sum: Double, error: Double
    ) {
        let sum = left + right
        let added = sum - left
        return (sum, (left - (sum - added)) + (right - added))
    }

    /// Shewchuk's expansion: the terms ascend by magnitude, and their bits do not overlap.
    @inline(never) private static func grow(_ terms: inout [Double], by value: Double) {
        var (carried, kept) = (value, 0)
        for index in terms.indices {
            let (sum, error) = twoSum(carried, terms[index])
            carried = sum
            if error != 0 { (terms[kept], kept) = (error, kept + 1) }
        }
        terms.removeLast(terms.count - kept)
        if carried != 0 { terms.append(carried) }
    }

    private static func rounded(_ expansion: [Double]) -> Double {
        var terms = expansion[...]
        var (sum, error) = (0.0, 0.0)
        while error == 0, let term = terms.popLast() { (sum, error) = twoSum(sum, term) }
        // If the error is exactly half a step, the smaller terms break the tie.
        if let next = terms.last, (next < 0) == (error < 0), (sum + 2 * error) - sum == 2 * error {
            return sum + 2 * error
        }
        return sum
    }
}
