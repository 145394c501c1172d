import WeirPlatform
import WeirSpool

extension WindowStore {
    /// Opens the store and checks it against the spool. An empty store gives a new state.
    static func load(
        from store: CheckedStore, spool: RollupHandle, limits: RollupLimits, wasLost: Bool, salt: UInt64,
        now: Int64
    ) throws(StoreError) -> (windows: WindowStore, isNew: Bool) {
        if var header = try StateHeader.open(store) {
            try header.reconcile(with: spool)
            return (try WindowStore(header, in: store, limits: limits), false)
        }
        guard try store.store.firstEntry(from: []) == nil else { throw .unreadable("its header is missing") }
        var header = StateHeader(
            salt: salt, mainLane: LaneProgress(bookmark: Bookmark(cursor: spool.rollupCursor)),
            nextSequence: 1, wallTime: now)
        if wasLost || spool.lastRowsSequence > 0 {
            // A partial row must not overwrite one that the lost state wrote.
            header.forgottenEverywhere = .min..<now
            // One number is skipped, in case an append that seemed to fail did reach the spool.
            header.nextSequence = spool.lastRowsSequence + 2
        }
        return (try WindowStore(header, in: store, limits: limits), true)
    }
}

extension StateHeader {
    fileprivate mutating func reconcile(with spool: RollupHandle) throws(StoreError) {
        // SQLite silently drops the commits after a damaged part of its log, and so does restoring a
        // backup. Continuing from there would count points twice, or skip them.
        guard nextSequence > spool.lastRowsSequence, firstUnread.total >= spool.rollupCursor.total
        else {
            throw .unreadable("it is older than the spool")
        }
        // The state can also outlive the log and the rules that it points into.
        let cursors = lanes.map { ($0.partialMerge?.end ?? $0.bookmark).cursor }
        if cursors.contains(where: { spool.reader(from: $0).cursor != $0 }) {
            (mainLane, sideLanes) = (LaneProgress(bookmark: Bookmark(cursor: spool.rollupCursor)), [:])
        }
        let known = spool.rules(of: generation).flatMap { try? RuleSet.plans(decoding: $0) }
        if generation > spool.ruleGeneration || known?.map(\.id) != rules.all.map(\.id) {
            generation = .unruled
        }
    }
}
