import WeirLineProtocol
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
        let changes: ArraySlice<Change>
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
        var stored: StoredChunk
        var changes: ArraySlice<Change>
        let start: Window.Bound
        let end: Window.Bound?

        var isFinished: Bool { stored.rows.isEmpty && changes.isEmpty }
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
    private let sliceHashes: (start: UInt64?, end: UInt64?)
    private let updates: RowUpdates?
    private let takesPlainFields: Bool
    private var changes: ArraySlice<Change>
    private var nextChunk = 0
    private var open: OpenChunk?
    private var writer: ChunkWriter
    private var plainFields = PlainFields()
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
        (sliceHashes, updates) = ((slice?.start.hash, slice?.end?.hash), slice?.updates)
        takesPlainFields = updates == nil && plan.needs.isEmpty && stored.samples == nil
        old = stored
        range = plan.range(ofWindow: id.number)
        writer = ChunkWriter(
            id, replacing: stored, in: windows.records, chunkBytes: windows.limits.chunkBytes)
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
            while !chunk.isFinished {
                let bytes = try processRow(of: &chunk, windows: windows, memtable: memtable)
                (budget, handledBytes) = (budget - bytes, handledBytes + bytes)
                if budget <= 0 { break }
            }
            if chunk.isFinished { try writer.end() } else { open = chunk }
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
        var stored = StoredChunk()
        if let chunk, !chunkChanges.isEmpty || isWritten(chunk.dueTime, hash: chunk.start.hash) {
            stored = try windows.rows(of: chunk, in: id)
        } else if let chunk, !isForgetting {
            return writer.keep(chunk)
        }
        let few = chunk?.bytes ?? 0 < windows.limits.chunkBytes / 4 ? 0 : max(stored.rows.count / 16, 1)
        writer.begin(
            replacing: chunk,
            changingFewRows: chunkChanges.count <= few
                && chunkChanges.count + stored.rows.count { cutoff.includes($0.head.dueTime) } <= few)
        open = OpenChunk(
            stored: stored, changes: chunkChanges, start: chunk?.start ?? Window.Bound(), end: end)
    }

    /// Takes the next row in order, whether stored, changed or both. Returns the bytes handled.
    private mutating func processRow(
        of chunk: inout OpenChunk, windows: WindowStore, memtable: borrowing Memtable
    ) throws(StoreError) -> Int {
        guard let change = chunk.changes.first, chunk.stored.rows.first?.head.hash ?? .max >= change.hash
        else { return try processStoredRow(of: &chunk, windows: windows) }
        if let updates {
            let tags = updates.tags(of: change)
            return try process(
                change, tags: tags.span, arrival: updates.firstArrival(of: change), in: &chunk,
                windows: windows,
                memtable: memtable)
        }
        memtable.prefetch(aheadOf: chunk.changes)
        return try process(
            change, tags: memtable.index.groups.name(memtable.group(of: change)),
            arrival: memtable.firstArrival(of: change), in: &chunk, windows: windows, memtable: memtable)
    }

    /// Takes a row that has no change.
    private mutating func processStoredRow(of chunk: inout OpenChunk, windows: WindowStore) throws(StoreError)
        -> Int
    {
        let row = chunk.stored.rows.removeFirst()
        let bytes = chunk.stored.bytes
        var (head, handled) = (row.head, row.whole.indices.count)
        guard isWritten(head.dueTime, hash: head.hash) else {
            if isKept(head) { try writer.copy(row, from: bytes.span) }
            return handled
        }
        let tags = bytes.span.extracting(row.tags.indices)
        var fields = try chunk.stored.fields(of: row)
        let didRefresh = try write(&head, tags: tags, fields: &fields, windows: windows, cost: &handled)
        guard isKept(head) else { return handled }
        if didRefresh {
            try writer.add(head, tags: tags, fields: fields.span, canCut: isAlone(head, in: chunk))
        } else {
            try writer.add(head, tags: tags, encodedFields: bytes.span.extracting(row.fields.indices))
        }
        return handled
    }

    private mutating func process(
        _ change: Change, tags: Span<UInt8>, arrival: Int64, in chunk: inout OpenChunk,
        windows: WindowStore, memtable: borrowing Memtable
    ) throws(StoreError) -> Int {
        var stored: StoredRow?
        if let next = chunk.stored.rows.first, next.head.hash == change.hash {
            let bytes = chunk.stored.bytes
            let nextTags = bytes.span.extracting(next.tags.indices)
            if nextTags.equals(tags) {
                stored = next
            } else if nextTags.precedes(tags) {
                return try processStoredRow(of: &chunk, windows: windows)
            }
        }
        chunk.changes.removeFirst()

        var fields: [FieldSummary] = []
        let isPlain =
            isWhole(change, in: chunk) && plainFields.load(change, from: memtable)
            && stored.map { plainFields.merge(earlier: $0, in: chunk.stored.bytes) } ?? true
        if isPlain {
            swap(&fields, &plainFields.fields)
        } else {
            let start = max(chunk.start, slice?.start ?? chunk.start)
            fields = self.fields(of: change, from: start, to: chunk.end, memtable: memtable)
            if fields.isEmpty { return 64 }
            if let stored { fields = try chunk.stored.fields(of: stored).merging(later: fields) }
        }
        defer { if isPlain { swap(&fields, &plainFields.fields) } }
        if stored != nil { chunk.stored.rows.removeFirst() }

        var head = stored?.head ?? RowHead(hash: change.hash)
        markChanged(&head, arrival: arrival)
        var handled = stored?.whole.indices.count ?? tags.count + 24
        for index in fields.indices {
            handled += 128 + fields[index].name.count + 4 * fields[index].sketch.bins.count
        }
        if isWritten(head.dueTime, hash: head.hash) {
            _ = try write(&head, tags: tags, fields: &fields, windows: windows, cost: &handled)
        }
        if isKept(head) {
            try writer.add(head, tags: tags, fields: fields.span, canCut: isAlone(head, in: chunk))
        }
        return handled
    }

    /// Makes the row's line. Returns whether it first had to compute some of `fields` again.
    private mutating func write(
        _ head: inout RowHead, tags: Span<UInt8>, fields: inout [FieldSummary], windows: WindowStore,
        cost: inout Int
    ) throws(StoreError) -> Bool {
        var (didRefresh, ended) = (false, [FieldSummary]?.none)
        if let set = old.samples {
            var samples = RowSamples(ofRow: head.hash, in: set, plan: plan, windows: windows)
            if let fresh = try samples.refreshing(fields) { (fields, didRefresh) = (fresh, true) }
            if let early {
                ended = try samples.ending(fields, of: plan.scope(ofWindow: id.number), at: early.end)
            }
            cost += samples.cost
        }
        cost += try windows.pendingRows.addRow(
            ended ?? fields, tags: tags, of: id, range: range, token: old.owner.token, plan: plan,
            coveredNanoseconds: (early?.end ?? range.upperBound).saturatingSubtract(range.lowerBound))
        if head.writtenAt == nil { noteFirstRow(at: now) }
        (head.dueTime, head.writtenAt) = (early?.refreshTime, now)
        return didRefresh
    }

    private func isKept(_ head: RowHead) -> Bool {
        !isForgetting && !(id.isSupplement && head.dueTime == nil)
    }

    private func isAlone(_ head: RowHead, in chunk: borrowing OpenChunk) -> Bool {
        chunk.stored.rows.first?.head.hash != head.hash && chunk.changes.first?.hash != head.hash
    }

    /// Whether the change is the memtable's, and no bound cuts through its row.
    private func isWhole(_ change: Change, in chunk: borrowing OpenChunk) -> Bool {
        takesPlainFields && change.hash != chunk.start.hash && change.hash != chunk.end?.hash
            && change.hash != sliceHashes.start
    }

    private func fields(
        of change: Change, from start: Window.Bound, to end: Window.Bound?,
        memtable: borrowing Memtable
    ) -> [FieldSummary] {
        func isWanted(_ name: Span<UInt8>) -> Bool {
            if start.hash == change.hash, name.precedes(start.field.span) { return false }
            guard let end, end.hash == change.hash else { return true }
            return name.precedes(end.field.span)
        }
        if let updates { return updates.fields(of: change, where: isWanted) }
        return memtable.fields(of: change, plan: plan, where: isWanted)
    }

    private func isWritten(_ dueTime: Int64?, hash: UInt64) -> Bool {
        cutoff.includes(dueTime) && sliceHashes.end.map { hash < $0 } ?? true
    }

    private mutating func markChanged(_ row: inout RowHead, arrival: Int64) {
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
        try windows.replace(old, with: new, as: id, plan: plan, isSmallChange: writer.didAmend)
    }
}
