import WeirConfig
import WeirLineProtocol

/// What someone wants to know from a rule's rows.
public struct Question: Sendable {
    /// The rows' measurement.
    public var name: String
    /// The field of the raw points.
    public var field: String
    /// As the configuration spells it, such as `p99.9`; or `le_B`, `first_text` or `last_text`.
    public var stat: String
    /// `*` stands for every tag of the rule's groups.
    public var by: [String] = []
    /// Nil leaves the range, and by default the interval, to Grafana's macros.
    public var last: Duration?
    public var every: Step?
    /// The rows' bucket before any `bucket_map`, for where the configuration leaves a choice.
    public var bucket: Bucket?
    public var upstream: String?

    public init(name: String, field: String, stat: String) {
        self.name = name
        self.field = field
        self.stat = stat
    }
}

/// The length of each interval of an answer.
public enum Step: Equatable, Sendable {
    case length(Duration)
    case months(Int)

    init(windowOf rule: RollupRule) {
        if let calendar = rule.calendar, calendar.unit == .month {
            self = .months(calendar.count)
        } else {
            self = .length(rule.window)
        }
    }
}

/// Why no query would give a correct answer, and what to change.
public struct Refusal: Error, CustomStringConvertible {
    public let description: String

    init(_ description: String) { self.description = description }
}
