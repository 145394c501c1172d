import WeirCompression
import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// Moving a stuck bucket's lines out of the main logs, and sending them from where they went.
extension Courier {
    /// Each move costs a sync, so a step makes only a few, and other buckets get their turns between.
    func moveBlockingLanesAside() throws(SpoolError) {
        var movesLeft = 8
        for lane in orderedLanes where movesLeft > 0 && hasSideLogToSpare(for: lane) {
            guard try SpoolError.wrap({ () throws(FileError) in try isInTheWay(lane) }) else { continue }
            do throws(SpoolError) {
                while movesLeft > 0, hasSideLogToSpare(for: lane) {
                    try moveOldestAside(of: lane)
                    movesLeft -= 1
                    resumeAt = time.now
                }
            } catch .full {
                // The next checkpoint may free what earlier moves have left behind.
                resumeAt = resumeAt ?? time.now + .milliseconds(250)
            }
        }
    }

    private func hasSideLogToSpare(for lane: Lane) -> Bool {
        guard let bucket = lane.waiting.first?.section.bucket else { return false }
        return progress.sides.count < Self.mostSideLogs || sideIndex(of: bucket, in: lane) != nil
    }

    private func sideIndex(of bucket: Bucket, in lane: Lane) -> Int? {
        progress.sides.firstIndex { $0.stream == lane.key.stream && $0.bucket == bucket }
    }

    private func isInTheWay(_ lane: Lane) throws(FileError) -> Bool {
        guard let oldest = lane.waiting.first, !lane.isInFlight || !lane.sideIDs.isEmpty else { return false }
        let isCongested = congested.contains(lane.key.stream)
        switch lane.trouble {
        case .held:
            return isCongested || time.now >= oldest.since + upstream.flushInterval
        case .failing(_, isAlone: true) where lane.backoff.failures >= 3:
            // Other buckets go on, and this one would keep the log from being freed behind them.
            return isCongested || lane.sideIDs.isEmpty || isPinning(lane)
        case .failing:
            // In an outage every bucket fails, and copying the backlog would help none.
            return isCongested && backoff.failures == 0 ? try isAnotherBucketWaiting(behind: lane) : false
        case nil:
            // It is working off its side logs. New lines wait in memory if they can, so that those end.
            guard !lane.sideIDs.isEmpty else { return false }
            return isCongested ? try isAnotherBucketWaiting(behind: lane) : isPinning(lane)
        }
    }

    /// True if it holds back a whole segment that everything else has passed.
    private func isPinning(_ lane: Lane) -> Bool {
        let stream = lane.key.stream
        guard let oldest = lane.waiting.first, let reader = readers[stream] else { return false }
        return spool.endOfSegment(of: .main(stream), at: oldest.record) < reader.cursor.position
    }

    private func isAnotherBucketWaiting(behind lane: Lane) throws(FileError) -> Bool {
        let stream = lane.key.stream
        guard let cursor = readers[stream]?.cursor else { return false }
        let scout =
            scouts[stream].flatMap { $0.isAhead(of: cursor) ? $0 : nil }
            ?? Scout(spool.reader(of: .main(stream), for: .upstream(name), from: cursor))
        scouts[stream] = scout
        let finding = try scout.find(from: cursor.position) { bucket in
            let key = Lane.Key(stream: stream, bucket: upstream.mapped(bucket))
            return key != lane.key && lanes[key]?.trouble == nil
        }
        if finding == .stillLooking { resumeAt = time.now }
        return finding == .found
    }

    /// Each of the clients' buckets has a side log of its own, so that a change to `bucket_map` can
    /// send them different ways.
    private func moveOldestAside(of lane: Lane) throws(SpoolError) {
        guard let first = lane.waiting.first?.section else { return }
        let known = sideIndex(of: first.bucket, in: lane)
        var side =
            known.map { progress.sides[$0] }
            ?? Progress.Side(id: progress.nextSideID, stream: lane.key.stream, bucket: first.bucket)
        // Lines take their room twice until the main log is freed, and a full spool has little to spare.
        var room = spool.limits.segmentBytes / 2
        let moving = lane.waiting.prefix { item in
            defer { room -= item.section.run.bytes.count + 128 }
            return room > 0 && item.section.bucket == first.bucket
        }
        side.end = try spool.append(
            moving.map { Spool.Item($0.section, sequence: $0.order) }, to: log(of: side), for: name)

        if lane.sideIDs.isEmpty { (lane.batch, lane.oldestInSides) = (nil, first.acceptedAt) }
        if let known {
            progress.sides[known] = side
        } else {
            progress.sides.append(side)
            progress.nextSideID += 1
            lane.sideIDs.append(side.id)
        }
        lane.removeOldest(moving.count)
    }

    func log(of side: Progress.Side) -> LogName { .side(upstream: name, side.stream, id: side.id) }

    /// The oldest sections of a lane's side logs, in the order that they were accepted.
    func batchFromSides(of lane: Lane) throws(FileError) -> Batch {
        var heads: [(id: Int, reader: LogReader, entry: Entry)] = []
        var cursors: [Int: Cursor] = [:]
        func advance(_ id: Int, _ reader: LogReader) throws(FileError) {
            cursors[id] = reader.cursor
            if let entry = try reader.next() {
                heads.append((id, reader, entry))
            } else {
                cursors[id] = reader.cursor
            }
        }
        for side in progress.sides where lane.sideIDs.contains(side.id) {
            try advance(side.id, spool.reader(of: log(of: side), for: .upstream(name), from: side.cursor))
        }

        // A bucket that is held will most likely refuse again, so it is asked with little.
        let limitBytes = lane.isHeld ? min(batchBytes, 64 << 10) : batchBytes
        var sections: [Section] = []
        var (bytes, lostPoints) = (0, 0)
        while let oldest = heads.indices.min(by: { heads[$0].entry.sequence < heads[$1].entry.sequence }) {
            let (id, reader, entry) = heads.remove(at: oldest)
            bytes += entry.sections.reduce(0) { $0 + $1.run.textBytes }
            guard sections.isEmpty || bytes <= limitBytes else { break }
            sections += entry.sections
            lostPoints += entry.lostPoints
            try advance(id, reader)
        }
        lane.oldestInSides = sections.first?.acceptedAt
        return Batch(
            sections, from: .sides(cursors, lostPoints: lostPoints), signsUnsigned: upstream.api == .v1)
    }

    /// Moves a side log's cursor, and lets go of the log if that is its end.
    func advanceSide(_ id: Int, of lane: Lane, to cursor: Cursor) {
        guard let index = progress.sides.firstIndex(where: { $0.id == id }) else { return }
        progress.sides[index].cursor = cursor
        guard cursor.position >= progress.sides[index].end.position else { return }
        progress.sides.remove(at: index)
        lane.sideIDs.removeAll { $0 == id }
    }
}
