import WeirPlatform

/// What one token has sent since the process started.
public struct TokenTotals: Equatable, Sendable {
    /// Writes that were answered, with any status.
    public var requests = 0
    /// Points put on disk.
    public var accepted = 0
    /// Lines refused.
    public var rejected = 0
    /// Points that transforms dropped.
    public var filtered = 0
    /// Requests refused by a rate limit.
    public var throttled = 0
    /// NaN, infinities and stale markers from Prometheus and OpenTelemetry.
    public var skippedValues = 0

    public init() {}
}

/// A refused request, or the first refused line of one.
public struct RecentRefusal: Equatable, Sendable {
    public let wallNanoseconds: Int64
    /// Nil where the request showed no known secret.
    public let token: String?
    /// The label of a `RequestErrorCause` or of a `LineRejectionCause`.
    public let cause: String
    public let message: String
    /// The start of the refused line.
    public let line: String?
}

/// The state of the client port, and its totals since the process started.
public struct IngestStatus: Sendable {
    private static let maxRecentRefusals = 50

    /// By name, for each token of the configuration.
    public var tokens: [String: TokenTotals] = [:]
    /// Requests refused whole. A cause that has not occurred is missing.
    public var refusals: [RequestErrorCause: Int] = [:]
    /// Refused lines.
    public var rejections = RejectionCounts()
    /// From the end of a write's head to its answer.
    public var requestTimes = LatencyHistogram()
    /// The newest first.
    public var recentRefusals: [RecentRefusal] = []
    public var connections = 0
    /// Connections turned away by `max_connections`.
    public var refusedConnections = 0
    public var requestMemoryBytes = 0
    public var requestMemoryLimit = 0
    public var isDraining = false
    /// In seconds since 1970. Nil without TLS.
    public var certificateExpiry: Int64?
    /// By name, for each transform of the configuration.
    public var transforms: [String: TransformCounts] = [:]
    public var missingTags: [MissingTag] = []

    public init() {}

    mutating func add(_ counters: TokenCounters, ofToken name: String?) {
        if let name, var counts = tokens[name] {
            counts.requests += counters.counts.requests
            counts.accepted += counters.counts.accepted
            counts.rejected += counters.counts.rejected
            counts.filtered += counters.counts.filtered
            counts.throttled += counters.counts.throttled
            counts.skippedValues += counters.counts.skippedValues
            tokens[name] = counts
        }
        refusals.merge(counters.refusals, uniquingKeysWith: +)
        rejections.add(counters.rejections)
        requestTimes.merge(counters.requestTimes)
        recentRefusals += counters.recentRefusals
    }

    mutating func keepNewestRefusals() {
        recentRefusals.sort { $0.wallNanoseconds > $1.wallNanoseconds }
        recentRefusals = Array(recentRefusals.prefix(Self.maxRecentRefusals))
    }
}

extension RejectionCounts {
    mutating func add(_ other: RejectionCounts) {
        for cause in LineRejectionCause.allCases where other[cause] > 0 { self[cause] += other[cause] }
    }
}
