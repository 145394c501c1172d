import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// Keeps one queue's lines from holding on to a main log that others have passed: it moves them to side logs
/// or, under `drop_oldest`, evicts them.
final class SpaceReclaimer {
    /// Each move costs a sync, so a step makes only a few, and requests go out between them.
    private static let movesPerStep = 2
    private static let evictionReason = "the spool is full, and when_full is drop_oldest"

    private let spool: UpstreamHandle
    private let queues: QueueTable
    private let readAhead: ReadAhead
    private let sideLogs: SideLogs
    private let counters: DeliveryCounters
    /// Stuck queues, by when to move their lines.
    private var stuck = TimerHeap<BucketQueue>()
    private var stuckSerials: Set<Int> = []
    /// Queues whose sections before a boundary must move because the spool is filling.
    private var compacting = Deque<(queue: BucketQueue, boundary: Position)>()
    /// After a move has found no room.
    private var pausedUntil = Instant(nanoseconds: .min)

    init(
        spool: UpstreamHandle, queues: QueueTable, readAhead: ReadAhead, sideLogs: SideLogs,
        counters: DeliveryCounters
    ) {
        (self.spool, self.queues, self.readAhead) = (spool, queues, readAhead)
        (self.sideLogs, self.counters) = (sideLogs, counters)
    }

    var wakeTime: Instant? {
        compacting.isEmpty ? stuck.first.map { max($0.time, pausedUntil) } : pausedUntil
    }

    // MARK: Moving

    /// Has a stuck queue's lines moved after `delay`. The more queues are stuck, the longer each gathers
    /// lines for one move.
    func noteStuck(_ queue: BucketQueue, at now: Instant, delay: Duration) {
        guard !queue.backlog.isEmpty, stuckSerials.insert(queue.serial).inserted else { return }
        let gathering =
            sideLogs.holdsLines(of: queue) ? max(delay, .milliseconds(20) * stuckSerials.count) : .zero
        stuck.insert(queue, at: now + gathering)
    }

    /// Call it when the spool has just been given the queues' progress.
    func planCompaction(of all: [BucketQueue]) {
        guard compacting.isEmpty else { return }
        for stream in Stream.allCases {
            guard let boundary = spool.compactionBoundary(in: stream) else { continue }
            for queue in Self.queues(all, of: stream, before: boundary) {
                compacting.append((queue, boundary))
                // These are the oldest lines, which may have room where others had none.
                pausedUntil = Instant(nanoseconds: .min)
            }
        }
    }

    /// Makes the moves that are due, and tells `changed` of each queue concerned.
    func move(at now: Instant, changed: (BucketQueue) -> Void) throws(SpoolError) {
        guard now >= pausedUntil else { return }
        do {
            for _ in 0..<Self.movesPerStep { try moveNext(at: now, changed: changed) }
        } catch .full {
            // The next checkpoint may free what earlier moves have left behind.
            pausedUntil = now + .milliseconds(50)
        }
    }

    private func moveNext(at now: Instant, changed: (BucketQueue) -> Void) throws(SpoolError) {
        if let (queue, boundary) = compacting.popFirst() {
            defer {
                if queue.backlog.oldestRecord ?? boundary < boundary { compacting.append((queue, boundary)) }
            }
            guard queue.backlog.oldestRecord ?? boundary < boundary else { return }
            try moveOldest(of: queue, changed: changed)
        } else if let (time, queue) = stuck.first, time <= now {
            stuck.removeFirst()
            // A request in flight from the main log may yet succeed. If it fails, the queue comes back here.
            let mayMove = queue.isStuck && (queue.state != .sending || sideLogs.holdsLines(of: queue))
            // Lines that come meanwhile gather for the next round, so as not to cost a sync each.
            let isBehind = queue.backlog.hasUnloaded
            defer {
                let hasOlder = isBehind || queue.backlog.loaded.first.map { $0.loadedAt <= time } ?? false
                if mayMove, hasOlder, !queue.backlog.isEmpty {
                    stuck.insert(queue, at: now)
                } else {
                    stuckSerials.remove(queue.serial)
                    // One that is sending would be due again at once, for as long as its request takes.
                    if mayMove { changed(queue) }
                }
            }
            if mayMove { try moveOldest(of: queue, changed: changed) }
        }
    }

