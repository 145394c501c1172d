/// An upstream's `retention`: how long the buckets that weir creates keep their points.
public struct Retention: Equatable, Sendable {
    private struct Rule: Equatable {
        let buckets: Glob
        /// Nil is for ever.
        let period: Duration?

        var precedence: (Int, Int, String) {
            (buckets.literal == nil ? 0 : 1, buckets.pattern.count, buckets.pattern)
        }
    }

    private let rules: [Rule]

    public init(_ periods: [String: Duration?] = [:]) {
        rules = periods.map { Rule(buckets: Glob($0), period: $1) }.sorted { $0.precedence > $1.precedence }
    }

    /// By the upstream's name for the bucket. An exact name wins, then the longest pattern. Nil is for ever.
    public subscript(bucket: String) -> Duration? { rules.first { $0.buckets.matches(bucket) }?.period }
}

extension ValueParser<Retention> {
    /// InfluxDB keeps points for at least an hour, and version 3 takes no smaller unit.
    static var retention: ValueParser {
        let expected = #""forever", or whole hours from 1h to 36500d, such as "90d""#
        let period = ValueParser<Duration?>.scalar(expected) { text in
            if text == "forever" { return .some(nil) }
            guard let period = Units.duration(text), case let hours = period.components.seconds / 3600,
                (1...36_500 * 24).contains(hours), period == .seconds(hours * 3600)
            else { return nil }
            return period
        }
        return period.dictionary(keys: .name, example: #"{ "telegraf/5m" = "90d" }"#).map(Retention.init)
    }
}
