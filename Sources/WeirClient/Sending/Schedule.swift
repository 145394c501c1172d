import Foundation

/// Decides when to send. Times are seconds of uptime.
struct Schedule {
    static let maxBackoff: TimeInterval = 300
    /// A proxy's mistake must not silence the app for good.
    static let maxRetryAfter: TimeInterval = 3600

    enum Step: Equatable {
        case send
        case wait(until: TimeInterval)
        case idle
    }

    let flushPoints: Int
    let flushInterval: TimeInterval
    private var backoff: TimeInterval = 0
    private var backoffEnd = -TimeInterval.infinity
    private var retryAfterEnd = -TimeInterval.infinity

    init(flushPoints: Int, flushInterval: TimeInterval) {
        self.flushPoints = flushPoints
        self.flushInterval = flushInterval
    }

    /// A flush cuts the client's own backoff short, but not a wait that the gateway asked for.
    func next(
        now: TimeInterval, hasBatches: Bool, open: (points: Int, since: TimeInterval)?, isFlushing: Bool
    ) -> Step {
        let due: TimeInterval
        if hasBatches || (open?.points ?? 0) >= flushPoints {
            due = now
        } else if let open {
            due = open.since + flushInterval
        } else {
            return .idle
        }
        let start = isFlushing ? retryAfterEnd : max(due, backoffEnd, retryAfterEnd)
        return start <= now ? .send : .wait(until: start)
    }

    /// The gateway answered, or the network has changed.
    mutating func resetBackoff() {
        backoff = 0
        backoffEnd = -.infinity
    }

    /// `jitter`, from 0 to 1, keeps the phones that failed together from coming back together.
    mutating func failed(now: TimeInterval, retryAfter: TimeInterval?, jitter: Double) {
        backoff = min(max(2, backoff * 2), Self.maxBackoff)
        retryAfterEnd = now + min(retryAfter ?? 0, Self.maxRetryAfter)
        backoffEnd = retryAfterEnd + backoff * (1 + jitter) / 2
    }
}
