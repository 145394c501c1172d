import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// Takes queues through their requests: it makes each batch, acts on each verdict, and settles what is finished.
final class Dispatcher {
    /// A bucket that is failing will most likely fail again, so it is tried with little.
    private static let trialBytes = 64 << 10
    /// A learned batch size is forgotten after this long, in case its cause has passed.
    private static let learnedLimitLifetime = Duration.seconds(600)

    private(set) var upstream: Upstream
    private(set) var provenBuckets: ProvenBuckets
    var health: UpstreamHealth
    private var signsUnsigned: Bool
    private var pace: TokenBucket?
    private var inFlight: [Int: (queue: BucketQueue, sentAt: Instant)] = [:]
    private var lastRequestID = 0
    private var random: SeededRandom
    private let scheduler = Scheduler()
    private let backlog: UpstreamBacklog
    private let time: any TimeSource

    init(
        _ upstream: Upstream, backlog: UpstreamBacklog, provenBuckets: ProvenBuckets, health: UpstreamHealth,
        time: any TimeSource, seed: UInt64
    ) {
        (self.upstream, self.backlog, self.provenBuckets) = (upstream, backlog, provenBuckets)
        (self.health, self.time, random) = (health, time, SeededRandom(seed: seed))
        signsUnsigned = upstream.sink.takesUnsignedAsIntegers
        pace = upstream.maxPointsPerSecond.map(TokenBucket.init)
    }

    var hasRequestsInFlight: Bool { !inFlight.isEmpty }

    func reconfigure(_ settings: Upstream) {
        upstream = settings
        signsUnsigned = settings.sink.takesUnsignedAsIntegers
        pace = settings.maxPointsPerSecond.map(TokenBucket.init)
        for queue in backlog.queues.all {
            queue.resetBackoff()
            // A batch that is not in flight is made again, in the form that the new settings need.
            if queue.state != .sending { queue.endBatch() }
            schedule(queue)
        }
    }

    /// Decides what a queue waits for next. Call it whenever its lines have changed.
    func schedule(_ queue: BucketQueue) {
        if queue.isStuck { backlog.reclaimer.noteStuck(queue, at: time.now, delay: upstream.flushInterval) }
        guard queue.state != .sending else { return }
        let hasSideLogs = backlog.sideLogs.holdsLines(of: queue)
        guard hasSideLogs || !queue.backlog.isEmpty else {
            scheduler.makeIdle(queue)
            return backlog.queues.remove(queue)
        }
        guard queue.state != .ready, queue.state != .awaitingSearchSlot else { return }
        if queue.batch == nil { scheduler.releaseSearchSlot(of: queue) }

        let lines = queue.backlog
        if let trouble = queue.trouble, trouble.backoff.until > time.now {
            scheduler.backOff(queue, until: trouble.backoff.until)
        } else if queue.trouble == nil, queue.batch == nil, !hasSideLogs, !lines.hasUnloaded,
            lines.loadedPoints < min(upstream.batchPoints, pacedPoints),
            lines.loadedTextBytes < batchBytes(of: queue), let oldest = lines.loaded.first
        {
            scheduler.gather(queue, until: oldest.loadedAt + upstream.flushInterval)
        } else {
            scheduler.makeReady(queue)
        }
    }

    // MARK: Sending

    /// The requests to make now, when there may be more unless an answer comes first, and whether any queue
    /// had a turn. A queue that is on hold stays idle until it is scheduled again.
    func dispatch(holding isOnHold: (BucketQueue) -> Bool) -> (
        requests: [UpstreamRequest], wakeAt: Instant?, hasWorked: Bool
    ) {
        let now = time.now
        var requests: [UpstreamRequest] = []
        // A turn may go on reading the log and send nothing, so their number is bounded.
        for turn in 0..<2 * Scheduler.maxInFlight {
            if let allowed = pace?.available(pacedPoints), allowed > now {
                return (requests, allowed, turn > 0)
            }
            guard let queue = scheduler.next(at: now) else {
                return (requests, scheduler.wakeTime(), turn > 0)
            }
            guard !isOnHold(queue) else { continue }
            do {
                if let request = try nextRequest(of: queue) { requests.append(request) }
            } catch {
                fail(queue, "weir cannot use its spool: \(error)")
            }
            schedule(queue)
        }
        return (requests, now, true)
    }

