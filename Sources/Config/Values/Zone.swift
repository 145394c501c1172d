import CWeirZones

/// A time zone, as a table of its offsets from UTC. Times are in seconds.
///
/// The table is stored with a rule, so stored windows keep their bounds when the system's tzdata changes.
public struct Zone: Hashable, Sendable {
    /// A stretch of time in which the clocks do not change. It ends where the next one starts.
    public struct Period: Hashable, Sendable {
        public let start: Int64
        public let offset: Int64

        public init(start: Int64, offset: Int64) { (self.start, self.offset) = (start, offset) }
    }

    public static let utc = Zone(name: "UTC", checked: [Period(start: 0, offset: 0)])

    /// The years 1800 to 2100. The offsets at its ends also apply beyond them.
    private static var span: ClosedRange<Int64> { -5_364_662_400...4_133_980_800 }
    private static var day: Int64 { 86_400 }

    public let name: String
    /// Ascending. The first also covers all earlier time.
    public let periods: [Period]

    private init(name: String, checked periods: [Period]) { (self.name, self.periods) = (name, periods) }

    /// Nil unless the periods ascend, and each offset is less than a day.
    public init?(name: String, periods: [Period]) {
        guard !periods.isEmpty, zip(periods, periods.dropFirst()).allSatisfy({ $0.start < $1.start }),
            periods.allSatisfy({ Self.span.contains($0.start) && $0.offset.magnitude < Self.day })
        else { return nil }
        self.init(name: name, checked: periods)
    }

    /// Reads a zone such as `Europe/Berlin` from the system's tzdata.
    public init?(named name: String) {
        // cctz would also take the path of any file.
        guard name.utf8.first?.isLetterOrDigit == true,
            name.utf8.allSatisfy({ $0.isLetterOrDigit || "/_+-".utf8.contains($0) }),
            let zone = weir_zone_open(name)
        else { return nil }
        defer { weir_zone_close(zone) }
        self.init(name: name, periods: Self.periods { Int64(weir_zone_offset(zone, $0)) })
    }

    /// cctz does not promise to list every change, so each day is probed, and then bisected.
    private static func periods(of offsetAt: (Int64) -> Int64) -> [Period] {
        var current = Period(start: span.lowerBound, offset: offsetAt(span.lowerBound))
        var (periods, low) = ([current], current.start)
        while low + day <= span.upperBound {
            var high = low + day
            if offsetAt(high) != current.offset {
                while high - low > 1 {
                    let middle = low + (high - low) / 2
                    if offsetAt(middle) == current.offset { low = middle } else { high = middle }
                }
                current = Period(start: high, offset: offsetAt(high))
                periods.append(current)
            }
            low = high
        }
        return periods
    }

    /// What the zone's clocks show at a Unix time, counted like a Unix time.
    public func localTime(at time: Int64) -> Int64 { time + periods[period(at: time)].offset }

    /// The first Unix time at which the clocks show `local` or later. They may skip it, or show it twice.
    public func firstTime(reaching local: Int64) -> Int64 {
        var index = period(at: local - Self.day)
        var time = local - periods[index].offset
        while index + 1 < periods.count, time >= periods[index + 1].start {
            index += 1
            time = max(periods[index].start, local - periods[index].offset)
        }
        return time
    }

    private func period(at time: Int64) -> Int {
        var (low, high) = (0, periods.count)
        while high - low > 1 {
            let middle = (low + high) / 2
            if periods[middle].start <= time { low = middle } else { high = middle }
        }
        return low
    }
}
