import WeirPlatform

/// The counters of one token on one loop.
struct TokenCounters {
    /// Each token keeps its own few, so that a noisy one cannot evict the others'.
    private static let maxRecentRefusals = 10

    var counts = TokenTotals()
    var refusals: [RequestErrorCause: Int] = [:]
    var rejections = RejectionCounts()
    var requestTimes = LatencyHistogram()
    private(set) var recentRefusals: [RecentRefusal] = []

    mutating func countRequest(startedAt start: Instant, answeredAt end: Instant) {
        counts.requests += 1
        requestTimes.record(nanoseconds: end.nanoseconds - start.nanoseconds)
    }

    mutating func remember(_ refusal: RecentRefusal) {
        if recentRefusals.count == Self.maxRecentRefusals { recentRefusals.removeFirst() }
        recentRefusals.append(refusal)
    }
}
