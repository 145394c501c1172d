import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// Aggregates, in memory, the points that were read since the last commit.
///
/// Adding a point never touches the disk, whatever its window holds there. A commit merges the memtable
/// into the stored windows and starts an empty one, which is also how memory is kept bounded.
struct Memtable: ~Copyable {
    /// A window that has changed rows.
    struct ChangedWindow: BitwiseCopyable {
        let number: Int64
        let firstArrival: Int64
        let output: UInt32
        /// A position in `owners`.
        let owner: UInt32
    }

    /// A row whose fields would take more memory than this, as summaries, is merged in parts.
    private static var maxPartBytes: Int { 1 << 20 }

    struct Row: BitwiseCopyable {
        /// In halves, which need no padding.
        fileprivate let arrival: (high: Int32, low: UInt32)
        /// A position in `windows`.
        let window: UInt32
        let group: UInt32
        /// The head of the list of the row's cells. It never changes, so it also identifies the row.
        let firstCell: UInt32

        var firstArrival: Int64 { Int64(arrival.high) << 32 | Int64(arrival.low) }
    }

    var index: SeriesIndex
    /// No row here is due before this.
    private(set) var earliestDueTime: Int64?

    private(set) var samples: SampleLog

    private let seed: UInt64
    private var batch = LineBatch()
    private var rows = Arena<Row>()
    /// By group, its first row, or `Cells.none`. With very many series, few have a second.
    private var firstRows = Arena<UInt32>()
    /// For the other rows.
    private var firstCellsByGroupAndWindow: PairTable
    private var windows = Arena<ChangedWindow>()
    private var windowsByOutputAndNumber: PairTable
    /// The tokens and buckets of the points. The last is that of the lines being added.
    private var owners: [Source] = []
    private var isLastOwnerUsed = true
    private var ownerBytes = 0
    /// The work of storing the windows and of naming the rows, which `usedBytes` does not reflect.
    private var overheadCost = 0
    /// The cells of wide rows, ascending by name.
    private var parts: [(row: Int, cells: ArraySlice<UInt32>, isFirst: Bool)] = []
    private(set) var cells = Cells()
    /// Every cell except the first of each row.
    private var cellsByRowAndField: PairTable
    /// Fields' keys as lines spell them, in the scope of their rule.
    private(set) var fieldKeys: Interner
    /// For each of `fieldKeys`, the number of its canonical spelling, or `Cells.none` if its rule skips it.
    private var fieldsByKey = Arena<UInt32>()

    init(seed: UInt64) {
        self.seed = seed
        index = SeriesIndex(seed: seed)
        firstCellsByGroupAndWindow = PairTable(seed: seed)
        windowsByOutputAndNumber = PairTable(seed: seed)
        cellsByRowAndField = PairTable(seed: seed)
        fieldKeys = Interner(seed: seed)
        samples = SampleLog(seed: seed)
    }

    /// Most series continue after a commit, so an index within the limit is kept. A larger one can be kept too if
    /// most of its series had points, since building it again costs more than the lines that use it.
    mutating func removeAll(keepingIndexUpTo limitBytes: Int, orIfInUse: Bool = false) {
        var empty = Memtable(seed: seed)
        let isSmall = index.usedBytes <= limitBytes
        if isSmall || orIfInUse {
            let (cached, targets) = index.series.clearCachedRows()
            if isSmall || 2 * cached > targets { swap(&index, &empty.index) }
        }
        self = empty
    }

    /// Includes the list of changes that a commit will make.
    var usedBytes: Int {
        index.usedBytes + rows.usedBytes + firstCellsByGroupAndWindow.usedBytes + cells.usedBytes
            + cellsByRowAndField.usedBytes + fieldKeys.usedBytes + fieldsByKey.usedBytes
            + firstRows.usedBytes + rows.count * (MemoryLayout<Change>.stride + 1)
            + 3 * windows.usedBytes + windowsByOutputAndNumber.usedBytes + ownerBytes + samples.usedBytes
    }

    /// An estimate of the work of merging it, as the bytes of rows that take as long.
    var mergeCost: Int { usedBytes + overheadCost + samples.overheadCost }

    var isEmpty: Bool { rows.count == 0 }

    // MARK: Adding

