import Glibc
import WeirConfig
import WeirLineProtocol
import WeirPlatform

/// How a rule divides time into windows. Times are in nanoseconds.
///
/// Windows have consecutive numbers, counted from the epoch, and those before it are negative.
enum WindowGrid {
    case fixed(length: Int64)
    case calendar(CalendarWindow)

    private static var second: Int64 { 1_000_000_000 }
    fileprivate static var secondsPerDay: Int64 { 86_400 }

    init(_ rule: RollupRule) {
        self = rule.calendar.map(Self.calendar) ?? .fixed(length: max(rule.window.nanosecondCount, 1))
    }

    func number(of time: Int64) -> Int64 {
        switch self {
        case .fixed(let length): time.flooredQuotient(by: length)
        case .calendar(let calendar): calendar.number(ofSecond: time.flooredQuotient(by: Self.second))
        }
    }

    /// The outermost windows are clamped to the times that InfluxDB can store. A day that a zone skipped is empty.
    func range(of number: Int64) -> Range<Int64> {
        let end = start(of: Int128(number) + 1)
        return min(max(start(of: Int128(number)), LineLimits.timestamps.lowerBound), end)..<end
    }

    /// Whether a number means the same window in both. An update of tzdata may still have moved its bounds.
    func hasSameWindows(as other: WindowGrid) -> Bool {
        switch (self, other) {
        case (.fixed(let mine), .fixed(let theirs)): mine == theirs
        case (.calendar(let mine), .calendar(let theirs)):
            mine.text == theirs.text && mine.zone.name == theirs.zone.name
        case (.fixed, .calendar), (.calendar, .fixed): false
        }
    }

    private func start(of number: Int128) -> Int64 {
        switch self {
        case .fixed(let length): return Int64(clamping: number * Int128(length))
        case .calendar(let calendar):
            // No timestamp is this many days from the epoch.
            let seconds = calendar.startSecond(of: Int64(min(max(number, -200_000), 200_000)))
            return Int64(clamping: Int128(seconds) * Int128(Self.second))
        }
    }
}

/// A grid as a plain value, for the memtable's loop over lines.
struct WindowFinder: BitwiseCopyable {
    /// Zero for a calendar.
    let fixedLength: Int64
    /// The calendar window that was found last.
    private var last: (number: Int64, start: Int64, end: Int64) = (0, 0, 0)

    init(_ grid: WindowGrid) { fixedLength = if case .fixed(let length) = grid { length } else { 0 } }

    mutating func number(of time: Int64, in grid: @autoclosure () -> WindowGrid) -> Int64 {
        if time < last.start || time >= last.end {
            let grid = grid()
            let number = grid.number(of: time)
            let range = grid.range(of: number)
            last = (number, range.lowerBound, range.upperBound)
        }
        return last.number
    }
}

extension CalendarWindow {
    /// The epoch was on a Thursday.
    private static var daysFromMondayToEpoch: Int64 { 3 }

    fileprivate func number(ofSecond time: Int64) -> Int64 {
        let local = zone.localTime(at: time)
        let day = local.flooredQuotient(by: WindowGrid.secondsPerDay)
        let units =
            switch unit {
            case .day: day
            case .week: (day + Self.daysFromMondayToEpoch).flooredQuotient(by: 7)
            case .month: Self.month(at: local)
            }
        let number = units.flooredQuotient(by: Int64(count))
        // Clocks that go back over midnight show the old date again, after the new window has begun.
        return time < startSecond(of: number + 1) ? number : number + 1
    }

    fileprivate func startSecond(of number: Int64) -> Int64 {
        let units = number * Int64(count)
        let midnight =
            switch unit {
            case .day: units * WindowGrid.secondsPerDay
            case .week: (units * 7 - Self.daysFromMondayToEpoch) * WindowGrid.secondsPerDay
            case .month: Self.start(ofMonth: units)
            }
        return zone.firstTime(reaching: midnight)
    }

    /// Counted from January 1970.
    private static func month(at seconds: Int64) -> Int64 {
        var (time, parts) = (time_t(seconds), tm())
        gmtime_r(&time, &parts)
        return Int64(parts.tm_year - 70) * 12 + Int64(parts.tm_mon)
    }

    private static func start(ofMonth month: Int64) -> Int64 {
        var parts = tm()
        (parts.tm_year, parts.tm_mon, parts.tm_mday) = (70, Int32(month), 1)
        return Int64(timegm(&parts))
    }
}

extension Int64 {
    /// Rounds down, also below zero. `divisor` is positive.
    @inline(always) public func flooredQuotient(by divisor: Int64) -> Int64 {
        let (quotient, rest) = quotientAndRemainder(dividingBy: divisor)
        return rest < 0 ? quotient &- 1 : quotient
    }
}
