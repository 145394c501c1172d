import WeirLineProtocol
import WeirPlatform

// How a checkpoint stores each upstream's `Progress`. The encoder gives the order of format 2. Format 1
// has no tokens, one dead-letter log, and nothing after the three counters.

extension ByteWriter {
    mutating func progress(_ progress: Progress) {
        for feed in [progress.points, progress.rows] {
            cursor(feed.cursor)
            list(feed.unsettled) { $0.unsettled($1) }
        }
        list(progress.sides) { $0.side($1) }
        count(progress.nextLogID)
        list(progress.dead.logs) { $0.deadLetterLog($1) }
        for number in [progress.dead.nextNumber, progress.dead.lostPoints] { count(number) }
        for number in [progress.delivered, progress.deadLettered, progress.dropped] { count(number) }
        bool(progress.isPaused)
        list(progress.provenBuckets.sorted { $0.key < $1.key }) { writer, proven in
            writer.string(proven.key)
            writer.list(proven.value.sorted()) { $0.string($1.name) }
        }
    }

    private mutating func unsettled(_ unsettled: Progress.Unsettled) {
        string(unsettled.source.bucket.name)
        count(unsettled.first.record.offset)
        count(unsettled.first.index)
        count(unsettled.points)
        string(unsettled.source.token)
        count(unsettled.bytes)
        signed(unsettled.acceptedAt ?? 0)
    }

    private mutating func side(_ side: Progress.Side) {
        count(side.id)
        bool(side.stream == .rows)
        string(side.bucket.name)
        cursor(side.cursor)
        cursor(side.end)
        list(side.bytesByToken.sorted { $0.key < $1.key }) { writer, share in
            writer.string(share.key)
            writer.count(share.value)
        }
        bool(side.isHeld)
    }

    private mutating func deadLetterLog(_ log: Progress.DeadLetterLog) {
        count(log.id)
        string(log.token)
        string(log.bucket?.name ?? "")
        cursor(log.start)
        cursor(log.end)
        list(log.removed) { writer, range in
            writer.count(range.lowerBound)
            writer.count(range.count - 1)
        }
        count(log.removedPoints)
    }
}

extension ByteReader {
    mutating func progress(_ format: FormatVersion) throws -> Progress {
        var progress = Progress()
        for stream in Stream.allCases {
            progress[stream].cursor = try cursor()
            progress[stream].unsettled = try list { try $0.unsettled(format) }
        }
        progress.sides = try list { try $0.side(format) }
        progress.nextLogID = try count()
        switch format {
        case .one:
            var log = Progress.DeadLetterLog(id: 0, token: "", bucket: nil)
            try extent(of: &log)
            (progress.dead.nextNumber, log.removedPoints) = (try count(), try count())
            progress.dead.logs = log.bytes > 0 ? [log] : []
        case .two:
            progress.dead.logs = try list { try $0.deadLetterLog() }
            progress.dead.nextNumber = try count()
        }
        progress.dead.lostPoints = try count()
        (progress.delivered, progress.deadLettered) = (try count(), try count())
        progress.dropped = try count()
        guard format >= .two else { return progress }
        progress.isPaused = try bool()
        let proven = try list { (try $0.string(), Set(try $0.list { Bucket(try $0.string()) })) }
        progress.provenBuckets = Dictionary(proven) { $1 }
        return progress
    }

    private mutating func unsettled(_ format: FormatVersion) throws -> Progress.Unsettled {
        var unsettled = Progress.Unsettled(
            source: Source(bucket: Bucket(try string()), token: ""),
            first: SectionPosition(record: Position(try count()), index: try count()), points: try count(),
            bytes: 0, acceptedAt: nil)
        guard format >= .two else { return unsettled }
        (unsettled.source.token, unsettled.bytes) = (try string(), try count())
        if case let time = try signed(), time != 0 { unsettled.acceptedAt = time }
        return unsettled
    }

    private mutating func side(_ format: FormatVersion) throws -> Progress.Side {
        var side = Progress.Side(
            id: try count(), stream: try bool() ? .rows : .points, bucket: Bucket(try string()))
        (side.cursor, side.end) = (try cursor(), try cursor())
        guard format >= .two else { return side }
        side.bytesByToken = Dictionary(try list { (try $0.string(), try $0.count()) }) { $1 }
        side.isHeld = try bool()
        return side
    }

    private mutating func deadLetterLog() throws -> Progress.DeadLetterLog {
        let (id, token, bucket) = (try count(), try string(), try string())
        var log = Progress.DeadLetterLog(id: id, token: token, bucket: bucket.isEmpty ? nil : Bucket(bucket))
        try extent(of: &log)
        log.removedPoints = try count()
        return log
    }

    private mutating func extent(of log: inout Progress.DeadLetterLog) throws {
        (log.start, log.end) = (try cursor(), try cursor())
        log.removed = try list { reader in
            let first = try reader.count()
            return first...first + (try reader.count())
        }
    }
}
