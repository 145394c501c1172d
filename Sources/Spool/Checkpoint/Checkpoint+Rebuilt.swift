import WeirLineProtocol
import WeirPlatform

extension Checkpoint {
    /// For a new spool, or one that has lost both copies: every reader starts at the oldest record that
    /// is left. No point is lost, but the ledger has to take all that was freed as delivered.
    init(rebuiltFrom shelf: Recovery.Shelf) throws(FileError) {
        self.init()
        let (pointsLog, rowsLog) = (try Survey(.points, on: shelf), try Survey(.rows, on: shelf))
        let consumers = pointsLog.consumers.union(rowsLog.consumers).subtracting([.rollup])
        points = pointsLog.tip(for: consumers.union([.rollup]))
        rows = rowsLog.tip(for: consumers)
        rollupCursor = pointsLog.start(of: .rollup)
        keysSavedBefore = pointsLog.start(of: .rollup).position
        let keysLog = try Survey(.keys, on: shelf)
        keys = keysLog.start(of: .rollup).position..<keysLog.tip.end
        if pointsLog.generation > .unruled {
            rules = [Rules(generation: pointsLog.generation, since: points.end, encoded: [])]
        }

        for consumer in consumers {
            var progress = Progress()
            progress.points.cursor = pointsLog.start(of: consumer)
            progress.rows.cursor = rowsLog.start(of: consumer)
            progress.delivered = progress.points.cursor.total + progress.rows.cursor.total
            upstreams[consumer.name] = progress
        }
        for name in shelf.segments.keys.sorted(by: { $0.folder < $1.folder }) {
            try adopt(name, on: shelf)
        }
    }

    private mutating func adopt(_ name: LogName, on shelf: Recovery.Shelf) throws(FileError) {
        switch name {
        case .main, .keys:
            return
        case .side(let upstream, let stream, let id):
            let survey = try Survey(name, on: shelf)
            guard let bucket = survey.bucket else { return }
            var side = Progress.Side(id: id, stream: stream, bucket: bucket)
            (side.cursor, side.end) = (
                survey.start(of: .upstream(upstream)), survey.tip.cursor(of: .upstream(upstream))
            )
            var progress = upstreams[upstream] ?? Progress()
            progress.sides.append(side)
            progress.nextSideID = max(progress.nextSideID, id + 1)
            progress.delivered = max(progress.delivered - (side.end.total - side.cursor.total), 0)
            upstreams[upstream] = progress
        case .dead(let upstream):
            let survey = try Survey(name, on: shelf)
            upstreams[upstream, default: Progress()].dead = Progress.DeadLetters(
                start: survey.start(of: .upstream(upstream)), end: survey.tip.cursor(of: .upstream(upstream)),
                nextID: Int(clamping: survey.tip.sequence).saturatingAdd(1))
        }
    }
}

/// What one log's records say of themselves.
private struct Survey {
    var tip = Tip()
    /// Those that the newest record keeps count for.
    var consumers: Set<Consumer> = []
    var bucket: Bucket?
    var generation = RuleGeneration.unruled
    private var firstSeen: [Consumer: Cursor] = [:]
    private let start: Position

    init(_ name: LogName, on shelf: Recovery.Shelf) throws(FileError) {
        start = shelf.segments[name]?.first?.start ?? Position(0)
        tip.end = shelf.segments[name]?.last?.start ?? start
        try shelf.scan(name, from: start) { record, range in
            for total in record.totals where firstSeen[total.consumer] == nil {
                firstSeen[total.consumer] = Cursor(position: range.lowerBound, total: total.before)
            }
            tip.advance(past: record, to: max(range.upperBound, tip.end))
            consumers = Set(record.totals.map(\.consumer))
            bucket = record.sections.first?.bucket ?? bucket
            generation = record.sections.reduce(generation) { max($0, $1.rules) }
        }
    }

    func start(of consumer: Consumer) -> Cursor { firstSeen[consumer] ?? Cursor(position: start) }

    func tip(for consumers: Set<Consumer>) -> Tip {
        var result = tip
        result.totals = Dictionary(uniqueKeysWithValues: consumers.map { ($0, tip.cursor(of: $0).total) })
        return result
    }
}
