import WeirPlatform
import WeirRouting
import WeirSpool

/// All that is pending for one upstream, and what has become of the rest. It is built from the upstream's
/// stored `Progress`, and can describe itself as one between any two calls.
final class UpstreamBacklog {
    let queues: QueueTable
    let readAhead: ReadAhead
    let sideLogs: SideLogs
    let reclaimer: SpaceReclaimer
    let deadLetters: DeadLetterStore
    let counters: DeliveryCounters
    private let logIDs: LogIDs

    init(
        _ progress: Progress, spool: UpstreamHandle, route: UpstreamRoute, batchBytes: Int,
        time: any TimeSource, logger: Logger, report: @escaping (HookEvent) -> Void
    ) {
        queues = QueueTable(route: route)
        counters = DeliveryCounters(progress, of: spool.name, time: time, logger: logger, report: report)
        logIDs = LogIDs(next: progress.nextLogID)
        readAhead = ReadAhead(
            progress, spool: spool, queues: queues, counters: counters, batchBytes: batchBytes, time: time)
        sideLogs = SideLogs(spool: spool, ids: logIDs)
        reclaimer = SpaceReclaimer(
            spool: spool, queues: queues, readAhead: readAhead, sideLogs: sideLogs, counters: counters)
        deadLetters = DeadLetterStore(progress.dead, spool: spool, ids: logIDs, logger: logger)
        restore(progress.sides)
        for stream in Stream.allCases { restore(progress[stream].unsettled, in: stream) }
    }

    /// Fills in cursors and counters that agree with each other. `all` is `queues.all`.
    func describe(in progress: inout Progress, queues all: [BucketQueue]) {
        for stream in Stream.allCases {
            progress[stream] = Progress.Feed(
                cursor: readAhead.cursor(in: stream),
                unsettled: all.filter { $0.key.stream == stream }.flatMap(\.backlog.unsettled))
        }
        (progress.sides, progress.nextLogID) = (all.flatMap(sideLogs.sides), logIDs.next)
        progress.dead = deadLetters.stored
        (progress.delivered, progress.deadLettered) = (counters.delivered, counters.deadLettered)
        progress.dropped = counters.dropped
    }

    func oldestAcceptedAt(of queue: BucketQueue) -> Int64? {
        sideLogs.oldestAcceptedAt(of: queue) ?? queue.backlog.oldestAcceptedAt
    }

    /// Counts a finished batch and moves past it. Its dead letters are synced first, so that no cursor
    /// outlives them.
    func settle(
        _ batch: Batch, of queue: BucketQueue, deadLetters letters: [(section: Section, reason: String)]
    )
        throws(SpoolError)
    {
        try deadLetters.add(letters)
        for (section, reason) in letters { counters.countDeadLetter(section, reason: reason) }
        counters.countDelivered(batch.deliveredPoints)
        counters.countDamaged(batch.sections.points - batch.deliveredPoints - letters.map(\.section).points)
        switch batch.origin {
        case .mainLog:
            queue.backlog.removeOldest(batch.sections.count)
        case .sideLogs(let prefix):
            sideLogs.remove(prefix, from: queue)
            counters.countDamaged(prefix.lostPoints)
        }
        queue.endBatch()
    }

    /// Applies a new `bucket_map`. `affected` are the queues that it changes, and none of them is sending.
    func remap(to route: UpstreamRoute, affected: [BucketQueue]) {
        var sides: [Progress.Side] = []
        var unsettled: [Stream: [Progress.Unsettled]] = [:]
        for queue in affected {
            queue.endBatch()
            queue.backlog.unload()
            sides += sideLogs.remove(from: queue) { _ in true }
            unsettled[queue.key.stream, default: []] += queue.backlog.unsettled
            _ = queue.backlog.removeUnloaded()
        }
        queues.route = route
        restore(sides)
        for stream in Stream.allCases { restore(unsettled[stream] ?? [], in: stream) }
    }

    private func restore(_ sides: [Progress.Side]) {
        for side in sides {
            let token = side.bytesByToken.max { ($0.value, $0.key) < ($1.value, $1.key) }?.key ?? ""
            sideLogs.restore(
                side, to: queues.queue(for: Source(bucket: side.bucket, token: token), in: side.stream))
        }
    }

    private func restore(_ entries: [Progress.Unsettled], in stream: Stream) {
        for entry in entries { queues.queue(for: entry.source, in: stream).backlog.restore(entry) }
    }
}
