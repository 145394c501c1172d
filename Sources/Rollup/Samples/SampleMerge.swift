import WeirPlatform
import WeirSpool

/// Merges series' new samples into one window, and corrects the later windows whose series they precede.
///
/// The state is consistent again, and may be committed, only after `finish`.
struct SampleMerge {
    /// The work so far, as the bytes of rows that take as long.
    private(set) var cost = 0

    private let id: WindowID
    private let stored: Window
    private let plan: RulePlan
    private let scope: SeriesStats.Scope
    /// Some version of the rule needs each sample's predecessor.
    private let followsSeries: Bool
    private let windows: WindowStore
    private var set: SampleSet?
    private var updates = RowUpdates()
    private var laterUpdates: [Int64: (window: Neighbours.Neighbour, rows: RowUpdates)] = [:]
    private var earlier: Neighbours
    private var later: Neighbours

    init(into stored: Window, _ id: WindowID, plan: RulePlan, windows: WindowStore) throws(StoreError) {
        (self.id, self.stored, self.plan, self.windows, set) = (id, stored, plan, windows, stored.samples)
        scope = plan.scope(ofWindow: id.number)
        followsSeries = ([plan] + plan.relatives).contains { !$0.measures.isEmpty }
        earlier = try Neighbours(.earlier, of: id, plan: plan, owner: stored.owner, windows: windows)
        later = try Neighbours(.later, of: id, plan: plan, owner: stored.owner, windows: windows)
    }

    /// The columns ascend by key. Only for a supplement may they have a time twice.
    mutating func add(_ columns: [NewSamples], of series: SampleLog.Series, tags: [UInt8]) throws(StoreError)
    {
        cost += columns.reduce(64) { $0 + 128 + $1.key.bytes.count + 8 * $1.samples.count }
        if id.isSupplement { return addToSupplement(columns, of: series, tags: tags) }
        guard plan.ownNeeds.contains(.samples), !columns.isEmpty else { return }
        let edits = try store(columns, of: series.id)
        var unknown = [SeriesStats.Measures](repeating: [], count: columns.count)
        if followsSeries {
            let ends = try correctSuccessors(of: edits, columns, in: series, tags: tags)
            for index in columns.indices where !columns[index].key.isText {
                let (atStart, atEnd) = (try unknownAtStart(of: edits[index]), ends.contains(index))
                unknown[index] = atEnd ? scope.measures : atStart
                let (first, last) = (
                    atStart.isEmpty ? nil : edits[index].newFirst?.sample, atEnd ? edits[index].newLast : nil
                )
                if first != nil { windows.leftOutSamples += 1 }
                if last != nil, last != first { windows.leftOutSamples += 1 }
            }
        }
        let fields = columns.indices.compactMap { index -> FieldSummary? in
            let (edit, column) = (edits[index], columns[index])
            guard edit.isChanged else { return nil }
            var field = FieldSummary(of: edit.added, in: column.key, plan: plan)
            var flags: SeriesSummary.Flags = []
            if plan.replacesDuplicates {
                flags = edit.didOverwrite ? [.replacesDuplicates, .isStale] : .replacesDuplicates
                if plan.ownNeeds.contains(.firstLast) { field.textFirstLast = column.text }
            }
            field.series = SeriesSummary(edit.stats, unknown: unknown[index], flags: flags)
            return field
        }
        updates.add(fields, to: series, tags: tags)
    }

    func finish(memtable: borrowing Memtable, now: Int64, budget: inout Int) throws(StoreError) {
        budget -= cost
        try updates.apply(
            to: stored, id, set: set, plan: plan, windows: windows, memtable: memtable, now: now,
            budget: &budget)
        for (_, (window, rows)) in laterUpdates.sorted(by: { $0.key < $1.key }) where !rows.isEmpty {
            guard let stored = try windows.window(window.id, plan: window.plan) else {
                throw .unreadable("a window is missing")
            }
            try rows.apply(
                to: stored, window.id, set: nil, plan: window.plan, windows: windows, memtable: memtable,
                now: now, budget: &budget)
        }
    }

    /// The window's samples are gone, so every value counts, and none has a known neighbour.
    private mutating func addToSupplement(_ columns: [NewSamples], of series: SampleLog.Series, tags: [UInt8])
    {
        if !scope.measures.isEmpty {
            windows.leftOutSamples += columns.reduce(0) { $0 + ($1.key.isText ? 0 : $1.samples.count) }
        }
        guard plan.replacesDuplicates else { return }
        let fields = columns.map { FieldSummary(of: $0.samples, in: $0.key, plan: plan) }
        updates.add(fields, to: series, tags: tags)
    }

