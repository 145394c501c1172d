import WeirPlatform

/// The counters of one token on one loop, or their sum over all loops.
struct TokenCounters {
    /// A write that was refused whole, or of which no line was stored.
    struct Failure {
        let at: Instant
        let cause: RefusalCause
    }

    var counts = TokenTotals()
    var refusals: [RequestErrorCause: Int] = [:]
    var rejections = RejectionCounts()
    var requestTimes = LatencyHistogram()
    var lastSuccess: Instant?
    var lastFailure: Failure?
    var lastUncertain: Instant?
    /// The causes are a fixed list, which bounds this.
    private(set) var recentRefusals: [RefusalCause: RecentRefusal] = [:]

    mutating func countRequest(startedAt start: Instant, answeredAt end: Instant) {
        counts.requests += 1
        requestTimes.record(nanoseconds: end.nanoseconds - start.nanoseconds)
    }

    mutating func remember(_ refusal: RecentRefusal) {
        recentRefusals[refusal.cause] = recentRefusals[refusal.cause]?.merged(with: refusal) ?? refusal
    }

    mutating func add(_ other: TokenCounters) {
        counts.add(other.counts)
        refusals.merge(other.refusals, uniquingKeysWith: +)
        rejections.add(other.rejections)
        requestTimes.merge(other.requestTimes)
        lastSuccess = [lastSuccess, other.lastSuccess].compactMap { $0 }.max()
        lastUncertain = [lastUncertain, other.lastUncertain].compactMap { $0 }.max()
        lastFailure = [lastFailure, other.lastFailure].compactMap { $0 }.max { $0.at < $1.at }
        for refusal in other.recentRefusals.values { remember(refusal) }
    }
}

extension TokenCounters.Failure {
    private static let lifetime = Duration.seconds(60)
    /// Longer than the usual pause between a client's writes, so that a stray failure among them is no outage.
    private static let quietPeriod = Duration.seconds(30)

    /// Whether it is recent, and no write has succeeded since.
    func isLatest(at now: Instant, lastSuccess: Instant?) -> Bool {
        now - at < Self.lifetime && lastSuccess.map { at >= $0 } ?? true
    }

    /// Whether it is recent, and no write has succeeded since shortly before it.
    func isOutage(at now: Instant, lastSuccess: Instant?) -> Bool {
        now - at < Self.lifetime && lastSuccess.map { at - $0 >= Self.quietPeriod } ?? true
    }
}
