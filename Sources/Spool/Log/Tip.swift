/// The end of a log, and what its records add up to.
struct Tip: Equatable, Sendable {
    var end = Position(0)
    /// Every point so far, for each consumer that the log keeps count for.
    var totals: [Consumer: Int] = [:]
    var sequence: UInt64 = 0
    var rollupCursor = Cursor()

    func cursor(of consumer: Consumer) -> Cursor { Cursor(position: end, total: totals[consumer] ?? 0) }

    /// The oldest position that a consumer at `cursor` needs. One that has had all its points needs
    /// nothing, however far behind its cursor is.
    func neededFrom(_ cursor: Cursor, by consumer: Consumer) -> Position {
        cursor.total >= totals[consumer] ?? 0 ? end : cursor.position
    }

    /// Fills in the running totals of a record that is to follow.
    func number(_ record: inout Record) {
        record.totals = totals.sorted { $0.key.name < $1.key.name }.map { consumer, before in
            let added = record.sections.reduce(0) { $0 + ($1.consumers.contains(consumer) ? $1.points : 0) }
            // The rollup picks its points from a section, so its count comes from whoever chose them.
            return Record.Total(
                consumer: consumer, before: before, added: consumer == .rollup ? record.rollupPoints : added)
        }
    }

    mutating func advance(past record: Record, to end: Position) {
        self.end = end
        for total in record.totals { totals[total.consumer] = total.before + total.added }
        sequence = record.sequence
        rollupCursor = record.rollupCursor
    }
}
