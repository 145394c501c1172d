import WeirLineProtocol
import WeirPlatform

/// Tells the counters, the taps and the log what became of one token's requests on one loop.
final class RequestRecorder {
    /// A flood of refusals must not flood the log, or make the loops wait for its lock.
    private static let logInterval = Duration.seconds(10)

    private let account: TokenAccount
    private let counters: Locked<TokenCounters>
    private let time: any TimeSource
    private let logger: Logger
    private var nextLog = Instant(nanoseconds: .min)
    private var nextTimeFieldLog = Instant(nanoseconds: .min)

    init(for account: TokenAccount, loopIndex: Int, time: any TimeSource, logger: Logger) {
        (self.account, counters) = (account, account.counters[loopIndex])
        (self.time, self.logger) = (time, logger)
    }

    /// A write whose lines were read. `isStored` tells whether its valid lines are on disk.
    func record(_ results: WriteResults, isStored: Bool, from client: IPAddress, startedAt start: Instant) {
        let now = time.now
        counters.withLock { counters in
            counters.countRequest(startedAt: start, answeredAt: now)
            if isStored { counters.counts.accepted += results.accepted }
            counters.counts.skippedValues += results.skippedValues
            if let error = results.errors.first,
                !isStored || results.accepted + (results.transformed?.filtered ?? 0) == 0
            {
                counters.lastFailure = .init(at: now, cause: .line(error.cause))
            } else {
                counters.lastSuccess = now
            }
            guard results.rejected > 0 else { return }
            counters.counts.rejected += results.rejected
            counters.rejections.add(results.rejections)
        }
        if isStored, results.timeFieldsRemoved > 0 { countTimeFields(results.timeFieldsRemoved, at: now) }
        if isStored, let transformed = results.transformed, !transformed.counts.isEmpty { count(transformed) }
        if let forwarded = results.forwarded { count(forwarded, from: client, at: now) }
        if let error = results.errors.first {
            let message = "line \(error.line): \(error.message)"
            report("lines refused", cause: .line(error.cause), message, line: error.excerpt, from: client)
        }
        account.taps.offer { room in
            let wall = time.wallNanoseconds
            let refused = results.errors.prefix(room).map {
                Tap.Sample(wallNanoseconds: wall, line: $0.excerpt, refusal: $0.message)
            }
            return Tap.Sample.of(results, limit: isStored ? room - refused.count : 0, at: wall) + refused
        }
    }

    private func countTimeFields(_ count: Int, at now: Instant) {
        counters.withLock { $0.counts.timeFieldsRemoved += count }
        guard now >= nextTimeFieldLog else { return }
        nextTimeFieldLog = now + .seconds(3600)
        logger.warn(timeFieldWarning, ["token": account.name ?? "-"])
    }

    private func count(_ forwarded: ForwardedLines, from client: IPAddress, at now: Instant) {
        counters.withLock { counters in
            counters.counts.repeated += forwarded.repeatedLines
            counters.counts.uncertain += forwarded.uncertainLines
            if forwarded.uncertainLines > 0 { counters.lastUncertain = now }
        }
        guard forwarded.uncertainLines > 0 else { return }
        logger.warn(
            "stored an edge's lines that this hub may have had before",
            ["token": account.name ?? "-", "client": "\(client)", "lines": "\(forwarded.uncertainLines)"])
    }

    private func count(_ transformed: TransformResults) {
        if transformed.filtered > 0 { counters.withLock { $0.counts.filtered += transformed.filtered } }
        account.transformCounts.withLock { totals in
            transformed.forEachCount { totals[$0, default: TransformCounts()].add($1) }
        }
    }

    /// A dry run, or a repeat: its lines count as neither accepted nor rejected.
    func recordRequestOnly(startedAt start: Instant) {
        let now = time.now
        counters.withLock { $0.countRequest(startedAt: start, answeredAt: now) }
    }

    /// `start` is nil for a request that failed before it was known to be a write.
    func record(
        _ error: RequestError, from client: IPAddress, startedAt start: Instant?, route: String? = nil
    ) {
        let now = time.now
        counters.withLock { counters in
            if let start { counters.countRequest(startedAt: start, answeredAt: now) }
            if error.cause == .rateLimit { counters.counts.throttled += 1 }
            counters.counts.refused += 1
            counters.refusals[error.cause, default: 0] += 1
            if start != nil { counters.lastFailure = .init(at: now, cause: .request(error.cause)) }
        }
        report("request refused", cause: .request(error.cause), error.message, line: route, from: client)
        account.taps.offer { _ in
            [Tap.Sample(wallNanoseconds: time.wallNanoseconds, line: nil, refusal: error.message)]
        }
    }

    private func report(
        _ event: String, cause: RefusalCause, _ message: String, line: String?, from client: IPAddress
    ) {
        let refusal = RecentRefusal(
            wallNanoseconds: time.wallNanoseconds, token: account.name, client: client, cause: cause,
            message: message,
            line: line)
        counters.withLock { $0.remember(refusal) }
        let now = time.now
        guard now >= nextLog else { return }
        nextLog = now + Self.logInterval
        logger.info(
            event,
            ["token": account.name ?? "-", "client": "\(client)", "cause": cause.label, "message": message])
    }
}
