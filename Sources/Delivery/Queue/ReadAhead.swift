import WeirPlatform
import WeirSpool

/// Sorts the main logs' sections into queues.
///
/// It always reads to the end of each log, so that no bucket waits behind another's backlog. What does not fit
/// in memory is only counted, and its queue reads it again later. Other queues that are behind share that read.
final class ReadAhead {
    /// The most that one call reads, so that other work gets its turn.
    private static let maxScanBytes = 4 << 20
    /// With the memory full, a queue that has something to send reads no further than this.
    private static let minScanBytes = 256 << 10

    var batchBytes: Int
    private let spool: UpstreamHandle
    private let queues: QueueTable
    private let counters: DeliveryCounters
    private let time: any TimeSource
    private let points: LogReader
    private let rows: LogReader

    init(
        _ progress: Progress, spool: UpstreamHandle, queues: QueueTable, counters: DeliveryCounters,
        batchBytes: Int, time: any TimeSource
    ) {
        (self.spool, self.queues, self.counters) = (spool, queues, counters)
        (self.batchBytes, self.time) = (batchBytes, time)
        points = spool.reader(of: .points, from: progress.points.cursor)
        rows = spool.reader(of: .rows, from: progress.rows.cursor)
    }

    func cursor(in stream: Stream) -> Cursor { (stream == .points ? points : rows).cursor }

    /// One batch in flight and the next one ready.
    private var totalBytes: Int { batchBytes.saturatingAdd(batchBytes) }

    /// Whether a queue's token has room in its equal share of the memory. Failing queues may use only half
    /// of that, which leaves the rest to those that can send.
    func hasMemory(for queue: BucketQueue) -> Bool {
        let share = max(totalBytes / max(queues.activeTokenCount, 1), min(totalBytes, 256 << 10))
        return queue.share.memoryBytes < (queue.trouble == nil ? share : share / 2)
    }

    private func mayLoad(_ queue: BucketQueue) -> Bool {
        queue.backlog.loadedTextBytes < totalBytes && hasMemory(for: queue)
    }

    /// Hands new sections to their queues, and tells `grew` of each. Returns false if more remain.
    func readNewSections(grew: (BucketQueue) -> Void) throws(FileError) -> Bool {
        var isComplete = true
        for (stream, reader) in [(Stream.points, points), (.rows, rows)] {
            let limit = reader.cursor.position + Self.maxScanBytes
            while reader.cursor.position < limit, let entry = try reader.next() {
                counters.countDamaged(entry.lostPoints)
                for item in sections(of: entry) {
                    let queue = queues.queue(for: item.section.source, in: stream)
                    queue.backlog.append(item, mayLoad: mayLoad(queue))
                    grew(queue)
                }
            }
            isComplete = isComplete && reader.backlog == 0
        }
        return isComplete
    }

    /// Reads on from where a queue's unloaded sections begin, until it has `textBytes` in memory. It may stop
    /// sooner, even with none.
    func load(_ queue: BucketQueue, textBytes: Int) throws(FileError) {
        guard let start = queue.backlog.firstUnloaded?.record, queue.backlog.loadedTextBytes < textBytes
        else {
            return
        }
        var scan = Scan(of: queue.key.stream, from: start, by: self)
        scan.join(queue)
        defer { scan.finish() }
        while scan.position - start < Self.maxScanBytes, queue.backlog.hasUnloaded {
            let isEnough = !hasMemory(for: queue) && scan.position - start >= Self.minScanBytes
            if queue.backlog.loadedTextBytes >= textBytes || (isEnough && !queue.backlog.loaded.isEmpty) {
                return
            }
            let hasMore = try scan.next { owner, item in
                guard owner === queue ? owner.backlog.loadedTextBytes < textBytes : mayLoad(owner) else {
                    return false
                }
                owner.backlog.load(item)
                return true
            }
            // Whatever was counted but is not found again has been damaged since.
            guard hasMore else { return counters.countDamaged(queue.backlog.removeUnloaded()) }
        }
    }

    /// Removes the unloaded sections before `boundary` from some queues of one stream, in one read.
    func removeUnloaded(of chosen: [BucketQueue], before boundary: Position, removed: (Section) -> Void)
        throws(FileError)
    {
        guard let stream = chosen.first?.key.stream,
            let start = chosen.compactMap(\.backlog.firstUnloaded?.record).min()
        else { return }
        var scan = Scan(of: stream, from: start, by: self)
        for queue in chosen { scan.join(queue) }
        defer { scan.finish() }
        let serials = Set(chosen.map(\.serial))
        var hasMore = true
        while hasMore, scan.position < boundary {
            hasMore = try scan.next { owner, item in
                guard item.position.record < boundary, serials.contains(owner.serial) else { return false }
                owner.backlog.forgetUnloaded(item)
                removed(item.section)
                return true
            }
        }
    }

    private func sections(of entry: Entry) -> [LoadedSection] {
        let now = time.now
        return entry.sections.enumerated().map { index, section in
            LoadedSection(
                section: section, position: SectionPosition(record: entry.position, index: index),
                storedBytes: section.run.bytes.count + entry.overheadBytes, loadedAt: now)
        }
    }

    /// One read through a part of a main log that has been counted before.
    private struct Scan {
        private let readAhead: ReadAhead
        private let stream: Stream
        private let reader: LogReader
        private let start: Position
        private let end: Position
        /// Queues that have taken each of their unloaded sections since `start`, by serial.
        private var following: [Int: BucketQueue] = [:]
        /// Queues that have missed one, and so can take no later one.
        private var leftBehind: Set<Int> = []

        init(of stream: Stream, from start: Position, by readAhead: ReadAhead) {
            (self.readAhead, self.stream, self.start) = (readAhead, stream, start)
            reader = readAhead.spool.reader(of: .main(stream), from: Cursor(position: start))
            end = readAhead.cursor(in: stream).position
        }

        var position: Position { min(reader.cursor.position, end) }

        mutating func join(_ queue: BucketQueue) { following[queue.serial] = queue }

        /// Offers the next record's unloaded sections to `take`. Returns false at the end.
        mutating func next(_ take: (BucketQueue, LoadedSection) -> Bool) throws(FileError) -> Bool {
            guard position < end, let entry = try reader.next(), entry.position < end else { return false }
            let queues = readAhead.queues
            for item in readAhead.sections(of: entry) {
                guard let queue = queues[queues.key(of: item.section.bucket, in: stream)],
                    queue.backlog.isUnloaded(item), !leftBehind.contains(queue.serial)
                else { continue }
                if following[queue.serial] == nil, queue.backlog.firstUnloaded?.record ?? start < start {
                    leftBehind.insert(queue.serial)
                } else if take(queue, item) {
                    join(queue)
                } else {
                    queue.backlog.skipUnloaded(to: item.position)
                    following[queue.serial] = nil
                    leftBehind.insert(queue.serial)
                }
            }
            return true
        }

        func finish() {
            for queue in following.values {
                queue.backlog.skipUnloaded(to: SectionPosition(record: position))
            }
        }
    }
}
