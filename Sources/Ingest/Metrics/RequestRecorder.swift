import WeirPlatform

/// What one loop has seen of one token.
struct Tally {
    /// Each token keeps its own few, so that a noisy one cannot push the others' out of sight.
    private static let refusalsKept = 10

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
        if recentRefusals.count == Self.refusalsKept { recentRefusals.removeFirst() }
        recentRefusals.append(refusal)
    }
}

/// Tells the counters, the taps and the log what became of one token's requests on one loop.
final class Recorder {
    /// A flood of refusals must not become a flood of log lines, nor of visits to the log's lock.
    private static let logInterval = Duration.seconds(10)

    let account: TokenAccount
    private let tally: Locked<Tally>
    private let time: any TimeSource
    private let logger: Logger
    private var nextLog = Instant(nanoseconds: .min)

    init(for account: TokenAccount, loopIndex: Int, intake: Intake) {
        (self.account, tally) = (account, account.tallies[loopIndex])
        (time, logger) = (intake.time, intake.logger)
    }

    /// A write whose lines were read. `isStored` tells whether its good ones are on disk.
    func record(_ results: LineResults, isStored: Bool, from client: IPAddress, startedAt start: Instant) {
        let now = time.now
        tally.withLock { tally in
            tally.countRequest(startedAt: start, answeredAt: now)
            if isStored { tally.counts.accepted += results.accepted }
            guard results.rejected > 0 else { return }
            tally.counts.rejected += results.rejected
            tally.rejections.add(results.rejections)
        }
        if let error = results.errors.first {
            let message = "line \(error.line): \(error.message)"
            report("lines refused", cause: error.cause.label, message, line: error.excerpt, from: client)
        }
        account.taps.offer { room in
            let wall = time.wallNanoseconds
            let refused = results.errors.prefix(room).map {
                Tap.Sample(wallNanoseconds: wall, line: $0.excerpt, refusal: $0.message)
            }
            let stored = results.finishedLines(limit: isStored ? room - refused.count : 0)
            return stored.map { Tap.Sample(wallNanoseconds: wall, line: $0, refusal: nil) } + refused
        }
    }

    /// A dry run, or a repeat: its lines count as neither accepted nor rejected.
    func recordUncounted(startedAt start: Instant) {
        let now = time.now
        tally.withLock { $0.countRequest(startedAt: start, answeredAt: now) }
    }

    /// `start` is nil for what never became a write.
    func record(_ refusal: RequestRefusal, from client: IPAddress, startedAt start: Instant?) {
        let now = time.now
        tally.withLock { tally in
            if let start { tally.countRequest(startedAt: start, answeredAt: now) }
            if refusal.cause == .rateLimit { tally.counts.throttled += 1 }
            tally.refusals[refusal.cause, default: 0] += 1
        }
        report("request refused", cause: refusal.cause.rawValue, refusal.message, line: nil, from: client)
        account.taps.offer { _ in
            [Tap.Sample(wallNanoseconds: time.wallNanoseconds, line: nil, refusal: refusal.message)]
        }
    }

    private func report(
        _ event: String, cause: String, _ message: String, line: String?, from client: IPAddress
    ) {
        let refusal = RecentRefusal(
            wallNanoseconds: time.wallNanoseconds, token: account.name, cause: cause, message: message,
            line: line)
        tally.withLock { $0.remember(refusal) }
        let now = time.now
        guard now >= nextLog else { return }
        nextLog = now + Self.logInterval
        logger.info(
            event, ["token": account.name ?? "-", "client": "\(client)", "cause": cause, "message": message])
    }
}
