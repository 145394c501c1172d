import WeirLineProtocol

/// A `[[rollup]]`: which points to aggregate over windows of time, and what rows to write.
public struct RollupRule: Hashable, Sendable {
    public var bucket: Glob
    public var measurement: Glob
    public var window: Duration
    /// The window as it was written, for `{window}` in `name`.
    public var windowText: String
    /// The tags that make a group; nil means every tag.
    public var by: [String]?
    public var fields: [Glob]
    public var stats: [Stat]
    /// Upper bounds: finite, ascending and distinct.
    public var histogram: [Double]
    public var name: String
    /// The bucket that the rows go to. Nil means the bucket of the points.
    public var toBucket: Bucket?
    public var keepRaw: Bool
    public var grace: Duration
    public var reviseEvery: Duration
    public var reviseFor: Duration

    public init(
        bucket: Glob = "*",
        measurement: Glob,
        window: Duration,
        windowText: String? = nil,
        by: [String]? = nil,
        fields: [Glob] = ["*"],
        stats: [Stat] = [.count, .sum, .min, .max, .mean],
        histogram: [Double] = [],
        name: String = "{measurement}_{window}",
        toBucket: Bucket? = nil,
        keepRaw: Bool = true,
        grace: Duration = .seconds(5),
        reviseEvery: Duration = .seconds(60),
        reviseFor: Duration = .seconds(86_400)
    ) {
        self.bucket = bucket
        self.measurement = measurement
        self.window = window
        self.windowText = windowText ?? Units.text(window)
        self.by = by
        self.fields = fields
        self.stats = stats
        self.histogram = histogram
        self.name = name
        self.toBucket = toBucket
        self.keepRaw = keepRaw
        self.grace = grace
        self.reviseEvery = reviseEvery
        self.reviseFor = reviseFor
    }

    /// `name` with `{window}` filled in, split at each `{measurement}`.
    public var nameParts: [String] {
        var parts: [String] = []
        var part: [UInt8] = []
        var rest = Array(name.utf8)[...]
        while let byte = rest.first {
            if rest.starts(with: "{measurement}".utf8) {
                parts.append(String(decoding: part, as: UTF8.self))
                part = []
                rest.removeFirst("{measurement}".utf8.count)
            } else if rest.starts(with: "{window}".utf8) {
                part += windowText.utf8
                rest.removeFirst("{window}".utf8.count)
            } else {
                part.append(byte)
                rest.removeFirst()
            }
        }
        return parts + [String(decoding: part, as: UTF8.self)]
    }
}

extension RollupRule {
    public enum Stat: Hashable, Sendable {
        case count, sum, min, max, mean, stddev, first, last
        /// `p99.9` is 999,000. An integer, so that a rank can be computed exactly.
        case percentile(millionths: Int)

        static let plain: [Stat] = [.count, .sum, .min, .max, .mean, .stddev, .first, .last]

        public init?(name: String) {
            if let stat = Self.plain.first(where: { $0.name == name }) {
                self = stat
                return
            }
            let number = name.dropFirst()
            guard name.first == "p", number.first?.isNumber == true,
                number.drop(while: { $0 != "." }).count <= 5,
                let millionths = Units.scaled(number, by: 10_000), (1...1_000_000).contains(millionths)
            else { return nil }
            self = .percentile(millionths: millionths)
        }

        /// As the configuration spells it: `mean`, `p99.9`.
        public var name: String {
            switch self {
            case .count: return "count"
            case .sum: return "sum"
            case .min: return "min"
            case .max: return "max"
            case .mean: return "mean"
            case .stddev: return "stddev"
            case .first: return "first"
            case .last: return "last"
            case .percentile(let millionths):
                var decimals = String(10_000 + millionths % 10_000).dropFirst()
                while decimals.last == "0" { decimals.removeLast() }
                return "p\(millionths / 10_000)" + (decimals.isEmpty ? "" : ".\(decimals)")
            }
        }
    }
}
