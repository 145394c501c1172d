/// The running mean and squared deviations behind a standard deviation (Welford; Chan for merging).
/// The count is kept by `Totals`.
struct Variance: BitwiseCopyable, Equatable {
    /// Squares of numbers from here up could overflow, so the first such number scales the state down.
    private static var largeThreshold: Double { 0x1p470 }
    private static var scale: Double { 0x1p-560 }

    var mean = 0.0
    var squares = 0.0
    var isScaled = false

    /// `count` includes `value`.
    mutating func add(_ value: Double, count: Int) {
        if abs(value) >= Self.largeThreshold { scaleDown() }
        let value = isScaled ? value * Self.scale : value
        let deviation = value - mean
        mean += deviation / Double(count)
        squares += deviation * (value - mean)
    }

    mutating func merge(_ other: Variance, count: Int, otherCount: Int) {
        guard otherCount > 0 else { return }
        var other = other
        if isScaled || other.isScaled {
            scaleDown()
            other.scaleDown()
        }
        let share = Double(otherCount) / Double(count + otherCount)
        let deviation = other.mean - mean
        mean += deviation * share
        squares += other.squares + deviation * deviation * (Double(count) * share)
    }

    /// The sample standard deviation, which is 0 for one value.
    func standardDeviation(count: Int) -> Double {
        guard count > 1 else { return 0 }
        let root = (max(squares, 0) / Double(count - 1)).squareRoot()
        return (isScaled ? root / Self.scale : root).finite
    }

    private mutating func scaleDown() {
        guard !isScaled else { return }
        self = Variance(mean: mean * Self.scale, squares: squares * Self.scale * Self.scale, isScaled: true)
    }
}