    /// Under `max_points_per_second`, requests are small enough for every token to send twice a second.
    private var pacedPoints: Int {
        pace.map { max($0.perSecond / (2 * max(backlog.queues.activeTokenCount, 2)), 1) } ?? .max
    }

    private func batchBytes(of queue: BucketQueue) -> Int {
        queue.share.learnedLimit.flatMap { $0.until > time.now ? $0.bytes : nil } ?? upstream.batchBytes
    }

    private func nextRequest(of queue: BucketQueue) throws -> UpstreamRequest? {
        let limit = Batch.Limit(textBytes: batchBytes(of: queue), points: pacedPoints)
        guard let batch = try queue.batch ?? beginBatch(of: queue, within: limit) else { return nil }
        guard !batch.isFinished else {
            try settle(batch, of: queue)
            return nil
        }
        guard !batch.exceeds(limit) || claimSearchSlot(for: queue) else { return nil }
        let payload = batch.nextPayload(within: limit)
        guard !batch.isFinished else { return nil }

        lastRequestID += 1
        inFlight[lastRequestID] = (queue, time.now)
        scheduler.didSend(queue, at: time.now)
        pace?.take(batch.currentPoints, at: time.now)
        return UpstreamRequest(
            id: lastRequestID, bucket: queue.key.bucket, payload: payload,
            isPartOfSearch: batch.search?.hasMetRejection ?? false, manifest: batch.currentManifest)
    }

    /// Nil if the queue's next section has not been reached yet.
    private func beginBatch(of queue: BucketQueue, within limit: Batch.Limit) throws(FileError) -> Batch? {
        var limit = limit
        let batch: Batch
        if backlog.sideLogs.holdsLines(of: queue) {
            if queue.trouble != nil || !backlog.readAhead.hasMemory(for: queue) {
                limit.textBytes = min(limit.textBytes, Self.trialBytes)
            }
            let prefix = try backlog.sideLogs.prefix(of: queue, within: limit)
            batch = Batch(prefix.sections, from: .sideLogs(prefix), signsUnsigned: signsUnsigned)
        } else {
            let wanted = queue.trouble == nil ? limit.textBytes : min(limit.textBytes, Self.trialBytes)
            try backlog.readAhead.load(queue, textBytes: max(wanted, 1))
            var room = Batch.Room(within: limit)
            let sections = queue.backlog.loaded.prefix { room.takes($0.section) }.map(\.section)
            guard !sections.isEmpty else { return nil }
            batch = Batch(sections, from: .mainLog, signsUnsigned: signsUnsigned)
        }
        queue.begin(batch)
        return batch
    }

    /// A queue that must wait for a slot gives up its batch meanwhile.
    private func claimSearchSlot(for queue: BucketQueue) -> Bool {
        if scheduler.claimSearchSlot(for: queue) { return true }
        queue.endBatch()
        releaseMemoryIfShort(of: queue)
        return false
    }

    private func releaseMemoryIfShort(of queue: BucketQueue) {
        if queue.batch == nil, !backlog.readAhead.hasMemory(for: queue) { queue.backlog.unload() }
    }

    // MARK: Verdicts

    func finish(_ requestID: Int, with verdict: Verdict) {
        guard let (queue, sentAt) = inFlight.removeValue(forKey: requestID) else { return }
        health.noteAnswer(sentAt: sentAt)
        if verdict.showsThatBucketWorks {
            health.noteSuccess(sentAt: sentAt)
            queue.recover()
            backlog.sideLogs.markHeld(false, queue)
        }
        scheduler.didFinish(queue)
        defer { schedule(queue) }

        switch verdict {
        case .stored:
            queue.batch?.stored()
        case .storedExcept(let reasons):
            health.noteError(upstream.presentable(verdict.errorMessage ?? ""))
            queue.batch?.stored(except: reasons)
        case .rejected(let rejection):
            reject(queue, rejection)
        case .tooLarge(let message):
            guard let batch = queue.batch, batch.currentPoints == 1 else { return halveBatches(of: queue) }
            reject(queue, UpstreamRejection(message: message, isAboutData: false), isForSize: true)
        case .timedOut(let message):
            // A batch too large for a slow link would otherwise time out for ever.
            if (queue.trouble?.backoff.failures ?? 0) % 4 == 3, queue.batch?.currentBytes ?? 0 > 256 << 10 {
                halveBatches(of: queue)
            }
            fail(queue, message)
        case .retry(let message, let retryAfter):
            fail(queue, message, retryAfter: retryAfter)
        case .hold(let scope, let message):
            fail(queue, message, needsFixing: true, scope: scope)
        }

        guard let batch = queue.batch else { return }
        if batch.isFinished {
            // If the disk refuses the dead letters, the batch stays, and is settled at its next turn.
            try? settle(batch, of: queue)
        } else if let search = batch.search {
            continueSearch(search, of: queue)
        }
    }

