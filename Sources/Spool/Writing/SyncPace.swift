import WeirPlatform

/// Spaces syncs out under a flood of requests, when one more of them in each costs less than another sync.
///
/// The pause grows with the number that shared the last sync. So it is nothing to a few clients, and never
/// holds any number of them below 40,000 requests a second.
struct SyncPace {
    private static let intervalPerRequest = Duration.microseconds(25)
    private static let maxInterval = Duration.milliseconds(2)

    /// The next commit should not begin before this.
    private(set) var next = Instant(nanoseconds: .min)

    mutating func noteCommit(ofRequests requests: Int, begunAt start: Instant) {
        next = start + min(Self.intervalPerRequest * requests, Self.maxInterval)
    }
}
