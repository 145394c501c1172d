import WeirPlatform

/// Cuts the merging of a memtable into short passes, and knows how far it has got.
struct MemtableMerge {
    private var changes: ArraySlice<Change>
    /// In the first change's window, everything before this is merged.
    private var bound = Window.Bound()
    /// How far that window's samples are merged, once any are.
    private var sampleProgress: SampleProgress?
    private var samples: SampleQueue?
    private let salt: UInt64

    /// `partial` says what was merged before a crash.
    init(of memtable: inout Memtable, salt: UInt64, after partial: PartialMerge?) {
        changes = memtable.changes(salt: salt)[...]
        self.salt = salt
        guard let partial else { return }
        while let first = changes.first {
            let window = memtable.window(of: first)
            if partial.window.precedes(window) { return }
            if !window.precedes(partial.window), first.hash >= partial.bound.hash {
                (bound, sampleProgress) = (partial.bound, partial.samples)
                return
            }
            changes.removeFirst()
        }
    }

    var isDone: Bool { changes.isEmpty }
    var isBetweenWindows: Bool { bound == Window.Bound() && sampleProgress == nil }

    func progress(in memtable: borrowing Memtable, readUpTo end: Bookmark) -> PartialMerge? {
        guard let first = changes.first else { return nil }
        return PartialMerge(
            end: end, window: memtable.window(of: first), bound: bound, samples: sampleProgress)
    }

    /// Merges some of the next window's samples. Returns false if it has none left, so that its rows come next.
    mutating func mergeSamples(
        from memtable: borrowing Memtable, windows: WindowStore, now: Int64, budget: inout Int
    )
        throws(StoreError) -> Bool
    {
        guard let first = changes.first, case let gatherer = memtable.plan(of: first),
            gatherer.needs.contains(.samples)
        else { return false }
        guard samples?.isEmpty != true else { return false }
        var queue = samples.take() ?? SampleQueue(for: first, in: memtable, salt: salt, after: sampleProgress)
        let (id, plan, stored) = try windows.target(
            for: memtable.window(of: first), gatherer: gatherer, owner: memtable.owner(of: first))
        if !windows.isLive(plan) { windows.retire(plan) }
        try queue.mergeSome(
            from: memtable, gatherer: gatherer, into: stored, id, plan: plan, windows: windows, now: now,
            budget: &budget)
        (samples, sampleProgress) = (queue, queue.progress)
        if queue.isEmpty, plan.replacesDuplicates {
            changes = changes.drop(while: first.isInSameWindow)
            (samples, sampleProgress) = (nil, nil)
        }
        return true
    }

    /// The changes for the next pass. They are all for one window, and include at most one part of a wide row.
    func nextSlice(of memtable: borrowing Memtable, maxRows: Int) -> WindowPass.Slice {
        var end = changes.startIndex + 1
        while end < changes.endIndex, changes[end].isInSameWindow(as: changes[end - 1]) {
            let next = changes[end]
            let field = memtable.firstField(ofLaterPart: next)
            if field != nil || (end - changes.startIndex >= maxRows && next.hash != changes[end - 1].hash) {
                return WindowPass.Slice(
                    changes: changes[..<end], start: bound,
                    end: Window.Bound(hash: next.hash, field: field ?? []))
            }
            end += 1
        }
        return WindowPass.Slice(changes: changes[..<end], start: bound)
    }

    /// `stop` is where the pass ended, if it did not reach the end of its slice.
    mutating func finish(_ slice: WindowPass.Slice, stoppedAt stop: Window.Bound?) {
        if let stop, stop < slice.end ?? .last,
            let next = slice.changes.firstIndex(where: { $0.hash >= stop.hash })
        {
            (changes, bound) = (changes[next...], max(bound, stop))
        } else {
            changes = changes[slice.changes.endIndex...]
            bound = slice.end.map { max(bound, $0) } ?? Window.Bound()
            if slice.end == nil { (samples, sampleProgress) = (nil, nil) }
        }
    }
}