    /// Says whose lines are added next.
    mutating func begin(linesOf source: Source) {
        let owner = source.token == Source.unknown.token ? .unknown : source
        guard owner != owners.last else { return }
        if !isLastOwnerUsed { owners.removeLast() }
        owners.append(owner)
        isLastOwnerUsed = false
    }

    /// Adds the finished lines that begin in `starts`. Returns where the next begins, and how many of
    /// them some rule took.
    mutating func addLines(
        of text: Span<UInt8>, beginningIn starts: Range<Int>, source: Int, arrival: Int64
    ) -> (end: Int, points: Int) {
        let end = batch.parse(text, beginningIn: starts)
        index.findTargets(of: &batch, in: text, source: source)
        let points = findRows()
        let prefetchDistance = 8
        for visit in 0..<min(prefetchDistance, batch.visits.count) { prefetchCells(of: batch.visits[visit]) }
        for visit in 0..<batch.visits.count {
            if visit &+ prefetchDistance < batch.visits.count {
                prefetchCells(of: batch.visits[visit &+ prefetchDistance])
            }
            addValues(of: batch.visits[visit], in: text, arrival: arrival)
            if batch.visits[visit].needs.contains(.samples) {
                endSamples(of: batch.visits[visit], arrival: arrival)
            }
        }
        cells.finishBatch()
        return (end, points)
    }

    /// Returns how many lines some rule takes.
    private mutating func findRows() -> Int {
        var points = 0
        for number in 0..<batch.lines.count {
            let line = batch.lines[number]
            if line.targets.count > 0 { points &+= 1 }
            for position in 0..<line.targets.count {
                let place = line.targets[position]
                let target = index.series[place]
                let rule = index.ruleSummaries[Int(target.rule)]
                let window =
                    rule.windows.fixedLength > 0
                    ? line.timestamp.flooredQuotient(by: rule.windows.fixedLength)
                    : index.calendarWindow(of: line.timestamp, rule: Int(target.rule))
                batch.visits.append(
                    LineBatch.Visit(
                        target: place, line: number, window: window, firstCell: target[firstCellIn: window],
                        needs: rule.needs))
            }
        }
        return points
    }

    @inline(always) private func prefetchCells(of visit: LineBatch.Visit) {
        guard visit.firstCell != Cells.none else { return }
        let count = min(batch.lines[visit.line].values.indices.count, 16)
        cells.prefetch(from: Int(visit.firstCell), count: count, needs: visit.needs)
    }

    @inline(always)
    private mutating func addValues(of visit: LineBatch.Visit, in text: Span<UInt8>, arrival: Int64) {
        var previous = Cells.none
        var expected = visit.firstCell == Cells.none ? firstCell(of: visit) : visit.firstCell
        for position in batch.lines[visit.line].values.indices {
            let value = batch.values[position]
            let key = text.extracting(value.key.indices)
            // A series nearly always repeats its fields in the same order, which saves looking them up.
            var cell = Int(expected)
            if expected == Cells.none || !key.equals(fieldKeys.name(cells.field(of: cell))) {
                guard let found = self.cell(for: key, of: visit, after: previous, arrival: arrival) else {
                    continue
                }
                cell = found
            }
            (previous, expected) = (UInt32(truncatingIfNeeded: cell), cells[after: cell])
            if let number = value.number {
                cells.add(number, to: cell, needs: visit.needs)
                if visit.needs.isSubset(of: .sketch) { continue }
            }
            addRarerStats(of: value, in: text, to: cell, visit: visit)
        }
    }

    @inline(never) private mutating func addRarerStats(
        of value: LineBatch.Value, in text: Span<UInt8>, to cell: Int, visit: LineBatch.Visit
    ) {
        if visit.needs.contains(.samples) {
            let field = cells.field(of: cell)
            if let number = value.number {
                samples.add(number, field: field, kind: value.isBoolean(in: text) ? .boolean : .number)
                if visit.needs.isSubset(of: [.sketch, .samples]) { return }
            } else {
                samples.add(
                    text: text.extracting(value.text.indices), field: field,
                    keepingText: visit.needs.contains(.firstLast))
            }
        }
        let time = batch.lines[visit.line].timestamp
        if let number = value.number {
            cells.addExtras(
                number, isBoolean: visit.needs.contains(.booleans) && value.isBoolean(in: text), at: time,
                to: cell, plan: index.rules[Int(index.series[visit.target].rule)])
        } else {
            cells.add(
                text: text.extracting(value.text.indices), at: time, to: cell,
                keepingFirstLast: visit.needs.contains(.firstLast))
        }
    }

