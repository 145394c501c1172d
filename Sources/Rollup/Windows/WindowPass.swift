import WeirPlatform

/// One pass over one window: merges changes into its rows, writes the rows that are due, and stores
/// the result or forgets it. It goes a row at a time, so that a window of any size takes little memory
/// and can be spread over many steps. A long pass stops early, so that other lanes get their turns.
struct WindowPass {
    enum Purpose {
        /// Writes the changed rows that the cutoff selects, and stores the window.
        case update(writing: Cutoff)
        /// Writes every changed row, then drops the window. If that is too much for one pass, it only
        /// writes some of the rows.
        case forget
    }

    /// Some of a memtable's changes for one window.
    struct Slice {
        let changes: ArraySlice<Memtable.Change>
        /// What lies before this is merged already.
        let start: Window.Bound
        /// Where the window's further changes begin, if it has any. Rows from there on are not yet whole.
        var end: Window.Bound?
        /// If set, the changes are these rather than the memtable's.
        var updates: RowUpdates?

        func overlaps(from lower: Window.Bound, to upper: Window.Bound?) -> Bool {
            start < upper ?? .last && lower < end ?? .last
        }
    }

    /// The chunk that the pass is in.
    private struct OpenChunk {
        var rows: ArraySlice<StoredRow>
        var changes: ArraySlice<Memtable.Change>
        let start: Window.Bound
        let end: Window.Bound?
    }

    let slice: Slice?
    let isForgetting: Bool
    /// Where it stopped, if that was before the window's end.
    private(set) var stop: Window.Bound?

    private let id: WindowID
    private let plan: RulePlan
    private let range: Range<Int64>
    private let old: Window
    private let cutoff: Cutoff
    /// Set while the rows are early ones that the passing of time changes: how far they reach, and when they are next due.
    private var early: (end: Int64, refreshTime: Int64)?
    private let now: Int64
    private var changes: ArraySlice<Memtable.Change>
    private var nextChunk = 0
    private var open: OpenChunk?
    private var writer: ChunkWriter
    private var latestFirstRow: Int64?
    private var handledBytes = 0

    init(
        _ purpose: Purpose, _ id: WindowID, stored: Window, slice: Slice? = nil, plan: RulePlan,
        windows: WindowStore, now: Int64
    ) {
        self.id = id
        self.plan = plan
        self.slice = slice
        changes = slice?.changes ?? []
        self.now = now
        old = stored
        range = plan.range(ofWindow: id.number)
        writer = ChunkWriter(id, replacing: stored, in: windows.store, chunkBytes: windows.limits.chunkBytes)
        switch purpose {
        case .update(let writing):
            let end = if case .dueBy(let time) = writing { time } else { now }
            if !id.isSupplement, range.lowerBound < end, end < range.upperBound {
                early = plan.refreshTime(of: range).map { (end, $0) }
            }
            (isForgetting, cutoff) = (
                false, writing == .everything ? early.map { .dueBy($0.refreshTime - 1) } ?? writing : writing
            )
        case .forget
        where stored.chunks.reduce(0, { $0 + ($1.dueTime == nil ? 0 : $1.bytes) }) > windows.limits.passBytes:
            (isForgetting, cutoff) = (false, .everything)
        case .forget: (isForgetting, cutoff) = (true, .everything)
        }
    }

    /// Does one small step, and subtracts its cost in bytes from `budget`. Returns false once it is done.
    mutating func advance(windows: WindowStore, memtable: borrowing Memtable, budget: inout Int)
        throws(StoreError) -> Bool
    {
        if var chunk = open.take() {
            if chunk.rows.isEmpty, chunk.changes.isEmpty {
                try writer.end()
            } else {
                let bytes = try processRow(of: &chunk, windows: windows, memtable: memtable)
                (budget, handledBytes) = (budget - bytes, handledBytes + bytes)
                open = chunk
            }
        } else if nextChunk < old.chunks.count, handledBytes > windows.limits.passBytes, !isForgetting {
            stop = old.chunks[nextChunk].start
            for chunk in old.chunks[nextChunk...] { writer.keep(chunk) }
            nextChunk = old.chunks.count
        } else if nextChunk < max(old.chunks.count, 1) {
            try openNextChunk(windows: windows)
            budget -= open == nil ? 64 : 64 + 2 * id.destination.name.count
        } else {
            try finish(windows: windows)
            budget -= Window.cost(nameBytes: id.destination.name.count)
            return false
        }
        return true
    }

    private mutating func openNextChunk(windows: WindowStore) throws(StoreError) {
        let chunk = old.chunks.isEmpty ? nil : old.chunks[nextChunk]
        nextChunk += 1
        let end = nextChunk < old.chunks.count ? old.chunks[nextChunk].start : nil
        // Every part of a wide row has the same hash, so only the bounds tell which chunks a slice is for.
        // Work outside them could also make each pass stop before it has merged anything.
        if let chunk, let slice, !slice.overlaps(from: chunk.start, to: end) { return writer.keep(chunk) }
        var chunkChanges = changes
        if let end {
            // A row that the bound cuts through belongs to both chunks.
            chunkChanges = changes.prefix {
                $0.hash < end.hash || ($0.hash == end.hash && !end.field.isEmpty)
            }
            changes = changes.drop { $0.hash < end.hash }
        }
        var rows: [StoredRow] = []
        if let chunk, !chunkChanges.isEmpty || isWritten(chunk.dueTime, hash: chunk.start.hash) {
            rows = try windows.rows(of: chunk, in: id)
        } else if let chunk, !isForgetting {
            return writer.keep(chunk)
        }
        writer.begin(replacing: chunk)
        open = OpenChunk(
            rows: rows[...], changes: chunkChanges, start: chunk?.start ?? Window.Bound(), end: end)
    }