    private func moveOldest(of queue: BucketQueue, changed: (BucketQueue) -> Void) throws(SpoolError) {
        defer { changed(queue) }
        do { try readAhead.load(queue, textBytes: spool.limits.segmentBytes / 2) } catch {
            throw .file(error)
        }
        try sideLogs.moveOldest(of: queue)
    }

    // MARK: Dropping

    func evict(_ eviction: Eviction, changed: (BucketQueue) -> Void) throws(FileError) {
        switch eviction {
        case .main(let stream, let boundary, let tokens):
            let pinning = Self.queues(queues.all, of: stream, before: boundary)
            defer { pinning.forEach(changed) }
            let victims = pinning.filter {
                tokens.contains($0.share.token) || !rescue($0, before: boundary)
            }
            try dropOldest(of: victims, before: boundary)
        case .sides(let stream, let token):
            try dropOldestSides(of: token, in: stream, changed: changed)
        }
    }

    /// Each eviction takes time for every queue, so one takes from many logs if they are small.
    private func dropOldestSides(of token: String, in stream: Stream, changed: (BucketQueue) -> Void)
        throws(FileError)
    {
        var own: [(queue: BucketQueue, side: Progress.Side)] = []
        for queue in queues.all where queue.key.stream == stream {
            for side in sideLogs.sides(of: queue) where side.holdsLines(of: token) {
                own.append((queue, side))
            }
        }
        own.sort { ($0.side.bytes, $1.side.id) > ($1.side.bytes, $0.side.id) }
        let limits = spool.limits
        var (freedBytes, points) = (0, 0)
        var sample: Section?
        defer { counters.drop(points, because: Self.evictionReason, sample: sample) }
        for (queue, side) in own where freedBytes < limits.segmentBytes {
            let boundary = side.cursor.position + min(side.bytes, limits.segmentBytes)
            let prefix = try sideLogs.prefix(of: side, before: boundary)
            queue.endBatch()
            sideLogs.remove(prefix, from: queue)
            counters.countDamaged(prefix.lostPoints)
            points += prefix.sections.points
            sample = sample ?? prefix.sections.first
            freedBytes += side.bytes + limits.sideLogOverheadBytes
            changed(queue)
        }
    }

    /// Moves a smaller token's lines out of the way of an eviction. False if the disk fails.
    private func rescue(_ queue: BucketQueue, before boundary: Position) -> Bool {
        do {
            while queue.backlog.oldestRecord ?? boundary < boundary { try moveOldest(of: queue) { _ in } }
        } catch .full {
            // There will be room once the next checkpoint has freed the earlier segments.
        } catch {
            return false
        }
        return true
    }

    /// Drops all that is pending for the chosen buckets, under either of their names. Returns the points.
    func discard(bucketsWhere isChosen: (Bucket) -> Bool, changed: (BucketQueue) -> Void) -> Int {
        var points = 0
        for queue in queues.all {
            func isDropped(_ bucket: Bucket) -> Bool { isChosen(bucket) || isChosen(queue.key.bucket) }
            let sides = sideLogs.remove(from: queue, where: isDropped)
            guard !sides.isEmpty || queue.backlog.unsettled.contains(where: { isDropped($0.source.bucket) })
            else {
                continue
            }
            queue.endBatch()
            queue.backlog.unload()
            points += queue.backlog.removeUnloaded { isDropped($0.bucket) }
            points += sides.reduce(0) { $0 + $1.end.total - $1.cursor.total }
            changed(queue)
        }
        counters.drop(points, because: "`weir spool drop` discarded them")
        return points
    }

    private func dropOldest(of victims: [BucketQueue], before boundary: Position) throws(FileError) {
        var points = 0
        var sample: Section?
        func count(_ section: Section) { (points, sample) = (points + section.points, sample ?? section) }
        defer { counters.drop(points, because: Self.evictionReason, sample: sample) }
        for queue in victims {
            let lost = queue.backlog.loaded.prefix { $0.position.record < boundary }
            guard !lost.isEmpty else { continue }
            if !sideLogs.holdsLines(of: queue) { queue.endBatch() }
            for item in lost { count(item.section) }
            queue.backlog.removeOldest(lost.count)
        }
        let behind = victims.filter { $0.backlog.oldestRecord ?? boundary < boundary }
        try readAhead.removeUnloaded(of: behind, before: boundary, removed: count)
    }

    private static func queues(_ all: [BucketQueue], of stream: Stream, before boundary: Position)
        -> [BucketQueue]
    {
        all.filter { $0.key.stream == stream && $0.backlog.oldestRecord ?? boundary < boundary }
    }
}
