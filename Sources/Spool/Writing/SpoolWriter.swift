import WeirCompression
import WeirLineProtocol
import WeirPlatform

/// Stores clients' requests in the points log, many with each sync.
public final class SpoolWriter: Sendable {
    private struct Health {
        var lastError: FileError?
        var nextProbe = Instant(nanoseconds: 0)
        var syncTimes = LatencyHistogram()
    }

    private static let probeInterval = Duration.seconds(1)

    /// Wakes the thread that calls `commitWaiting`.
    let signal = Signal()
    private let queue = Locked(WriteQueue())
    /// Held while a record is built and appended.
    private let appending = Locked(Deflater())
    private let numbering: Locked<LineNumbering>
    private let health = Locked(Health())
    private let log: Log
    private let keys: KeyStore
    private let progress: ProgressStore
    private let space: SpaceMonitor
    private let checkpointer: Checkpointer
    private let watchers: Watchers
    private let folder: SpoolFolder
    private let time: any TimeSource
    private let logger: Logger

    init(
        log: Log, keys: KeyStore, progress: ProgressStore, space: SpaceMonitor, checkpointer: Checkpointer,
        watchers: Watchers, folder: SpoolFolder, time: any TimeSource, logger: Logger, seed: UInt64
    ) {
        numbering = Locked(LineNumbering(seed: seed))
        (self.log, self.keys, self.progress, self.space) = (log, keys, progress, space)
        (self.checkpointer, self.watchers, self.folder) = (checkpointer, watchers, folder)
        (self.time, self.logger) = (time, logger)
    }

    /// Damage to a record costs all of it, so a record stays this small unless one request is larger.
    public var groupTextBytes: Int { min(space.limits.segmentBytes, 2 << 20) }

    /// Why no write can be taken now.
    public var refusal: SpoolRefusal? {
        if queue.withLock({ $0.isClosed }) { return .stopping }
        return lastError != nil || !progress.isConfigurationDurable ? .diskFailing : space.refusal
    }

    var lastError: FileError? { folder.deletionError ?? health.withLock { $0.lastError } }

    var syncTimes: LatencyHistogram {
        // A copy that shared its storage would make the next sync copy it again.
        var times = LatencyHistogram()
        health.withLock { times.merge($0.syncTimes) }
        return times
    }

    /// How long to let more requests gather before the next `commitWaiting`.
    var pauseBeforeCommit: Duration { max(queue.withLock { $0.pace.next } - time.now, .zero) }

    /// Queues requests and returns at once. `completion` gets their outcomes, in order, on the
    /// writer's thread, once those that are stored are synced.
    public func submit(_ submissions: [Submission], completion: @escaping @Sendable ([WriteOutcome]) -> Void)
    {
        let isQueued = queue.withLock { queue in
            guard !queue.isClosed, !submissions.isEmpty else { return false }
            queue.tickets.append(WriteQueue.Ticket(submissions, completion: completion))
            return true
        }
        guard isQueued else { return completion(submissions.map { _ in .refused(.stopping) }) }
        signal.notify()
    }

    /// As `submit`, but blocks until they are answered.
    public func store(_ submissions: [Submission]) -> [WriteOutcome] {
        waitForResult { submit(submissions, completion: $0) }
    }

    /// What has become of some lines of an edge. Do not answer from it until a submission has come back: the
    /// newest receipt that startup found may not be synced yet.
    public func recall(_ numbers: Range<Int>, of sender: UInt64, token: String, acceptedAtSeconds: UInt32)
        -> Recollection
    {
        keys.withSenders(of: token) { $0.recall(numbers, of: sender, acceptedAtSeconds: acceptedAtSeconds) }
    }

    var senderCounts: [String: Int] { keys.senderCounts }

    /// Refuses writes from now on. Those that wait are still stored.
    public func close() { queue.withLock { $0.isClosed = true } }

