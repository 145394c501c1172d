import LineProtocol
import Platform

/// What the points read since the last commit add to their windows.
///
/// Adding a point never touches the disk, whatever its window holds there. A commit merges the tally
/// into the stored windows and starts an empty one, which is also how memory is kept bounded.
struct Tally: ~Copyable {
    /// A changed row, with the keys by which changes are put in the order of the store.
    struct Change {
        let window: Int64
        let hash: UInt64
        let stream: UInt32
        fileprivate let row: UInt32
    }

    struct Row: BitwiseCopyable {
        let window: Int64
        let firstArrival: Int64
        let group: UInt32
        var firstCell = Cells.none
    }

    var index: SeriesIndex
    /// No row here is due before this.
    private(set) var earliestDueTime: Int64?

    private var batch = LineBatch()
    private var rows = Arena<Row>()
    private var rowsByGroupAndWindow: PairTable
    private var cells = Cells()
    private var cellsByRowAndField: PairTable
    /// Fields' keys as lines spell them, in the scope of their rule.
    private var fieldKeys: NameTable
    /// For each of those, the number of its one spelling, or none if the rule does not take it.
    private var fieldsByKey = Arena<UInt32>()

    init(seed: UInt64) {
        index = SeriesIndex(seed: seed)
        rowsByGroupAndWindow = PairTable(seed: seed)
        cellsByRowAndField = PairTable(seed: seed)
        fieldKeys = NameTable(seed: seed)
    }

    /// Includes the list of changes that a commit will make.
    var usedBytes: Int {
        index.usedBytes + rows.usedBytes + rowsByGroupAndWindow.usedBytes + cells.usedBytes
            + cellsByRowAndField.usedBytes + fieldKeys.usedBytes + fieldsByKey.usedBytes
            + rows.count * MemoryLayout<Change>.stride * 3 / 2
    }

    // MARK: Adding

    /// Adds the finished lines that begin in `starts`. Returns where the next begins, and how many of
    /// them some rule took.
    mutating func addLines(
        of text: Span<UInt8>, beginningIn starts: Range<Int>, source: Int, arrival: Int64
    ) -> (end: Int, points: Int) {
        let end = batch.parse(text, beginningIn: starts)
        index.findTargets(of: &batch, in: text, source: source)
        let points = findRows(arrival: arrival)
        findCells(in: text)
        updateCells(from: text)
        return (end, points)
    }

    /// Returns how many lines some rule takes.
    private mutating func findRows(arrival: Int64) -> Int {
        var points = 0
        for line in 0..<batch.lines.count {
            let targets = batch.lines[line].targets.indices
            if !targets.isEmpty { points &+= 1 }
            for number in targets {
                let target = index.targets[number]
                let window = RulePlan.windowNumber(
                    of: batch.lines[line].timestamp, length: target.windowNanoseconds)
                rowsByGroupAndWindow.prefetch(Int(target.group), window)
                batch.visits.append(LineBatch.Visit(target: target, line: line, window: window))
            }
        }
        for number in 0..<batch.visits.count {
            let visit = batch.visits[number]
            let known = rowsByGroupAndWindow.value(of: Int(visit.target.group), visit.window)
            let row = known ?? addRow(visit.target, window: visit.window, arrival: arrival)
            rows.prefetch(row)
            batch.visits[number].row = row
        }
        return points
    }

    private mutating func findCells(in text: Span<UInt8>) {
        for number in 0..<batch.visits.count {
            let visit = batch.visits[number]
            let first = rows[visit.row].firstCell
            guard first != Cells.none else { continue }
            cells.prefetch(from: Int(first), count: min(batch.lines[visit.line].values.indices.count, 16))
        }
        for number in 0..<batch.visits.count {
            let visit = batch.visits[number]
            var (previous, expected) = (Cells.none, rows[visit.row].firstCell)
            for position in batch.lines[visit.line].values.indices {
                let value = batch.values[position]
                // A series nearly always repeats its fields in the same order, which saves looking them up.
                var cell = Int(expected)
                if expected == Cells.none
                    || !text.holds(fieldKeys.name(cells.field(of: cell)), at: value.key.indices)
                {
                    let key = text.extracting(value.key.indices)
                    guard
                        let found = self.cell(
                            for: key, row: visit.row, rule: Int(visit.target.rule), after: previous)
                    else { continue }
                    cell = found
                }
                (previous, expected) = (UInt32(cell), cells[after: cell])
                if visit.target.needs.contains(.sketch), let number = value.number {
                    cells.prefetchBin(of: number, in: cell)
                }
                batch.updates.append(
                    LineBatch.Update(
                        visit: UInt32(number), value: UInt32(position), cell: previous,
                        needs: visit.target.needs))
            }
        }
    }

