import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirRouting
import WeirSpool

/// Delivery to one upstream, without a thread or a network: the caller gives its requests to the upstream's
/// `Sink`, and brings back the verdicts.
public final class UpstreamSender {
    /// With up to this many queues, the spool is given their progress after every step.
    private static let fewQueues = 16
    /// With more, saves are this far apart for each queue, so that they take a steady share of the time.
    private static let saveIntervalPerQueue = Duration.microseconds(100)

    private let spool: UpstreamHandle
    private let backlog: UpstreamBacklog
    private let dispatcher: Dispatcher
    private let time: any TimeSource
    private let logger: Logger
    private var random: SeededRandom
    private var isPaused: Bool
    /// After the spool's disk has failed a read or a write.
    private var diskBackoff = Backoff()
    private var nextSave = Instant(nanoseconds: .min)
    private var savedQueueCount = 0
    private var hasUnsavedChanges = true

    public init(
        _ upstream: Upstream, spool: UpstreamHandle, time: any TimeSource, logger: Logger, seed: UInt64,
        report: @escaping (HookEvent) -> Void = { _ in }
    ) {
        let progress = spool.progress
        (self.spool, self.time, self.logger) = (spool, time, logger)
        (random, isPaused) = (SeededRandom(seed: seed), progress.isPaused)
        backlog = UpstreamBacklog(
            progress, spool: spool, route: UpstreamRoute(upstream), batchBytes: upstream.batchBytes,
            time: time,
            logger: logger, report: report)
        dispatcher = Dispatcher(
            upstream, backlog: backlog, provenBuckets: ProvenBuckets(progress.provenBuckets),
            health: UpstreamHealth(of: upstream.name, time: time, logger: logger, report: report), time: time,
            seed: random.next())
        backlog.queues.all.forEach(dispatcher.schedule)
    }

    public var upstream: Upstream { dispatcher.upstream }
    var hasRequestsInFlight: Bool { dispatcher.hasRequestsInFlight }

    public var status: UpstreamStatus {
        var status = dispatcher.health.status
        (status.lastDeadLetter, status.lastDrop) = (
            backlog.counters.lastDeadLetter, backlog.counters.lastDrop
        )
        let letters = backlog.deadLetters.stored
        (status.deadLetterPoints, status.lostDeadLetterPoints) = (letters.points, letters.lostPoints)
        return status.refreshed(from: spool, wallNanoseconds: time.wallNanoseconds)
    }

    /// Does what is due. Returns the requests to make, and when to be called again at the latest. It
    /// also needs a call after each verdict or command, and when the spool wakes the upstream.
    public func step() -> (requests: [UpstreamRequest], wakeAt: Instant?) {
        let now = time.now
        var wakeTimes: [Instant?] = []
        let remapping = applyBucketMap()
        if now >= diskBackoff.until {
            do {
                if try !backlog.readAhead.readNewSections(grew: changed) { wakeTimes.append(now) }
                if upstream.whenFull == .dropOldest { try evict() }
                try backlog.reclaimer.move(at: now, changed: changed)
                diskBackoff = Backoff()
            } catch {
                logger.error(
                    "delivery cannot use the spool", ["upstream": upstream.name, "error": "\(error)"])
                diskBackoff.fail(at: now, maxWait: .seconds(2), using: &random)
            }
        }
        var requests: [UpstreamRequest] = []
        if !isPaused {
            let due = dispatcher.dispatch { remapping.contains($0.key.bucket) }
            requests = due.requests
            wakeTimes.append(due.wakeAt)
            hasUnsavedChanges = hasUnsavedChanges || due.hasWorked
        }
        if maySave, hasUnsavedChanges || spool.isUnderPressure || hasFewQueues { save() }

        if hasUnsavedChanges { wakeTimes.append(nextSave) }
        wakeTimes.append(diskBackoff.failures > 0 ? diskBackoff.until : backlog.reclaimer.wakeTime)
        wakeTimes.append(dispatcher.health.announceChanges(at: now))
        return (requests, wakeTimes.compactMap { $0 }.min().map { max($0, now) })
    }

    /// Takes the verdict on a request.
    public func finish(_ requestID: Int, with verdict: Verdict) {
        dispatcher.finish(requestID, with: verdict)
        hasUnsavedChanges = true
    }

    /// Hands the spool the progress for its next checkpoint.
    public func save() {
        let all = backlog.queues.all
        var progress = spool.progress
        backlog.describe(in: &progress, queues: all)
        (progress.isPaused, progress.provenBuckets) = (isPaused, dispatcher.provenBuckets.byToken)
        spool.record(progress)
        backlog.reclaimer.planCompaction(of: all)
        dispatcher.health.survey(
            all, isPaused: isPaused, oldestAcceptedAt: all.lazy.compactMap(backlog.oldestAcceptedAt).min())
        savedQueueCount = all.count
        (hasUnsavedChanges, nextSave) = (false, time.now + Self.saveIntervalPerQueue * all.count)
    }

    // MARK: Commands

    public func reconfigure(_ settings: Upstream) {
        backlog.queues.forgetLearnedLimits()
        guard settings != upstream else { return }
        backlog.readAhead.batchBytes = settings.batchBytes
        dispatcher.reconfigure(settings)
    }

    /// Requests that are in flight still finish.
    public func setPaused(_ isPaused: Bool) {
        self.isPaused = isPaused
        save()
    }

    /// Discards what is pending for the chosen buckets, and returns how many points that was.
    public func drop(bucketsWhere isChosen: (Bucket) -> Bool) throws(FileError) -> Int {
        while try !backlog.readAhead.readNewSections(grew: changed) {}
        defer { save() }
        return backlog.reclaimer.discard(bucketsWhere: isChosen, changed: changed)
    }

    /// Takes dead letters out, once they are replayed or are to be purged.
    public func remove(_ letters: [DeadLetter.Stub]) {
        backlog.deadLetters.remove(letters)
        save()
    }

    private func changed(_ queue: BucketQueue) {
        dispatcher.schedule(queue)
        hasUnsavedChanges = true
    }

    private func evict() throws(FileError) {
        guard spool.isUnderPressure, maySave else { return }
        save()
        while let eviction = spool.nextEviction() {
            let before = spool.progress
            try backlog.reclaimer.evict(eviction, changed: changed)
            save()
            guard spool.progress != before else { return }
        }
    }

    private var hasFewQueues: Bool { backlog.queues.count <= Self.fewQueues }

    /// A flood of new buckets is reported early, so that the spool can stop it at its limit.
    private var maySave: Bool {
        hasFewQueues || time.now >= nextSave || backlog.queues.count > savedQueueCount + savedQueueCount / 8
    }

    /// A changed `bucket_map` applies once the queues that it concerns have no request in flight, so that none
    /// is overtaken. Until then this returns their buckets, which must not send.
    private func applyBucketMap() -> Set<Bucket> {
        let route = UpstreamRoute(upstream)
        let buckets = route.remappedBuckets(since: backlog.queues.route)
        guard !buckets.isEmpty else { return [] }
        let affected = backlog.queues.all.filter { buckets.contains($0.key.bucket) }
        guard !affected.contains(where: { $0.state == .sending }) else { return buckets }
        backlog.remap(to: route, affected: affected)
        backlog.queues.all.forEach(changed)
        return []
    }
}
