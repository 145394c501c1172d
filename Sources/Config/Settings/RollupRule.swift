import WeirLineProtocol

/// One window of a `[[rollup]]`: which points to aggregate over windows of time, and what rows to write.
public struct RollupRule: Hashable, Sendable {
    /// An entry of `keep_names`: these fields are written under their own names, with this stat.
    public struct KeptName: Hashable, Sendable {
        public var fields: Glob
        public var stat: Stat

        public init(fields: Glob, stat: Stat) { (self.fields, self.stat) = (fields, stat) }
    }

    /// What becomes of two values with the same series, field and time.
    public enum Duplicates: String, CaseIterable, Sendable {
        case count, replace
    }

    public static var defaultMaxGap: Duration { .seconds(3600) }

    public var selector: PointSelector
    /// The length of a window. It is only nominal if `calendar` is set.
    public var window: Duration
    /// The window as it was written, for `{window}` in `name`.
    public var windowText: String
    /// Nil for windows of one length, which are aligned to the epoch.
    public var calendar: CalendarWindow?
    /// The `timezone` of a table none of whose windows follows a calendar. It is kept only for a warning.
    var unusedZoneName: String?
    /// The tags that make a group; nil means every tag but those in `without`.
    public var by: [String]?
    public var without: [String] = []
    public var fields: [Glob]
    public var stats: [Stat]
    /// The first that matches a field applies.
    public var keepNames: [KeptName] = []
    /// Upper bounds: finite, ascending and distinct.
    public var histogram: [Double]
    public var duplicates = Duplicates.count
    /// The longest that a sample counts as the predecessor of the next.
    public var maxGap = RollupRule.defaultMaxGap
    public var name: String
    /// The bucket that the rows go to. Nil means the bucket of the points.
    public var toBucket: RowBucket?
    public var keepRaw: Bool
    public var grace: Duration
    /// How often the changed rows of an open window are written.
    public var emitEvery: Duration?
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
        selector = PointSelector(buckets: [bucket], measurements: [measurement])
        self.window = window
        self.windowText = windowText ?? Units.text(window)
        self.by = by
        self.fields = fields
        self.stats = stats
        self.histogram = histogram
        self.name = name
        self.toBucket = toBucket.map { RowBucket($0) }
        self.keepRaw = keepRaw
        self.grace = grace
        self.reviseEvery = reviseEvery
        self.reviseFor = reviseFor
    }

    /// `name` with `{window}` filled in, split at each `{measurement}`.
    public var nameParts: [String] {
        name.split(atPlaceholders: ["{measurement}", "{window}"]).reduce(into: [""]) { parts, piece in
            if piece == "{measurement}" {
                parts.append("")
            } else {
                parts[parts.count - 1] += piece == "{window}" ? windowText : piece
            }
        }
    }

    public var rowBucket: RowBucket { toBucket ?? .source }

    /// Those of `stats` and of `keep_names`.
    public var allStats: [Stat] { stats + keepNames.map(\.stat) }

    /// Whether it has to keep each input series' samples.
    public var worksInSeriesOrder: Bool {
        duplicates == .replace || allStats.contains(where: \.needsPreviousSample)
    }
}

extension RollupRule {
    public enum Stat: Hashable, Sendable {
        case count, sum, min, max, mean, stddev, first, last
        case increase, rate, timeMean
        /// `p99.9` is 999,000. An integer, so that a rank can be computed exactly.
        case percentile(millionths: Int)

        static let plain: [Stat] = [
            .count, .sum, .min, .max, .mean, .stddev, .first, .last, .increase, .rate, .timeMean,
        ]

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

        public var needsPreviousSample: Bool { self == .increase || self == .rate || self == .timeMean }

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
            case .increase: return "increase"
            case .rate: return "rate"
            case .timeMean: return "time_mean"
            case .percentile(let millionths):
                var decimals = String(10_000 + millionths % 10_000).dropFirst()
                while decimals.last == "0" { decimals.removeLast() }
                return "p\(millionths / 10_000)" + (decimals.isEmpty ? "" : ".\(decimals)")
            }
        }
    }
}

extension [RollupRule.KeptName] {
    /// Nil if the field is left out. `field` has no escapes.
    public func stat(for field: Span<UInt8>) -> RollupRule.Stat? {
        for entry in self where entry.fields.matches(field) { return entry.stat }
        return nil
    }
}
