import WeirConfig

/// A percentile that InfluxDB interpolates from a histogram's summed counts.
///
/// With bounds b, cumulative counts c and the percentile's rank r, the bucket i is filled to the fraction
/// x = (r − cᵢ₋₁) / (cᵢ − cᵢ₋₁), and the percentile is the sum of each bucket's width times x, clamped to 0...1.
/// InfluxQL has no conditions, so the clamp is written (|x| − |x − 1| + 1) / 2.
struct HistogramPercentile {
    let field: String
    /// Ascending, and not empty.
    let bounds: [Double]
    let millionths: Int

    func query(in scope: Scope, as alias: String) -> String {
        let counts = bounds.map { quotedIdentifier(field + rowFieldSuffix(histogramStatName($0))) }
        let total = quotedIdentifier(field + rowFieldSuffix(RollupRule.Stat.count.name))
        let percent = (Double(millionths) / 10_000).plainDecimal
        // InfluxDB would truncate a subquery's column whose operands are all integers.
        let sums =
            ["sum(\(total)) * \(percent) / 100.0 AS r"] + counts.enumerated().map { "sum(\($1)) AS c\($0)" }
        // Rows from before the rule had these bounds would add to the total, but to no bucket.
        let hasBounds = counts.last.map { "\($0) >= 0" }
        return scope.compute(
            "\(interpolation) AS \(alias)",
            from: scope.aggregate(sums.joined(separator: ", "), where: hasBounds))
    }

    private var interpolation: String {
        let start = min(bounds.first ?? 0, 0)
        let terms = zip([start] + bounds, bounds).enumerated().map { index, bucket in
            let x =
                index == 0
                ? "r / (c0 + \(guardTerm))"
                : "(r - c\(index - 1)) / (c\(index) - c\(index - 1) + \(guardTerm))"
            let width = min((bucket.1 - bucket.0).rounded(significantDigits: 12), .greatestFiniteMagnitude)
            return "\(number(width)) * (abs(\(x)) - abs(\(x) - 1) + 1) / 2"
        }
        return ((start < 0 ? [number(start)] : []) + terms).joined(separator: " + ")
    }

    /// Keeps an empty bucket from dividing by zero. A rank is a multiple of it, so an empty bucket below the
    /// rank still counts in full.
    private var guardTerm: String {
        let step = [10_000, 1000, 100, 10].first { millionths.isMultiple(of: $0) } ?? 1
        return (Double(step) / 1_000_000).plainDecimal
    }

    /// InfluxQL has no exponents, and reads digits without a point as a 64-bit integer.
    private func number(_ value: Double) -> String { value.plainDecimal + (abs(value) < 1e18 ? "" : ".0") }
}
