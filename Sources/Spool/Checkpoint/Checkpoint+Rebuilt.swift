import WeirPlatform

extension Checkpoint {
    /// For a new spool, or one that has lost both copies: every reader starts at the oldest record that
    /// is left. No point is lost, but the ledger must assume that every freed point was delivered.
    init(rebuiltFrom inventory: Recovery.SegmentInventory) throws(FileError) {
        self.init()
        let (pointsLog, rowsLog) = (
            try LogSummary(.points, on: inventory), try LogSummary(.rows, on: inventory)
        )
        let consumers = pointsLog.consumers.union(rowsLog.consumers).filter(\.isUpstream)
        points = pointsLog.tip(for: consumers.union(pointsLog.consumers).union([.rollup]))
        rows = rowsLog.tip(for: consumers)
        rollupCursor = pointsLog.start(of: .rollup)
        keysSavedBefore = pointsLog.start(of: .rollup).position
        let keysLog = try LogSummary(.keys, on: inventory)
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
        for name in inventory.segments.keys.sorted(by: { $0.folder < $1.folder }) {
            try adopt(name, on: inventory)
        }
    }

    private mutating func adopt(_ name: LogName, on inventory: Recovery.SegmentInventory) throws(FileError) {
        switch name {
        case .main, .keys:
            return
        case .side(let upstream, let stream, let id):
            let summary = try LogSummary(name, on: inventory)
            guard let bucket = summary.source?.bucket else { return }
            var side = Progress.Side(id: id, stream: stream, bucket: bucket)
            (side.cursor, side.end) = (
                summary.start(of: .upstream(upstream)), summary.tip.cursor(of: .upstream(upstream))
            )
            var progress = upstreams[upstream] ?? Progress()
            progress.sides.append(side)
            progress.nextLogID = max(progress.nextLogID, id + 1)
            progress.delivered = max(progress.delivered - (side.end.total - side.cursor.total), 0)
            upstreams[upstream] = progress
        case .dead(let upstream, let id):
            let summary = try LogSummary(name, on: inventory)
            var log = Progress.DeadLetterLog(id: id, token: summary.source?.token ?? "", bucket: nil)
            (log.start, log.end) = (
                summary.start(of: .upstream(upstream)), summary.tip.cursor(of: .upstream(upstream))
            )
            var progress = upstreams[upstream] ?? Progress()
            progress.dead.logs.append(log)
            progress.dead.nextNumber = max(
                progress.dead.nextNumber, Int(clamping: summary.tip.sequence).saturatingAdd(1))
            progress.nextLogID = max(progress.nextLogID, id + 1)
            upstreams[upstream] = progress
        }
    }
}

/// What one log's records say of themselves.
private struct LogSummary {
    var tip = Tip()
    /// Those that the newest record keeps count for.
    var consumers: Set<Consumer> = []
    var source: Source?
    var generation = RuleGeneration.unruled
    private var firstSeen: [Consumer: Cursor] = [:]
    private let start: Position

    init(_ name: LogName, on inventory: Recovery.SegmentInventory) throws(FileError) {
        start = inventory.segments[name]?.first?.start ?? Position(0)
        tip.end = inventory.segments[name]?.last?.start ?? start
        try inventory.scan(name, from: start) { record, range in
            for total in record.totals where firstSeen[total.consumer] == nil {
                firstSeen[total.consumer] = Cursor(position: range.lowerBound, total: total.before)
            }
            tip.advance(past: record, to: max(range.upperBound, tip.end))
            consumers = Set(record.totals.map(\.consumer))
            source = record.sections.first?.source ?? source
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