    /// Stores the oldest waiting requests with one sync, and answers them. Returns how long to wait
    /// before the next call; nil means until more are submitted.
    @discardableResult
    public func commitWaiting() -> Duration? {
        let limit = groupTextBytes
        let (submissions, textBytes) = queue.withLock { $0.oldest(upTo: limit) }
        guard !submissions.isEmpty else { return probeFailedDisk() }
        let start = time.now
        guard let outcomes = appending.withLock({ commit(submissions, textBytes: textBytes, with: $0) })
        else {
            checkpointer.signal.notify()
            return .milliseconds(5)
        }
        let answered = queue.withLock { queue in
            queue.pace.noteCommit(ofRequests: submissions.reduce(0) { $0 + $1.requests }, begunAt: start)
            return queue.answer(outcomes)
        }
        for ticket in answered { ticket.completion(ticket.outcomes) }
        return .zero
    }

    /// Runs `work` between two records.
    func pausing(_ work: () throws(SpoolError) -> Void) throws(SpoolError) {
        try appending.withLock { _ throws(SpoolError) in try work() }
    }

    /// Nil if the requests should wait for room.
    private func commit(_ submissions: [Submission], textBytes: Int, with deflater: Deflater)
        -> [WriteOutcome]?
    {
        // Even a repeat is not answered from a record that may not be synced.
        guard (try? checkpointer.saveConfigurationIfNeeded()) != nil else {
            return submissions.map { _ in .refused(.diskFailing) }
        }
        let now = time.wallNanoseconds
        var gate = WriteGroup.Gate(
            upstreams: progress.configuration.upstreams, buckets: space.bucketGate,
            throttledTokens: space.throttledTokens,
            isKnown: { [keys] receipt in keys.withSenders(of: receipt.token) { $0.overlaps(receipt) } },
            earlier: { [keys] in keys.earlier(than: $0, nowSeconds: StoredKey.seconds(now)) })

        while true {
            let group = WriteGroup(submissions, textBytes: textBytes, gate: gate)
            guard group.needsRecord else { return group.outcomes(refusal: nil) }
            var record = group.record(acceptedAt: now, with: deflater)
            numbering.withLock { $0.number(&record) }
            let draft = log.draft([record])
            let room = space.claimRoom(for: record, bytes: draft.size)
            if room != .now { numbering.withLock { $0.takeBack(record) } }
            switch room {
            case .now:
                return group.outcomes(refusal: append(record, draft) ? nil : .diskFailing)
            case .later:
                // Requests are stored in order, so the largest token's must not keep another's waiting.
                let waiting = queue.withLock { $0.tokens }
                guard waiting.count > 1, let largest = space.policyUnderPressure?.largestTokenOverShare,
                    record.sections.contains(where: { $0.token == largest })
                else { return nil }
                gate.tokensOverShare.insert(largest)
            case .without(let tokens):
                gate.tokensOverShare.formUnion(tokens)
            case .never(let refusal):
                logger.warn("refusing writes", ["cause": refusal.message])
                return group.outcomes(refusal: refusal)
            }
        }
    }

    private func append(_ record: Record, _ draft: Log.Draft) -> Bool {
        let start = time.now
        do throws(FileError) {
            if let error = folder.deletionError { throw error }
            try keys.remember(record, at: draft.start) { () throws(FileError) in try log.append(draft) }
        } catch {
            logger.error("cannot write to the spool", ["error": error.description])
            health.withLock { $0.lastError = error }
            return false
        }
        let took = time.now - start
        let hadFailed = health.withLock { health in
            health.syncTimes.record(took)
            return health.lastError.take() != nil
        }
        if hadFailed { logger.info("the spool's disk is taking writes again") }
        space.noteAppended(record, to: .points, at: draft.start..<draft.tip.end)
        watchers.wake { consumer in record.sections.contains { $0.consumers.contains(consumer) } }
        return true
    }

    /// A load balancer sends no writes to a replica that is not ready, so a failed disk is tried with
    /// empty records until it works again.
    private func probeFailedDisk() -> Duration? {
        let now = time.now
        let isDue = health.withLock { health -> Bool? in
            guard health.lastError != nil else { return nil }
            guard now >= health.nextProbe else { return false }
            health.nextProbe = now + Self.probeInterval
            return true
        }
        guard let isDue else { return nil }
        if isDue {
            appending.withLock { _ in
                guard (try? checkpointer.saveConfigurationIfNeeded()) != nil else { return }
                let record = Record(acceptedAt: time.wallNanoseconds)
                _ = append(record, log.draft([record]))
            }
        }
        return Self.probeInterval
    }
}
