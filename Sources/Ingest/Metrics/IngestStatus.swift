import WeirPlatform
import WeirSpool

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
    /// Requests refused whole, for a rate limit or any other cause.
    public var refused = 0
    /// Lines that lost a field named `time`.
    public var timeFieldsRemoved = 0
    /// Lines from edges that were skipped, because this hub had had them.
    public var repeated = 0
    /// Lines from edges that were taken as new, although this hub may have had them.
    public var uncertain = 0

    public init() {}

    mutating func add(_ other: TokenTotals) {
        requests += other.requests
        accepted += other.accepted
        rejected += other.rejected
        throttled += other.throttled
        refused += other.refused
        filtered += other.filtered
        skippedValues += other.skippedValues
        timeFieldsRemoved += other.timeFieldsRemoved
        repeated += other.repeated
        uncertain += other.uncertain
    }
}

/// The state of the client port, and its totals since the process started.
public struct IngestStatus: Sendable {
    private static let maxRecentRefusals = 20

    /// By name, for each token of the configuration.
    public var tokens: [String: TokenTotals] = [:]
    /// Requests refused whole. A cause that has not occurred is missing.
    public var refusals: [RequestErrorCause: Int] = [:]
    /// By the identifier of each of `body_keys`.
    public var openedBodies: [String: Int] = [:]
    /// Refused lines.
    public var rejections = RejectionCounts()
    /// From the end of a write's head to its answer.
    public var requestTimes = LatencyHistogram()
    /// The newest first.
    public var recentRefusals: [RecentRefusal] = []
    /// The tokens of which every recent write was refused, with the latest cause.
    public var failingTokens: [String: RefusalCause] = [:]
    /// The tokens whose latest write was refused for a share that they have used up.
    public var tokensOverShare: [String: SpoolRefusal] = [:]
    /// The tokens whose `uncertain` has risen in the last minute.
    public var tokensWithUncertainLines: [String] = []
    /// Writes are getting 401, and no token's are being stored.
    public var isEveryWriteUnauthorized = false
    public var connections = 0
    /// Connections turned away by `max_connections`.
    public var refusedConnections = 0
    public var requestMemoryBytes = 0
    public var requestMemoryLimit = 0
    public var isDraining = false
    /// Buckets that are written under several names, whose rollup rows then overwrite each other.
    public var bucketsWithCollidingRows = 0
    /// In seconds since 1970. Nil without TLS.
    public var certificateExpiry: Int64?
    /// By name, for each transform of the configuration.
    public var transforms: [String: TransformCounts] = [:]
    public var missingTags: [MissingTag] = []
    /// By name, for each token that has a `max_series`.
    public var series: [String: SeriesUsage] = [:]

    public init() {}

    /// `accounts` may include tokens that have left the configuration, which count only in the totals.
    init(
        configured: [String], accounts: [String: TokenCounters], unauthenticated: TokenCounters, now: Instant
    ) {
        for name in configured {
            tokens[name] = accounts[name]?.counts ?? TokenTotals()
            if let time = accounts[name]?.lastUncertain, now - time < .seconds(60) {
                tokensWithUncertainLines.append(name)
            }
            guard let counters = accounts[name], let failure = counters.lastFailure else { continue }
            if failure.isOutage(at: now, lastSuccess: counters.lastSuccess) {
                failingTokens[name] = failure.cause
            }
            if failure.isLatest(at: now, lastSuccess: counters.lastSuccess) {
                tokensOverShare[name] = failure.cause.exceededShare
            }
        }
        let all = accounts.values + [unauthenticated]
        for counters in all {
            refusals.merge(counters.refusals, uniquingKeysWith: +)
            rejections.add(counters.rejections)
            requestTimes.merge(counters.requestTimes)
        }
        recentRefusals = all.map { Array($0.recentRefusals.values) }.newest(upTo: Self.maxRecentRefusals)
        let lastSuccess = all.compactMap(\.lastSuccess).max()
        isEveryWriteUnauthorized =
            unauthenticated.lastFailure?.isOutage(at: now, lastSuccess: lastSuccess) ?? false
    }
}

extension RejectionCounts {
    mutating func add(_ other: RejectionCounts) {
        for cause in LineRejectionCause.allCases where other[cause] > 0 { self[cause] += other[cause] }
    }
}