    @inline(never) private mutating func endSamples(of visit: LineBatch.Visit, arrival: Int64) {
        guard let input = index.inputs.number(of: visit.target),
            samples.endLine(at: batch.lines[visit.line].timestamp, input: input, window: visit.window),
            case let output = index.groups.scope(Int(index.series[visit.target].group)),
            let place = windowsByOutputAndNumber.value(of: output, visit.window)
        else { return }
        samples.beginSeries(input, window: visit.window, place: place, arrival: arrival)
    }

    /// `Cells.none` if there is no row yet.
    @inline(never) private mutating func firstCell(of visit: LineBatch.Visit) -> UInt32 {
        let target = index.series[visit.target]
        if target[firstCellIn: visit.window] != Cells.none { return target[firstCellIn: visit.window] }
        let group = Int(target.group)
        guard group < firstRows.count, firstRows[group] != Cells.none else { return Cells.none }
        let row = rows[Int(firstRows[group])]
        let first =
            windows[Int(row.window)].number == visit.window
            ? Int(row.firstCell) : firstCellsByGroupAndWindow.value(of: group, visit.window)
        guard let first else { return Cells.none }
        index.series[visit.target][firstCellIn: visit.window] = UInt32(first)
        return UInt32(first)
    }

    /// Nil if the rule does not take the field. A new cell is linked in after `previous`, if there is one.
    @inline(never) private mutating func cell(
        for key: Span<UInt8>, of visit: LineBatch.Visit, after previous: UInt32, arrival: Int64
    ) -> Int? {
        guard let field = field(for: key, rule: Int(index.series[visit.target].rule)) else { return nil }
        let first = Int(firstCell(of: visit))
        if first == Cells.none { return addRow(for: visit, field: field, arrival: arrival) }
        if cells.field(of: first) == field { return first }
        if let known = cellsByRowAndField.value(of: first, Int64(field)) { return known }
        let before = previous == Cells.none ? first : Int(previous)
        let cell = cells.append(field: field, next: cells[after: before], needs: visit.needs)
        cells[after: before] = UInt32(cell)
        cellsByRowAndField.insert(cell, of: first, Int64(field))
        return cell
    }

    /// Returns its first cell.
    private mutating func addRow(for visit: LineBatch.Visit, field: Int, arrival: Int64) -> Int {
        let (target, window) = (index.series[visit.target], visit.window)
        let cell = cells.append(field: field, next: Cells.none, needs: visit.needs)
        let place = place(ofWindow: window, output: index.groups.scope(Int(target.group)), arrival: arrival)
        let row = rows.append(
            Row(
                arrival: (Int32(arrival >> 32), UInt32(truncatingIfNeeded: arrival)), window: UInt32(place),
                group: target.group, firstCell: UInt32(cell)))
        let group = Int(target.group)
        firstRows.append(repeating: Cells.none, count: max(group + 1 - firstRows.count, 0))
        if firstRows[group] == Cells.none {
            firstRows[group] = UInt32(row)
        } else {
            firstCellsByGroupAndWindow.insert(cell, of: group, window)
        }
        index.series[visit.target][firstCellIn: window] = UInt32(cell)
        let plan = index.rules[Int(target.rule)]
        let due = plan.schedule.earliestDueTime(in: plan.range(ofWindow: window), arrival: arrival)
        earliestDueTime = min(earliestDueTime ?? due, due)
        return cell
    }

    /// The position in `windows` for a new row.
    private mutating func place(ofWindow number: Int64, output: Int, arrival: Int64) -> Int {
        let nameBytes = index.outputs[output].destination.name.count
        overheadCost += nameBytes
        if let known = windowsByOutputAndNumber.value(of: output, number) { return known }
        overheadCost += Window.cost(nameBytes: nameBytes)
        if !isLastOwnerUsed { ownerBytes += 192 + (owners.last?.bucket.name.utf8.count ?? 0) }
        isLastOwnerUsed = true
        let place = windows.append(
            ChangedWindow(
                number: number, firstArrival: arrival, output: UInt32(output), owner: UInt32(owners.count - 1)
            ))
        windowsByOutputAndNumber.insert(place, of: output, number)
        return place
    }