    private mutating func store(_ columns: [NewSamples], of series: SeriesID) throws(StoreError)
        -> [ColumnEdit]
    {
        let set = self.set ?? windows.sampleSets.makeSet()
        self.set = set
        let keys = columns.map(\.key)
        var edits: [ColumnEdit] = []
        var predecessors: [Sample?]?
        var samples = stored(series, inSet: set.number)
        try samples.visit(keys) { index, known, samples throws(StoreError) in
            if known == nil, predecessors == nil {
                predecessors = try findPredecessors(keys, from: index, of: series)
            }
            let new = columns[index]
            var (column, scope) = (known ?? Column(), scope)
            if new.key.isText { scope.measures = [] }
            var edit = ColumnEdit(in: scope, listsAdded: plan.replacesDuplicates)
            try samples.insert(
                new.samples, after: known == nil ? predecessors?[index] : nil, into: &column, new.key,
                with: &edit)
            if let text = new.text, plan.ownNeeds.contains(.firstLast) {
                edit.insert(text, into: &column.text)
            }
            edits.append(edit)
            return edit.isChanged ? column : nil
        }
        updates.addedBytes += samples.addedBytes
        cost += samples.cost
        return edits
    }

    /// For the keys from `start` on, the last sample before the window, from windows that are within `max_gap` of it.
    private mutating func findPredecessors(_ keys: [ColumnKey], from start: Int, of series: SeriesID)
        throws(StoreError) -> [Sample?]
    {
        var found = [Sample?](repeating: nil, count: keys.count)
        var wanted = scope.measures.isEmpty ? [] : keys.indices[start...].filter { !keys[$0].isText }
        let reach = scope.range.lowerBound.saturatingSubtract(scope.maxGapNanoseconds)
        var place = 0
        while !wanted.isEmpty, let window = try earlier.neighbour(place, reaching: reach) {
            var samples = stored(series, inSet: window.set)
            try samples.visit(wanted.map { keys[$0] }) { index, column, _ in
                found[wanted[index]] = column?.latest.samples.last
                return nil
            }
            wanted.removeAll { found[$0] != nil }
            (place, cost) = (place + 1, cost + samples.cost)
        }
        return found
    }

    /// Gives each column's new last sample to the next window that has the column. Returns the positions of the
    /// columns whose next sample may lie in forgotten time, where its row cannot be corrected.
    private mutating func correctSuccessors(
        of edits: [ColumnEdit], _ columns: [NewSamples], in series: SampleLog.Series, tags: [UInt8]
    ) throws(StoreError) -> Set<Int> {
        // For each column, its last sample and the end of the time after it that has no sample.
        var open: [(index: Int, last: Sample, end: Int64)] = edits.indices.compactMap { index in
            guard let last = edits[index].newLast, !columns[index].key.isText else { return nil }
            return (index, last, last.time.saturatingAdd(later.maxGapNanoseconds).saturatingAdd(1))
        }
        var (wanted, place) = (Array(open.indices), 0)
        while let end = wanted.map({ open[$0].end }).max(),
            let window = try later.neighbour(place, reaching: end - 1)
        {
            var (samples, fields) = (stored(series.id, inSet: window.set), [FieldSummary]())
            try samples.visit(wanted.map { columns[open[$0].index].key }) {
                position, known, samples throws(StoreError) in
                guard var column = known else { return nil }
                let (index, last, end) = open[wanted[position]]
                open[wanted[position]].end = min(end, window.scope.range.lowerBound)
                var edit = ColumnEdit(in: window.scope)
                try samples.insert([], after: last, into: &column, columns[index].key, with: &edit)
                if !edit.stats.isZero {
                    fields.append(
                        FieldSummary(name: columns[index].key.field, series: SeriesSummary(edit.stats)))
                }
                return edit.isChanged ? column : nil
            }
            laterUpdates[window.id.number, default: (window, RowUpdates())].rows.add(
                fields, to: series, tags: tags)
            laterUpdates[window.id.number]?.rows.addedBytes += samples.addedBytes
            wanted.removeAll { open[$0].end <= window.scope.range.upperBound }
            (place, cost) = (place + 1, cost + samples.cost)
        }
        var unknown: Set<Int> = []
        for (index, _, end) in open where try later.isUnknown(from: scope.range.upperBound, to: end) {
            unknown.insert(index)
        }
        return unknown
    }

    /// What depends on a predecessor that may lie in forgotten time.
    private mutating func unknownAtStart(of edit: ColumnEdit) throws(StoreError) -> SeriesStats.Measures {
        guard let (first, previous) = edit.newFirst else { return [] }
        let start = scope.range.lowerBound
        var unknown: SeriesStats.Measures = []
        // The value from before the window matters to a mean even if the first sample comes long after it.
        for (measure, time) in [(SeriesStats.Measures.increase, first.time), (.timeMean, start)]
        where scope.measures.contains(measure) && (measure == .increase || first.time > start) {
            let reach = max(time.saturatingSubtract(scope.maxGapNanoseconds), previous?.time ?? .min)
            if try earlier.isUnknown(from: reach, to: start) { unknown.insert(measure) }
        }
        return unknown
    }

    private func stored(_ series: SeriesID, inSet set: Int64) -> StoredSeries {
        StoredSeries(series, inSet: set, store: windows.store, limits: windows.limits)
    }
}