    private mutating func updateCells(from text: Span<UInt8>) {
        for number in 0..<batch.updates.count {
            let update = batch.updates[number]
            let (value, cell) = (batch.values[Int(update.value)], Int(update.cell))
            if let number = value.number {
                cells.add(number, to: cell, keepingSketch: update.needs.contains(.sketch))
                if update.needs.subtracting(.sketch).isEmpty { continue }
            }
            let visit = batch.visits[Int(update.visit)]
            let time = batch.lines[visit.line].timestamp
            if let number = value.number {
                cells.addExtras(number, at: time, to: cell, plan: index.rules[Int(visit.target.rule)])
            } else {
                cells.add(
                    text: text.extracting(value.text.indices), at: time, to: cell,
                    keepingEnds: update.needs.contains(.ends))
            }
        }
    }

    @inline(never) private mutating func addRow(_ target: SeriesIndex.Target, window: Int64, arrival: Int64)
        -> Int
    {
        let row = rows.append(Row(window: window, firstArrival: arrival, group: target.group))
        rowsByGroupAndWindow.insert(row, of: Int(target.group), window)
        let plan = index.rules[Int(target.rule)]
        let due = plan.earliestDueTime(windowEnd: plan.range(ofWindow: window).upperBound, arrival: arrival)
        earliestDueTime = min(earliestDueTime ?? due, due)
        return row
    }

    /// Nil if the rule does not take the field. A new cell is linked in after `previous`.
    @inline(never)
    private mutating func cell(for key: Span<UInt8>, row: Int, rule: Int, after previous: UInt32) -> Int? {
        guard let field = field(for: key, rule: rule) else { return nil }
        if let known = cellsByRowAndField.value(of: row, Int64(field)) { return known }
        let isFirst = previous == Cells.none
        let cell = cells.append(
            field: field, next: isFirst ? rows[row].firstCell : cells[after: Int(previous)])
        if isFirst { rows[row].firstCell = UInt32(cell) } else { cells[after: Int(previous)] = UInt32(cell) }
        cellsByRowAndField.insert(cell, of: row, Int64(field))
        return cell
    }

    private mutating func field(for key: Span<UInt8>, rule: Int) -> Int? {
        if let known = fieldKeys.number(of: key, in: rule) {
            return fieldsByKey[known] == Cells.none ? nil : Int(fieldsByKey[known])
        }
        let name = index.rules[rule].fieldName(of: key)
        var field: Int?
        if let name {
            field =
                key.holds(name.span, at: key.indices)
                ? fieldKeys.count : self.field(for: name.span, rule: rule)
        }
        fieldKeys.insert(key, in: rule)
        fieldsByKey.append(field.map(UInt32.init) ?? Cells.none)
        return field
    }

    // MARK: Reading

    /// The changed rows by stream, window, hash and tags.
    func changes(salt: UInt64) -> [Change] {
        var changes: [Change] = []
        changes.reserveCapacity(rows.count)
        for row in 0..<rows.count where rows[row].firstCell != Cells.none {
            let group = Int(rows[row].group)
            let hash = hash64(index.groups.name(group), seed: salt)
            changes.append(
                Change(
                    window: rows[row].window, hash: hash, stream: UInt32(index.groups.scope(group)),
                    row: UInt32(row)))
        }
        changes.sort { left, right in
            if left.stream != right.stream { return left.stream < right.stream }
            if left.window != right.window { return left.window < right.window }
            if left.hash != right.hash { return left.hash < right.hash }
            return tags(of: left).lexicographicallyPrecedes(tags(of: right))
        }
        return changes
    }

    func tags(of change: Change) -> [UInt8] { [UInt8](index.groups.name(Int(rows[Int(change.row)].group))) }

    func firstArrival(of change: Change) -> Int64 { rows[Int(change.row)].firstArrival }

    /// The row's fields whose names pass `isWanted`, ascending by name.
    func fields(of change: Change, plan: RulePlan, where isWanted: (Span<UInt8>) -> Bool) -> [FieldSummary] {
        var wanted: [Int] = []
        var cell = rows[Int(change.row)].firstCell
        while cell != Cells.none {
            if isWanted(fieldKeys.name(cells.field(of: Int(cell)))) { wanted.append(Int(cell)) }
            cell = cells[after: Int(cell)]
        }
        wanted.sort { fieldKeys.name(cells.field(of: $0)).precedes(fieldKeys.name(cells.field(of: $1))) }
        return wanted.map {
            cells.summary(of: $0, named: [UInt8](fieldKeys.name(cells.field(of: $0))), plan: plan)
        }
    }
}