    private mutating func field(for key: Span<UInt8>, rule: Int) -> Int? {
        if let known = fieldKeys.number(of: key, in: rule) {
            return fieldsByKey[known] == Cells.none ? nil : Int(fieldsByKey[known])
        }
        let name = index.rules[rule].fieldName(of: key)
        var field: Int?
        if let name {
            field =
                key.equals(name.span)
                ? fieldKeys.count : self.field(for: name.span, rule: rule)
        }
        fieldKeys.insert(key, in: rule)
        fieldsByKey.append(field.map(UInt32.init) ?? Cells.none)
        return field
    }

    // MARK: Reading

    /// The changed rows by window, hash and tags. No line may be added afterwards.
    mutating func changes(salt: UInt64) -> [Change] {
        for row in 0..<rows.count { cutIfWide(row) }
        let ranks = windowRanks()
        var rowsByRank = [Int](repeating: 0, count: ranks.count)
        for row in 0..<rows.count { rowsByRank[Int(ranks[Int(rows[row].window)])] += 1 }
        return Change.sorted(
            rowsByRank: rowsByRank, each: { forEachChange(ranks: ranks, salt: salt, $0) },
            breakingTies: { breaksTie($0, before: $1) })
    }

    /// A change's position is that in `rows`, or that many past their end in `parts`.
    private func forEachChange(ranks: [UInt32], salt: UInt64, _ body: (Change) -> Void) {
        var part = 0
        for number in 0..<rows.count {
            let row = rows[number]
            let (hash, rank) = (hash64(index.groups.name(Int(row.group)), seed: salt), ranks[Int(row.window)])
            let firstPart = part
            while part < parts.count, parts[part].row == number {
                body(Change(hash: hash, position: rows.count + part, rank: rank))
                part += 1
            }
            if part == firstPart { body(Change(hash: hash, position: number, rank: rank)) }
        }
    }

    private func breaksTie(_ left: Change, before right: Change) -> Bool {
        if row(of: left).group == row(of: right).group { return left.position < right.position }
        return tags(of: left).lexicographicallyPrecedes(tags(of: right))
    }

    /// Each window's position in the order of `WindowID.precedes`.
    private func windowRanks() -> [UInt32] {
        let ordered = (0..<windows.count).sorted { left, right in
            if windows[left].output == windows[right].output {
                return windows[left].number < windows[right].number
            }
            return id(of: windows[left]).precedes(id(of: windows[right]))
        }
        var ranks = [UInt32](repeating: 0, count: ordered.count)
        for (rank, window) in ordered.enumerated() { ranks[window] = UInt32(rank) }
        return ranks
    }

    /// Adds a row to `parts`, unless it can be merged whole.
    private mutating func cutIfWide(_ number: Int) {
        let row = rows[number]
        var (cell, bytes) = (row.firstCell, 0)
        while cell != Cells.none, bytes <= Self.maxPartBytes {
            bytes += summaryBytes(of: cell)
            cell = cells[after: Int(cell)]
        }
        guard cell != Cells.none else { return }
        let sorted = sortedCells(from: row.firstCell)
        var start = 0
        bytes = 0
        for position in sorted.indices {
            bytes += summaryBytes(of: sorted[position])
            guard bytes > Self.maxPartBytes || position == sorted.count - 1 else { continue }
            parts.append((number, sorted[start...position], start == 0))
            (start, bytes) = (position + 1, 0)
        }
    }

    private func summaryBytes(of cell: UInt32) -> Int {
        256 + fieldKeys.name(cells.field(of: Int(cell))).count + cells.textBytes(of: Int(cell))
    }

    private func sortedCells(from first: UInt32) -> [UInt32] {
        var (all, cell) = ([UInt32](), first)
        while cell != Cells.none {
            all.append(cell)
            cell = cells[after: Int(cell)]
        }
        all.sort {
            fieldKeys.name(cells.field(of: Int($0))).precedes(fieldKeys.name(cells.field(of: Int($1))))
        }
        return all
    }

