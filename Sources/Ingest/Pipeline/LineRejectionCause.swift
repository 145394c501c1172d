/// The kinds of `LineRejection` that metrics tell apart. A hub stores their raw values, so a new one goes last.
public enum LineRejectionCause: Int, CaseIterable, Sendable {
    case syntax
    /// The body is compressed, or is not UTF-8 at all.
    case encoding
    case tooLong, reservedName
    case timestampRange, tooOld, tooNew
    case measurement, schema, maxSeries, noDestination
    /// A transform would route the line to a bucket that it may not go to.
    case bucket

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
        case .bucket: "bucket"
        }
    }
}

/// Rejected lines, by cause.
public struct RejectionCounts: Equatable, Sendable {
    /// Empty until a line is rejected, so that a good request allocates nothing here.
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

/// A rejected line, as it is reported to the client.
struct RejectedLine: Equatable {
    /// The line's number, from 1. Blank lines and comments count.
    let line: Int
    let cause: LineRejectionCause
    let message: String
    /// The start of the line as the client sent it.
    let excerpt: String
}