    /// Takes the next row in order, whether stored, changed or both. Returns the bytes handled.
    private mutating func processRow(
        of chunk: inout OpenChunk, windows: WindowStore, memtable: borrowing Memtable
    )
        throws(StoreError) -> Int
    {
        var row: StoredRow
        var merged: [FieldSummary]?
        if let change = chunk.changes.first,
            let fresh = freshRow(for: change, unlessAfter: chunk.rows.first, memtable: memtable)
        {
            if slice?.updates == nil { memtable.prefetch(aheadOf: chunk.changes) }
            chunk.changes.removeFirst()
            let start = max(chunk.start, slice?.start ?? chunk.start)
            let added = fields(of: change, from: start, to: chunk.end, memtable: memtable)
            if added.isEmpty { return 64 }
            let isStored = chunk.rows.first.map { $0.hash == fresh.hash && $0.tags == fresh.tags } ?? false
            row = isStored ? chunk.rows.removeFirst() : fresh
            merged = isStored ? try row.fields().merging(later: added) : added
            let arrival =
                if let updates = slice?.updates { updates.firstArrival(of: change) } else {
                    memtable.firstArrival(of: change)
                }
            markChanged(&row, arrival: arrival)
        } else {
            row = chunk.rows.removeFirst()
        }

        var handled =
            row.storedBytes + (merged?.reduce(0) { $0 + 128 + $1.name.count + 4 * $1.sketch.bins.count } ?? 0)
        if isWritten(row.dueTime, hash: row.hash) {
            var fields = if let merged { merged } else { try row.fields() }
            if let set = old.samples {
                var samples = RowSamples(ofRow: row.hash, in: set, plan: plan, windows: windows)
                if let fresh = try samples.refreshing(fields) { (fields, merged) = (fresh, fresh) }
                if let early {
                    fields = try samples.ending(fields, of: plan.scope(ofWindow: id.number), at: early.end)
                }
                handled += samples.cost
            }
            handled += try windows.pendingRows.addRow(
                fields, tags: row.tags, of: id, token: old.owner.token, plan: plan,
                coveredNanoseconds: (early?.end ?? range.upperBound).saturatingSubtract(range.lowerBound))
            if row.writtenAt == nil { noteFirstRow(at: now) }
            (row.dueTime, row.writtenAt) = (early?.refreshTime, now)
        }
        if isForgetting || (id.isSupplement && row.dueTime == nil) { return handled }
        if let merged {
            let isAlone = chunk.rows.first?.hash != row.hash && chunk.changes.first?.hash != row.hash
            try writer.add(row, with: merged, canCut: isAlone)
        } else {
            try writer.add(row)
        }
        return handled
    }

    private func fields(
        of change: Memtable.Change, from start: Window.Bound, to end: Window.Bound?,
        memtable: borrowing Memtable
    ) -> [FieldSummary] {
        func isWanted(_ name: Span<UInt8>) -> Bool {
            if start.hash == change.hash, name.precedes(start.field.span) { return false }
            guard let end, end.hash == change.hash else { return true }
            return name.precedes(end.field.span)
        }
        if let updates = slice?.updates { return updates.fields(of: change, where: isWanted) }
        return memtable.fields(of: change, plan: plan, where: isWanted)
    }

    private func isWritten(_ dueTime: Int64?, hash: UInt64) -> Bool {
        cutoff.includes(dueTime) && (slice?.end).map { hash < $0.hash } ?? true
    }

    /// An empty row for the change, or nil if the stored row comes before it.
    private func freshRow(
        for change: Memtable.Change, unlessAfter stored: StoredRow?, memtable: borrowing Memtable
    ) -> StoredRow? {
        if let stored, stored.hash < change.hash { return nil }
        let tags =
            if let updates = slice?.updates { updates.tags(of: change) } else { memtable.tags(of: change) }
        if let stored, stored.hash == change.hash, stored.tags.lexicographicallyPrecedes(tags) { return nil }
        return StoredRow(hash: change.hash, tags: tags[...])
    }

    private mutating func markChanged(_ row: inout StoredRow, arrival: Int64) {
        // A `writtenAt` in the future was recorded before the clock was set back.
        let due = plan.schedule.dueTime(
            in: range, arrival: arrival, writtenAt: row.writtenAt.map { min($0, now) })
        row.dueTime = min(row.dueTime ?? due, due)
        if row.writtenAt == nil, !isWritten(row.dueTime, hash: row.hash) {
            noteFirstRow(at: row.dueTime ?? due)
        }
    }

    private mutating func noteFirstRow(at time: Int64) { latestFirstRow = max(latestFirstRow ?? time, time) }

    private func finish(windows: WindowStore) throws(StoreError) {
        var new = writer.window
        if !new.chunks.isEmpty { new.chunks[0].start = Window.Bound() }
        if !id.isSupplement {
            let time = latestFirstRow.map { plan.schedule.forgetTime(of: range, firstRowAt: $0) }
            new.forgetTime = [old.forgetTime, time].compactMap { $0 }.max()
            if isForgetting { try windows.forgotten.insert(range, at: id.destination, owner: old.owner) }
        }
        try windows.replace(old, with: new, as: id, plan: plan)
    }
}
