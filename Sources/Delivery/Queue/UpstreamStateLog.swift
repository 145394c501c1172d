import WeirPlatform

/// Logs one line for each change of an upstream's state, and a reminder each minute while it goes on failing.
struct UpstreamStateLog {
    private static let interval = Duration.seconds(60)
    /// An upstream that fails every other request must not flood the log. Its last state is still written.
    private static let maxChangesPerInterval = 20

    private let logger: Logger
    private var logged = UpstreamStatus.State.ok
    private var lastLine = (at: Instant(nanoseconds: .min), retries: 0)
    /// Trouble also ends when its points are dropped, which says nothing about the upstream.
    private var hasSucceededSinceFailure = false
    private var changes = (count: 0, until: Instant(nanoseconds: .min))

    init(logger: Logger) { self.logger = logger }

    mutating func noteRequest(succeeded: Bool) { hasSucceededSinceFailure = succeeded }

    /// Returns when it must be called again, if it has had to hold a line back.
    mutating func update(_ status: UpstreamStatus, at now: Instant) -> Instant? {
        let (name, error) = (status.name, status.lastError ?? "")
        guard status.state != logged else {
            guard status.retries > lastLine.retries, now >= lastLine.at + Self.interval else { return nil }
            let failures = "\(status.retries - lastLine.retries)"
            logger.warnOfChange(
                "requests to an upstream are failing",
                ["upstream": name, "error": error, "failures": failures])
            lastLine = (now, status.retries)
            return nil
        }
        if now >= changes.until { changes = (0, now + Self.interval) }
        guard changes.count < Self.maxChangesPerInterval else { return changes.until }
        switch status.state {
        case .paused: logger.info("paused an upstream", ["upstream": name])
        case .ok where logged == .paused: logger.info("resumed an upstream", ["upstream": name])
        case .ok where hasSucceededSinceFailure:
            logger.info("an upstream is taking writes again", ["upstream": name])
        case .ok: logger.info("an upstream has nothing left to retry", ["upstream": name])
        case .retrying, .held:
            logger.warnOfChange(
                "an upstream is not taking writes",
                ["upstream": name, "state": status.state.rawValue, "error": error])
        }
        changes.count += 1
        (logged, lastLine) = (status.state, (now, status.retries))
        return nil
    }
}