    private func reject(_ queue: BucketQueue, _ rejection: UpstreamRejection, isForSize: Bool = false) {
        health.noteError(upstream.presentable(rejection.message))
        guard let batch = queue.batch else { return }
        // One that cannot be decompressed is left out of the lines, so the answer was not about these.
        let isWhole = batch.search == nil
        let search = batch.takenApart()
        if !isWhole || search.lines.count == batch.sections.points {
            search.reject(rejection, isForSize: isForSize)
        }
    }

    private func continueSearch(_ search: RejectedLineSearch, of queue: BucketQueue) {
        guard claimSearchSlot(for: queue) else { return }
        if search.needsWitness {
            let later = (try? backlog.sideLogs.sample(of: queue, using: &random)) ?? []
            let newest = queue.backlog.loaded.suffix(1).map(\.section)
            search.seekWitness(
                alsoAmong: BatchLines(later + newest, signsUnsigned: signsUnsigned), using: &random)
        }
        guard let message = search.unprovenRejection else { return }
        fail(
            queue, "no line is being taken, so none is blamed yet: \(message)", needsFixing: true,
            scope: .bucket)
    }

    private func halveBatches(of queue: BucketQueue) {
        guard let bytes = queue.batch?.currentBytes else { return }
        queue.share.learnedLimit = (
            min(batchBytes(of: queue), bytes / 2), time.now + Self.learnedLimitLifetime
        )
    }

    private func fail(
        _ queue: BucketQueue, _ message: String, needsFixing: Bool = false, scope: Verdict.Scope = .upstream,
        retryAfter: Duration? = nil
    ) {
        let now = time.now
        queue.fail(at: now, needsFixing: needsFixing, scope: scope, lastSuccessSent: health.lastSuccessSent) {
            $0.fail(at: now, maxWait: upstream.maxBackoff, retryAfter: retryAfter, using: &random)
        }
        health.noteFailure(
            upstream.presentable(queue.isHeld ? "bucket \(queue.key.bucket): \(message)" : message))
        if queue.isStuck {
            backlog.sideLogs.markHeld(true, queue)
            for section in queue.batch?.sections ?? [] {
                provenBuckets.remove(section.bucket, of: section.token)
            }
        }
        // A search goes on where it stopped, unless the wait may be long, or it keeps failing while another needs
        // its slot. If it gave way at each failure, none would ever end against a flaky upstream.
        let givesWay =
            (queue.trouble?.backoff.failures ?? 0) > 3 && scheduler.isSearchSlotWanted(besides: queue)
        if let search = queue.batch?.search, !needsFixing, !givesWay {
            search.expireEvidence()
        } else {
            queue.endBatch()
        }
        releaseMemoryIfShort(of: queue)
    }

    /// Counts a finished batch, and moves past it.
    private func settle(_ batch: Batch, of queue: BucketQueue) throws(SpoolError) {
        let letters = batch.deadLetters(at: time.wallNanoseconds).map {
            ($0.section, upstream.presentable($0.reason))
        }
        try backlog.settle(batch, of: queue, deadLetters: letters)
        guard batch.deliveredPoints > 0 else { return }
        for section in batch.sections { provenBuckets.insert(section.bucket, of: section.token) }
    }
}

extension Verdict {
    fileprivate var showsThatBucketWorks: Bool {
        switch self {
        case .stored, .storedExcept: true
        case .rejected(let rejection): rejection.isAboutData
        case .retry, .timedOut, .hold, .tooLarge: false
        }
    }
}
