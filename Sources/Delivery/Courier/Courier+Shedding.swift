import WeirPlatform
import WeirSpool

/// `when_full = "drop_oldest"`.
extension Courier {
    private static let reason = "the spool is full, and when_full is drop_oldest"

    func shed() throws(FileError) {
        save()
        while let sacrifice = spool.nextSacrifice(of: name) {
            let before = progress
            switch sacrifice {
            case .main(let stream, let boundary): try shed(stream, before: boundary)
            case .side(let id, let boundary): try shedSide(id, before: boundary)
            }
            save()
            guard progress != before else { return }
        }
    }

    private func shed(_ stream: Stream, before boundary: Position) throws(FileError) {
        var points = 0
        var sample: Section?
        defer { drop(points, because: Self.reason, sample: sample) }
        for lane in orderedLanes where lane.key.stream == stream {
            let lost = lane.waiting.prefix { $0.record < boundary }.map(\.section)
            guard !lost.isEmpty else { continue }
            // The answer to a batch that is given up counts for nothing.
            if lane.sideIDs.isEmpty { lane.batch = nil }
            lane.removeOldest(lost.count)
            (points, sample) = (points + lost.points, sample ?? lost.first)
        }
        while let reader = readers[stream], reader.cursor.position < boundary, let entry = try reader.next() {
            guard entry.position < boundary else {
                enqueue(entry, of: stream)
                break
            }
            countAsDamaged(entry.lostPoints)
            (points, sample) = (points + entry.sections.points, sample ?? entry.sections.first)
        }
    }

    private func shedSide(_ id: Int, before boundary: Position) throws(FileError) {
        guard let side = progress.sides.first(where: { $0.id == id }) else { return }
        let reader = spool.reader(of: log(of: side), for: .upstream(name), from: side.cursor)
        var sample: Section?
        while reader.cursor.position < boundary, let entry = try reader.next() {
            sample = sample ?? entry.sections.first
        }
        let lane = lane(for: side.bucket, of: side.stream)
        lane.batch = nil
        advanceSide(id, of: lane, to: reader.cursor)
        drop(reader.cursor.total - side.cursor.total, because: Self.reason, sample: sample)
    }
}
