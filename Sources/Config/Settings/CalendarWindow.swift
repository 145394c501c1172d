/// Windows that start at midnight in a time zone, and so differ in length.
public struct CalendarWindow: Hashable, Sendable {
    public enum Unit: String, CaseIterable, Sendable {
        case day = "d"
        /// From Monday.
        case week = "w"
        case month = "mo"

        /// At its longest.
        var days: Int {
            switch self {
            case .day: 1
            case .week: 7
            case .month: 31
            }
        }
    }

    public let count: Int
    public let unit: Unit
    public var zone: Zone

    /// Reads a whole number of one unit, such as `3mo`, of up to ten years.
    public init?(_ text: String, in zone: Zone = .utc) {
        let digits = text.prefix { $0.isASCII && $0.isNumber }
        guard let unit = Unit(rawValue: String(text[digits.endIndex...].filter { $0 != " " })),
            let count = Int(digits), (1...(unit == .month ? 120 : 3650 / unit.days)).contains(count)
        else { return nil }
        (self.count, self.unit, self.zone) = (count, unit, zone)
    }

    /// The length of a window with no clock change, if every month had 31 days.
    public var nominalLength: Duration { .seconds(count * unit.days * 86_400) }

    public var text: String { "\(count)\(unit.rawValue)" }
}
