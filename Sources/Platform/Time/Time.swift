import Glibc

/// A reading of the monotonic clock, for timers. It says nothing about the date.
public struct Instant: Hashable, Comparable, Sendable {
    public var nanoseconds: Int64

    @inlinable public init(nanoseconds: Int64) { self.nanoseconds = nanoseconds }

    @inlinable public static func < (left: Instant, right: Instant) -> Bool {
        left.nanoseconds < right.nanoseconds
    }

    public static func + (start: Instant, span: Duration) -> Instant {
        Instant(nanoseconds: start.nanoseconds.saturatingAdd(span.nanosecondCount))
    }

    public static func - (end: Instant, start: Instant) -> Duration {
        .nanoseconds(end.nanoseconds.saturatingSubtract(start.nanoseconds))
    }
}

/// Both clocks, handed in so that tests can set them.
public protocol TimeSource: Sendable {
    var now: Instant { get }
    /// Nanoseconds since the Unix epoch. It can jump either way.
    var wallNanoseconds: Int64 { get }
}

public struct SystemTime: TimeSource {
    public init() {}

    public var now: Instant { Instant(nanoseconds: read(CLOCK_MONOTONIC)) }
    public var wallNanoseconds: Int64 { read(CLOCK_REALTIME) }

    private func read(_ clock: clockid_t) -> Int64 {
        var time = timespec()
        clock_gettime(clock, &time)
        return Int64(time.tv_sec) &* 1_000_000_000 &+ Int64(time.tv_nsec)
    }
}

extension timespec {
    init(nanoseconds: Int64) {
        self.init(tv_sec: Int(nanoseconds / 1_000_000_000), tv_nsec: Int(nanoseconds % 1_000_000_000))
    }
}

extension Duration {
    /// Whole nanoseconds, clamped to what 64 bits hold (292 years).
    public var nanosecondCount: Int64 {
        let (seconds, attoseconds) = components
        let (whole, overflow) = seconds.multipliedReportingOverflow(by: 1_000_000_000)
        if overflow { return seconds < 0 ? .min : .max }
        return whole.saturatingAdd(attoseconds / 1_000_000_000)
    }

    public var inSeconds: Double { Double(components.seconds) + Double(components.attoseconds) / 1e18 }
}

extension FixedWidthInteger {
    @inlinable public func saturatingAdd(_ other: Self) -> Self {
        let (sum, overflow) = addingReportingOverflow(other)
        return overflow ? (other < 0 ? .min : .max) : sum
    }

    @inlinable public func saturatingSubtract(_ other: Self) -> Self {
        let (difference, overflow) = subtractingReportingOverflow(other)
        return overflow ? (other < 0 ? .max : .min) : difference
    }
}

/// A wall-clock time in RFC 3339 form, to the millisecond: `2026-03-01T12:00:00.000Z`.
public func formatTimestamp(_ wallNanoseconds: Int64) -> String {
    let milliseconds = max(wallNanoseconds, 0) / 1_000_000
    var seconds = time_t(milliseconds / 1000)
    var parts = tm()
    gmtime_r(&seconds, &parts)
    func digits(_ value: some BinaryInteger, _ width: Int = 2) -> String {
        let text = String(value)
        return String(repeating: "0", count: max(width - text.utf8.count, 0)) + text
    }
    let date = "\(digits(parts.tm_year + 1900, 4))-\(digits(parts.tm_mon + 1))-\(digits(parts.tm_mday))"
    let time = "\(digits(parts.tm_hour)):\(digits(parts.tm_min)):\(digits(parts.tm_sec))"
    return "\(date)T\(time).\(digits(milliseconds % 1000, 3))Z"
}
