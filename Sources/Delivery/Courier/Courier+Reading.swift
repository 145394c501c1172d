import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// From the main logs into lanes.
extension Courier {
    /// One batch in flight and the next one ready.
    private var readAheadBytes: Int { upstream.batchBytes.saturatingAdd(upstream.batchBytes) }

    func lane(for bucket: Bucket, of stream: Stream) -> Lane {
        let key = Lane.Key(stream: stream, bucket: upstream.mapped(bucket))
        let lane = lanes[key] ?? Lane(key)
        lanes[key] = lane
        return lane
    }

    /// Makes the lanes that `progress` describes, by reading the unsettled sections again.
    func restore() throws(FileError) {
        var found: [(Stream, Lane.Waiting)] = []
        var lostPoints = 0
        for stream in Stream.allCases where !progress[stream].unsettled.isEmpty {
            let feed = progress[stream]
            lostPoints += feed.unsettled.reduce(0) { $0 + $1.points }
            let reader = spool.reader(
                of: .main(stream), for: .upstream(name), from: Cursor(position: feed.start))
            while reader.cursor.position < feed.cursor.position, let entry = try reader.next(),
                entry.position < feed.cursor.position
            {
                for item in waiting(in: entry)
                where feed.isPending(item.section.bucket, record: item.record, section: item.index) {
                    found.append((stream, item))
                    lostPoints -= item.section.points
                }
            }
        }

        for side in progress.sides { lane(for: side.bucket, of: side.stream).sideIDs.append(side.id) }
        for (stream, item) in found { lane(for: item.section.bucket, of: stream).enqueue(item) }
        countAsDamaged(lostPoints)
        for stream in Stream.allCases {
            readers[stream] = spool.reader(
                of: .main(stream), for: .upstream(name), from: progress[stream].cursor)
        }
    }

    func readAhead() throws(FileError) {
        for stream in Stream.allCases {
            guard let reader = readers[stream] else { continue }
            var weight = lanes.values.reduce(0) { $0 + ($1.key.stream == stream ? $1.weight : 0) }
            while weight < readAheadBytes, let entry = try reader.next() {
                weight += enqueue(entry, of: stream)
            }
            if weight >= readAheadBytes, reader.backlog > 0 {
                congested.insert(stream)
            } else {
                congested.remove(stream)
            }
        }
    }

    /// Returns the weight that it added.
    @discardableResult
    func enqueue(_ entry: Entry, of stream: Stream) -> Int {
        countAsDamaged(entry.lostPoints)
        return waiting(in: entry).reduce(0) { added, item in
            let lane = lane(for: item.section.bucket, of: stream)
            let before = lane.weight
            lane.enqueue(item)
            return added + lane.weight - before
        }
    }

    private func waiting(in entry: Entry) -> [Lane.Waiting] {
        let now = time.now
        return entry.sections.enumerated().map {
            Lane.Waiting(section: $1, record: entry.position, index: $0, since: now)
        }
    }

    func countAsDamaged(_ points: Int) { drop(points, because: "they were in a damaged part of the spool") }

    func drop(_ points: Int, because reason: String, sample: Section? = nil) {
        guard points > 0 else { return }
        progress.dropped += points
        logger.error("dropped points", ["upstream": name, "points": "\(points)", "reason": reason])
        report(HookEvent(kind: .drop, upstream: name, reason: reason, points: points, lines: sample))
    }
}
