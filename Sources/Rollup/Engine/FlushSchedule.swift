import WeirPlatform

/// Decides when a round is worth its cost. The points log is the state's write-ahead log, so nothing
/// is at risk while one waits.
struct FlushSchedule {
    /// What waits for a round.
    struct Work {
        /// The earliest time, by the wall clock, at which a row may be due or a window's time up.
        var deadline: Int64?
        var hasUncommittedPoints: Bool
        var spoolWantsSpace: Bool
    }

    /// A sleep is by the monotonic clock, so it must end now and then to see if the wall clock jumped.
    private static var maxSleep: Duration { .seconds(10) }

    private let commitInterval: Duration
    private var uncommittedSince: Instant?
    private var restUntil = Instant(nanoseconds: .min)

    init(commitInterval: Duration) { self.commitInterval = commitInterval }

    /// Rows fall due at any moment, and each round rewrites whole chunks. Resting between rounds
    /// gathers them, and keeps the rounds' share of the time small.
    mutating func roundEnded(at now: Instant, took: Duration) {
        uncommittedSince = nil
        restUntil = now + min(max(took * 10, .milliseconds(200)), .seconds(3))
    }

    /// When the next round should start, if any. `horizon` is the wall time that the points have reached.
    mutating func nextRound(for work: Work, now: Instant, horizon: Int64) -> Instant? {
        var times: [Instant] = []
        if work.hasUncommittedPoints {
            let since = uncommittedSince ?? now
            uncommittedSince = since
            times.append(work.spoolWantsSpace ? now : since + commitInterval)
        }
        if let deadline = work.deadline {
            times.append(now + .nanoseconds(max(deadline.saturatingSubtract(horizon), 0)))
        }
        return times.min().map { max($0, restUntil) }
    }

    static func wakeTime(for round: Instant?, now: Instant) -> Instant? {
        round.map { min($0, now + maxSleep) }
    }
}

/// Spaces out the attempts at something that keeps failing.
struct Retry {
    private(set) var notBefore: Instant?
    private(set) var lastError: String?
    private var delay = Duration.zero

    func isWaiting(at now: Instant) -> Bool { notBefore.map { now < $0 } ?? false }

    mutating func failed(_ error: String, at now: Instant) {
        delay = min(max(delay * 2, .milliseconds(100)), .seconds(5))
        notBefore = now + delay
        lastError = error
    }
}
