import WeirPlatform

/// Decides when to start a flush cycle. The points log is the write-ahead log of the state, so delaying a
/// cycle risks no data.
struct FlushSchedule {
    /// What waits for a cycle.
    struct Work {
        /// The earliest time, by the wall clock, at which a row may be due or a window may expire.
        var deadline: Int64?
        var hasUncommittedPoints: Bool
        var spoolWantsSpace: Bool
    }

    /// Sleeps use the monotonic clock, so they are capped in order to notice a jump of the wall clock.
    private static var maxSleep: Duration { .seconds(10) }

    private let commitInterval: Duration
    private var uncommittedSince: Instant?
    private var pausedUntil = Instant(nanoseconds: .min)

    init(commitInterval: Duration) { self.commitInterval = commitInterval }

    /// Rows become due at any moment, and each cycle rewrites whole chunks. A pause between cycles lets
    /// rows accumulate, and limits the share of time that is spent flushing. Scattered late points get a
    /// longer one, since the commit itself is most of what they write.
    mutating func cycleEnded(at now: Instant, took: Duration, wasScattered: Bool) {
        uncommittedSince = nil
        pausedUntil = now + min(max(took * 10, .milliseconds(wasScattered ? 2000 : 200)), .seconds(3))
    }

    /// When the next cycle should start, if any. `horizon` is the wall time that the points have reached.
    mutating func nextCycle(for work: Work, now: Instant, horizon: Int64) -> Instant? {
        var times: [Instant] = []
        if work.hasUncommittedPoints {
            let since = uncommittedSince ?? now
            uncommittedSince = since
            times.append(work.spoolWantsSpace ? now : since + commitInterval)
        }
        if let deadline = work.deadline {
            times.append(now + .nanoseconds(max(deadline.saturatingSubtract(horizon), 0)))
        }
        return times.min().map { max($0, pausedUntil) }
    }

    static func wakeTime(for cycle: Instant?, now: Instant) -> Instant? {
        cycle.map { min($0, now + maxSleep) }
    }
}

/// An operation's last error, and the `Backoff` that delays its next attempt.
struct FailureState {
    private(set) var lastError: String?
    private var backoff = Backoff()

    var notBefore: Instant? { lastError == nil ? nil : backoff.until }

    func isWaiting(at now: Instant) -> Bool { now < backoff.until }

    mutating func failed(_ error: String, at now: Instant, using random: inout SeededRandom) {
        backoff.fail(at: now, maxWait: .seconds(5), using: &random)
        lastError = error
    }
}
