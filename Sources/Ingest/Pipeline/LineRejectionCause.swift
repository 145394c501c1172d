/// Why a line was refused.
public enum LineRejectionCause: Int, CaseIterable, Sendable {
    case syntax
    /// The body is compressed, or is not UTF-8 at all.
    case encoding
    case tooLong, reservedName
    case timestampRange, tooOld, tooNew
    case measurement, schema, maxSeries, noDestination

    /// For metrics and the status page.
    public var label: String {
        switch self {
        case .syntax: "syntax"
        case .encoding: "encoding"
        case .tooLong: "too_long"
        case .reservedName: "reserved_name"
        case .timestampRange: "timestamp_range"
        case .tooOld: "too_old"
        case .tooNew: "too_new"
        case .measurement: "measurement"
        case .schema: "schema"
        case .maxSeries: "max_series"
        case .noDestination: "no_destination"
        }
    }
}

/// Refused lines, by cause.
public struct RejectionCounts: Equatable, Sendable {
    /// Empty until a line is refused, so that a good request allocates nothing here.
    private var counts: [Int] = []

    public init() {}

    public subscript(cause: LineRejectionCause) -> Int {
        get { counts.isEmpty ? 0 : counts[cause.rawValue] }
        set {
            if counts.isEmpty { counts = Array(repeating: 0, count: LineRejectionCause.allCases.count) }
            counts[cause.rawValue] = newValue
        }
    }
}

public struct RejectedLine: Equatable, Sendable {
    /// From 1. Blank lines and comments count.
    public let line: Int
    public let cause: LineRejectionCause
    public let message: String
    /// The start of the line as the client sent it.
    public let excerpt: String
}
