import WeirPlatform

/// One consumer's share of a record.
public struct Entry: Sendable {
    public var position: Position
    /// Empty when the entry only reports a loss.
    public var sections: [Section] = []
    /// The consumer's points that were in damaged records just before this one.
    public var lostPoints = 0
    public var sequence: UInt64 = 0
    public var reason = ""
    /// What each section takes on disk besides its lines, here or once it is moved to a side log.
    public var overheadBytes = 0
}

/// Reads a log for one consumer. It sees synced records only.
public final class LogReader {
    private let consumer: Consumer
    private let reportDamage: (Range<Position>) -> Void
    private var walker: LogWalker

    /// Just past the last entry. It may have moved on even when `next()` found none.
    public private(set) var cursor: Cursor

    init(
        _ log: Log, for consumer: Consumer, from cursor: Cursor,
        reportDamage: @escaping (Range<Position>) -> Void
    ) {
        self.consumer = consumer
        self.cursor = cursor
        self.reportDamage = reportDamage
        walker = LogWalker(log, from: cursor.position)
    }

    /// The consumer's points that lie ahead.
    public var backlog: Int { max(walker.log.syncedTip.cursor(of: consumer).total - cursor.total, 0) }

    /// Nil when it has caught up. After an error it can be called again.
    public func next() throws(FileError) -> Entry? {
        let tip = walker.log.syncedTip.cursor(of: consumer)
        walker.position = cursor.position
        var missing: Range<Position>?
        var isReported = false

        func loss(before total: Int) -> Int {
            let lost = max(total - cursor.total, 0)
            // Files with nothing for this consumer are freed without waiting for it, so a hole is
            // damage only if the totals say so.
            if lost > 0, !isReported, let missing { reportDamage(missing) }
            return lost
        }

        while tip.total > cursor.total, walker.position < tip.position, let step = try walker.next() {
            switch step {
            case .damage(let range):
                reportDamage(range)
                isReported = true
            case .missing(let range):
                missing = missing ?? range
            case .record(let record, let position):
                guard let total = record.totals.first(where: { $0.consumer == consumer }) else { continue }
                let compressedBytes = record.sections.reduce(0) { $0 + $1.run.bytes.count }
                let overhead = (walker.position - position - compressedBytes) / max(record.sections.count, 1)
                let entry = Entry(
                    position: position, sections: sections(of: record),
                    lostPoints: loss(before: total.before),
                    sequence: record.sequence, reason: record.reason,
                    overheadBytes: max(overhead, Record.minOverheadBytes))
                cursor = Cursor(position: walker.position, total: total.before + total.added)
                if !entry.sections.isEmpty || entry.lostPoints > 0 { return entry }
                (missing, isReported) = (nil, false)
            }
        }

        guard cursor.position <= tip.position else { return nil }
        let lost = loss(before: tip.total)
        cursor = Cursor(position: tip.position, total: cursor.total + lost)
        walker = LogWalker(walker.log, from: tip.position)
        return lost > 0 ? Entry(position: tip.position, lostPoints: lost) : nil
    }

    private func sections(of record: Record) -> [Section] {
        record.sections.filter { $0.consumers.contains(consumer) }.map { section in
            var section = section
            // An upstream may hold a section for long, and sends it compressed.
            if consumer.isUpstream { section.recentText = nil }
            return section
        }
    }
}
