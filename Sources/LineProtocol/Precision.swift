/// The unit of a request's timestamps.
public enum Precision: CaseIterable, Sendable {
    case nanoseconds, microseconds, milliseconds, seconds, minutes, hours
    /// InfluxDB 3's default: the size of each timestamp decides.
    case auto

    /// Reads the spellings of every InfluxDB version.
    public init?(_ spelling: String) {
        switch spelling {
        case "ns", "n", "nanosecond", "nanoseconds": self = .nanoseconds
        case "ms", "millisecond", "milliseconds": self = .milliseconds
        case "s", "second", "seconds": self = .seconds
        case "us", "u", "\u{B5}", "\u{B5}s", "\u{3BC}s", "microsecond", "microseconds": self = .microseconds
        case "m", "minute", "minutes": self = .minutes
        case "h", "hour", "hours": self = .hours
        case "auto": self = .auto
        default: return nil
        }
    }

    /// The usual spelling.
    public var name: String {
        switch self {
        case .nanoseconds: "ns"
        case .microseconds: "us"
        case .milliseconds: "ms"
        case .seconds: "s"
        case .minutes: "m"
        case .hours: "h"
        case .auto: "auto"
        }
    }

    /// `timestamp` in nanoseconds, or nil if InfluxDB cannot store that time.
    @inlinable public func nanoseconds(of timestamp: Int64) -> Int64? {
        let (product, overflow) = timestamp.multipliedReportingOverflow(by: nanosecondsPerUnit(of: timestamp))
        return overflow || !LineLimits.timestamps.contains(product) ? nil : product
    }

    @inlinable func nanosecondsPerUnit(of timestamp: Int64) -> Int64 {
        switch self {
        case .nanoseconds: 1
        case .microseconds: 1_000
        case .milliseconds: 1_000_000
        case .seconds: 1_000_000_000
        case .minutes: 60_000_000_000
        case .hours: 3_600_000_000_000
        case .auto:
            switch timestamp.magnitude {
            case ..<5_000_000_000: 1_000_000_000
            case ..<5_000_000_000_000: 1_000_000
            case ..<5_000_000_000_000_000: 1_000
            default: 1
            }
        }
    }

    /// The precision under which `timestamp` is nearly the present: from twenty years before `now`, in
    /// nanoseconds, to a year after.
    public static func fitting(_ timestamp: Int64, now: Int64) -> Precision? {
        let year = 365.25 * 86_400 * 1e9
        return allCases.first { precision in
            precision.nanoseconds(of: timestamp).map {
                (-20 * year...year).contains(Double($0) - Double(now))
            }
                ?? false
        }
    }

    /// What to do about a timestamp that gives an unlikely time in this precision.
    public func advice(for timestamp: Int64, now: Int64) -> String {
        guard let fitting = Self.fitting(timestamp, now: now),
            fitting.nanoseconds(of: timestamp) != nanoseconds(of: timestamp)
        else { return "check the sender's clock and the precision" }
        return "precision=\(fitting.name) would fit"
    }
}