    private func id(of window: ChangedWindow) -> WindowID {
        let output = index.outputs[Int(window.output)]
        return WindowID(
            rule: index.ruleIDs[output.rule], destination: output.destination, number: window.number)
    }

    private func row(of change: Change) -> Row {
        rows[change.position < rows.count ? change.position : parts[change.position - rows.count].row]
    }

    private func changedWindow(of change: Change) -> ChangedWindow {
        windows[Int(row(of: change).window)]
    }

    func window(of change: Change) -> WindowID { id(of: changedWindow(of: change)) }

    func plan(of change: Change) -> RulePlan {
        index.rules[index.outputs[Int(changedWindow(of: change).output)].rule]
    }

    func owner(of change: Change) -> Source { owners[Int(changedWindow(of: change).owner)] }

    func sampledSeries(inWindowOf change: Change, salt: UInt64) -> [SampleLog.Series] {
        samples.series(inWindow: Int(row(of: change).window), index: index, salt: salt)
    }

    func takeSamples(of series: inout SampleLog.Series, maxValues: Int, keepingDuplicates: Bool)
        -> [NewSamples]
    {
        samples.take(
            from: &series, maxValues: maxValues, keepingDuplicates: keepingDuplicates, fieldNames: fieldKeys)
    }

    /// Nil if no point here is in the window.
    func firstArrival(in window: WindowID) -> Int64? {
        guard !isEmpty, let output = index.output(of: window),
            let place = windowsByOutputAndNumber.value(of: output, window.number)
        else { return nil }
        return windows[place].firstArrival
    }

    /// Nil unless the change continues a wide row.
    func firstField(ofLaterPart change: Change) -> [UInt8]? {
        guard change.position >= rows.count, case let part = parts[change.position - rows.count],
            !part.isFirst,
            let cell = part.cells.first
        else { return nil }
        return [UInt8](fieldKeys.name(cells.field(of: Int(cell))))
    }

    /// Changes are read in hash order, which is scattered in memory. So this prefetches in three stages: a row,
    /// then its cells, then their sketches and its tags.
    func prefetch(aheadOf changes: ArraySlice<Change>) {
        let start = changes.startIndex
        if changes.count > 6 { rows.prefetch(changes[start + 6].position) }
        if changes.count > 3 {
            let far = row(of: changes[start + 3])
            index.groups.prefetchEntry(Int(far.group))
            cells.prefetch(from: Int(far.firstCell), count: 4, needs: .sketch)
        }
        if changes.count > 1 {
            let near = row(of: changes[start + 1])
            index.groups.prefetchName(Int(near.group))
            cells.prefetchSketches(ofRowFrom: near.firstCell)
        }
    }

    func group(of change: Change) -> Int { Int(row(of: change).group) }

    private func tags(of change: Change) -> [UInt8] { [UInt8](index.groups.name(group(of: change))) }

    /// Nil unless the change is a whole row, and its rule gathers only totals, and only for itself.
    func firstPlainCell(of change: Change) -> UInt32? {
        guard change.position < rows.count, case let plan = plan(of: change), plan.needs.isEmpty,
            plan.relatives.isEmpty
        else { return nil }
        return rows[change.position].firstCell
    }

    func firstArrival(of change: Change) -> Int64 { row(of: change).firstArrival }

    /// The row's fields whose names pass `isWanted`, ascending by name.
    func fields(of change: Change, plan: RulePlan, where isWanted: (Span<UInt8>) -> Bool) -> [FieldSummary] {
        let sorted =
            change.position < rows.count
            ? sortedCells(from: rows[change.position].firstCell)[...]
            : parts[change.position - rows.count].cells
        var fields: [FieldSummary] = []
        fields.reserveCapacity(sorted.count)
        let gatherer = self.plan(of: change)
        for cell in sorted {
            let name = fieldKeys.name(cells.field(of: Int(cell)))
            if isWanted(name) {
                fields.append(cells.summary(of: Int(cell), named: [UInt8](name), plan: gatherer))
            }
        }
        return plan.adopt(fields, from: gatherer)
    }
}
