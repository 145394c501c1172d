import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// An upstream's side logs: where a queue's oldest lines wait once they have been moved out of a main log.
///
/// Each client's bucket has its own, so that a change to `bucket_map` can send them different ways.
final class SideLogs {
    /// The oldest sections of a queue's side logs, and where each log will stand once they are settled.
    struct Prefix {
        fileprivate(set) var sections: [Section] = []
        /// Points that were in damaged records among them.
        fileprivate(set) var lostPoints = 0
        fileprivate var cursors: [Int: Cursor] = [:]
    }

    private struct Log {
        var side: Progress.Side
        var oldestAcceptedAt: Int64?
        /// Where `sample` goes on.
        var sampleCursor: Cursor?
    }

    private let spool: UpstreamHandle
    private let ids: LogIDs
    private var logs: [BucketQueue.Key: [Log]] = [:]

    init(spool: UpstreamHandle, ids: LogIDs) { (self.spool, self.ids) = (spool, ids) }

    func holdsLines(of queue: BucketQueue) -> Bool { logs[queue.key] != nil }

    func oldestAcceptedAt(of queue: BucketQueue) -> Int64? {
        logs[queue.key]?.lazy.compactMap(\.oldestAcceptedAt).min()
    }

    /// For the checkpoint.
    func sides(of queue: BucketQueue) -> [Progress.Side] { logs[queue.key]?.map(\.side) ?? [] }

    func restore(_ side: Progress.Side, to queue: BucketQueue) {
        logs[queue.key, default: []].append(Log(side: side))
    }

    func markHeld(_ isHeld: Bool, _ queue: BucketQueue) {
        for index in logs[queue.key]?.indices ?? 0..<0 { logs[queue.key]?[index].side.isHeld = isHeld }
    }

    /// Takes the chosen buckets' logs from a queue.
    func remove(from queue: BucketQueue, where isChosen: (Bucket) -> Bool) -> [Progress.Side] {
        let chosen = sides(of: queue).filter { isChosen($0.bucket) }
        update(queue) { $0.removeAll { isChosen($0.side.bucket) } }
        return chosen
    }

    /// Moves some of a queue's oldest loaded sections, with one sync.
    func moveOldest(of queue: BucketQueue) throws(SpoolError) {
        guard let first = queue.backlog.loaded.first?.section else { return }
        let known = logs[queue.key]?.first { $0.side.bucket == first.bucket }
        var log =
            known
            ?? Log(
                side: Progress.Side(id: ids.next, stream: queue.key.stream, bucket: first.bucket),
                oldestAcceptedAt: first.acceptedAt)
        // Lines take their room twice until the main log is freed, and a full spool has little to spare.
        var room = spool.limits.segmentBytes / 2
        let moving = queue.backlog.loaded.prefix { item in
            defer { room -= item.section.run.bytes.count + 128 }
            return room > 0 && item.section.bucket == first.bucket
        }
        log.side.end = try spool.append(
            moving.map { UpstreamHandle.Item($0.section, sequence: $0.position.order) },
            to: name(of: log.side))

        if known == nil {
            ids.advance()
            log.side.isHeld = queue.isStuck
        }
        for item in moving {
            log.side.bytesByToken[item.section.token, default: 0] += item.section.run.bytes.count
        }
        // A batch that was made from these sections would settle them a second time.
        if !holdsLines(of: queue) { queue.endBatch() }
        update(queue) { $0 = $0.filter { $0.side.id != log.side.id } + [log] }
        queue.backlog.removeOldest(moving.count)
    }

    /// The oldest sections, in the order that they were accepted, as many as fit in one request.
    func prefix(of queue: BucketQueue, within limit: Batch.Limit) throws(FileError) -> Prefix {
        var prefix = Prefix()
        var room = Batch.Room(within: limit)
        var heads: [(id: Int, reader: LogReader, entry: Entry)] = []
        func advance(_ id: Int, _ reader: LogReader) throws(FileError) {
            let before = reader.cursor
            let entry = try reader.next()
            prefix.cursors[id] = entry == nil ? reader.cursor : before
            if let entry { heads.append((id, reader, entry)) }
        }
        for side in sides(of: queue) {
            try advance(side.id, spool.reader(of: name(of: side), from: side.cursor))
        }
        while let oldest = heads.indices.min(by: { heads[$0].entry.sequence < heads[$1].entry.sequence }) {
            let (id, reader, entry) = heads.remove(at: oldest)
            guard entry.sections.allSatisfy({ room.takes($0) }) else { break }
            prefix.sections += entry.sections
            prefix.lostPoints += entry.lostPoints
            try advance(id, reader)
        }
        update(queue) { logs in
            for index in logs.indices { logs[index].oldestAcceptedAt = prefix.sections.first?.acceptedAt }
        }
        return prefix
    }

    /// The sections of one log that start before `boundary`.
    func prefix(of side: Progress.Side, before boundary: Position) throws(FileError) -> Prefix {
        var prefix = Prefix()
        let reader = spool.reader(of: name(of: side), from: side.cursor)
        while reader.cursor.position < boundary, let entry = try reader.next() {
            prefix.sections += entry.sections
            prefix.lostPoints += entry.lostPoints
        }
        prefix.cursors[side.id] = reader.cursor
        return prefix
    }

    /// Moves past sections that are settled, and lets go of each log that is then at its end.
    func remove(_ prefix: Prefix, from queue: BucketQueue) {
        update(queue) { logs in
            for section in prefix.sections {
                guard let index = logs.firstIndex(where: { $0.side.bucket == section.bucket }) else {
                    continue
                }
                let left = logs[index].side.bytesByToken[section.token, default: 0] - section.run.bytes.count
                logs[index].side.bytesByToken[section.token] = left > 0 ? left : nil
            }
            for index in logs.indices {
                logs[index].side.cursor = prefix.cursors[logs[index].side.id] ?? logs[index].side.cursor
            }
            logs.removeAll { $0.side.cursor.position >= $0.side.end.position }
        }
    }

    /// A random section and the last one from the next part of each log. Repeated calls go round the whole log.
    func sample(of queue: BucketQueue, using random: inout SeededRandom) throws(FileError) -> [Section] {
        var found: [Section] = []
        for (index, log) in (logs[queue.key] ?? []).enumerated() {
            let start = log.sampleCursor.flatMap { $0.position > log.side.cursor.position ? $0 : nil }
            let reader = spool.reader(of: name(of: log.side), from: start ?? log.side.cursor)
            let limit = reader.cursor.position + (2 << 20)
            var sections: [Section] = []
            while reader.cursor.position < limit, let entry = try reader.next() { sections += entry.sections }
            logs[queue.key]?[index].sampleCursor = reader.backlog > 0 ? reader.cursor : nil
            found += [sections.last, sections.randomElement(using: &random)].compactMap { $0 }
        }
        return found
    }

    private func update(_ queue: BucketQueue, _ change: (inout [Log]) -> Void) {
        var own = logs.removeValue(forKey: queue.key) ?? []
        change(&own)
        if !own.isEmpty { logs[queue.key] = own }
    }

    private func name(of side: Progress.Side) -> LogName {
        .side(upstream: spool.name, side.stream, id: side.id)
    }
}

/// Numbers an upstream's side logs and dead-letter logs.
final class LogIDs {
    private(set) var next: Int

    init(next: Int) { self.next = next }

    /// Call it once the log has been written. Until then its id is used again, which leaves no stray files.
    func advance() { next += 1 }
}
