import WeirLineProtocol
import WeirPlatform

/// The fields of one row after another, for rows that have only totals.
///
/// Rows nearly always have the same fields as the row before, so the list and its names are reused.
struct PlainFields {
    /// Wider rows are rare, and may need cutting.
    private static var maxFields: Int { 256 }

    /// Ascending by name.
    var fields: [FieldSummary] = []

    /// In the order of the row's cells: each one's field in the memtable, and its position in `fields`.
    private var layout: [(field: Int, position: Int)] = []

    /// False if the change has more than totals. All calls must be for the same memtable.
    mutating func load(_ change: Change, from memtable: borrowing Memtable) -> Bool {
        guard let first = memtable.firstPlainCell(of: change) else { return false }
        if copyTotals(from: first, in: memtable) { return true }
        var (cell, found) = (first, [Int]())
        while cell != Cells.none {
            guard found.count < Self.maxFields, memtable.cells.totals(ofPlain: Int(cell)) != nil else {
                return false
            }
            found.append(memtable.cells.field(of: Int(cell)))
            cell = memtable.cells[after: Int(cell)]
        }
        let order = found.indices.sorted {
            memtable.fieldKeys.name(found[$0]).precedes(memtable.fieldKeys.name(found[$1]))
        }
        fields = order.map { FieldSummary(name: [UInt8](memtable.fieldKeys.name(found[$0]))) }
        layout = found.map { ($0, 0) }
        for (position, index) in order.enumerated() { layout[index].position = position }
        return copyTotals(from: first, in: memtable)
    }

    /// False, and the fields are then meaningless, unless the stored row has the same fields and only totals.
    mutating func merge(earlier row: StoredRow, in chunk: [UInt8]) -> Bool {
        var reader = ByteReader(chunk, offset: row.fields.indices.lowerBound)
        for index in fields.indices {
            guard reader.offset < row.fields.indices.upperBound,
                var totals = try? fields[index].readTotals(from: &reader)
            else { return false }
            totals.merge(fields[index].totals)
            fields[index].totals = totals
        }
        return reader.offset == row.fields.indices.upperBound
    }

    private mutating func copyTotals(from first: UInt32, in memtable: borrowing Memtable) -> Bool {
        var cell = first
        for (field, position) in layout {
            guard cell != Cells.none, memtable.cells.field(of: Int(cell)) == field,
                let totals = memtable.cells.totals(ofPlain: Int(cell))
            else { return false }
            fields[position].totals = totals
            cell = memtable.cells[after: Int(cell)]
        }
        return cell == Cells.none
    }
}
