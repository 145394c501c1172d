import WeirPlatform

/// The stored windows, their indexes, the forgotten ranges and the rows that wait for the spool.
///
/// It wraps an open store. After any error it must be discarded and loaded again.
final class WindowStore {
    /// The earliest entry of a time index.
    struct Deadline {
        let time: Int64
        let window: WindowID
    }

    let store: CheckedStore
    let limits: RollupLimits
    var header: StateHeader
    var forgotten: ForgottenRangeStore
    var pendingRows: PendingRows
    /// As of the last commit: when a row is next due, or a window to be forgotten.
    private(set) var nextDeadline: Int64?

    init(_ header: StateHeader, in store: CheckedStore, limits: RollupLimits) throws(StoreError) {
        self.header = header
        self.store = store
        self.limits = limits
        forgotten = ForgottenRangeStore(header.forgotten, store: store, limits: limits)
        pendingRows = try PendingRows(header, store: store, rowBatchBytes: limits.rowBatchBytes)
        try findNextDeadline()
    }

    /// Windows, bookmark and rows become durable together, or not at all.
    func commit() throws(StoreError) {
        try forgotten.save()
        try pendingRows.prepareCommit()
        header.forgotten = forgotten.summary
        header.nextSequence = pendingRows.nextSequence
        header.waitingRowBytes = pendingRows.waitingBytes
        try store.write(header.encoded(), for: StateKey.header.prefix)
        try store.store.commit()
        try findNextDeadline()
    }

    // MARK: Rules

    func plan(of window: WindowID) throws(StoreError) -> RulePlan {
        guard
            let plan = header.rules[id: window.rule]
                ?? header.retiredRules.first(where: { $0.id == window.rule })
        else {
            throw .unreadable("a window has no rule")
        }
        return plan
    }

    func isInForce(_ plan: RulePlan) -> Bool { header.rules[id: plan.id] != nil }

    func retire(_ plan: RulePlan) {
        if !header.retiredRules.contains(where: { $0.id == plan.id }) { header.retiredRules.append(plan) }
    }

    // MARK: Windows

    func window(_ id: WindowID, plan: RulePlan) throws(StoreError) -> Window? {
        if let window = try store.read(id.key, Window.init(from:)) { return window }
        // A damaged key looks like no window at all, and then a partial row would replace a complete one.
        let listing = id.key(in: .end, at: plan.range(ofWindow: id.number).upperBound)
        guard try store.read(listing, { _ in }) == nil else { throw .unreadable("a window is missing") }
        return nil
    }

    /// A window with no chunks does not exist.
    func replace(_ old: Window, with new: Window, as id: WindowID, plan: RulePlan) throws(StoreError) {
        let end = plan.range(ofWindow: id.number).upperBound
        func times(_ window: Window) -> [Int64?] {
            window.chunks.isEmpty ? [nil, nil, nil] : [window.dueTime, end, window.forgetTime]
        }
        for (index, (before, after)) in zip([StateKey.due, .end, .expiry], zip(times(old), times(new)))
        where before != after {
            if let before { try store.remove(id.key(in: index, at: before)) }
            if let after { try store.write([], for: id.key(in: index, at: after)) }
        }
        let key = id.key
        if new.chunks.isEmpty { try store.remove(key) } else { try store.write(new.encoded(), for: key) }
        header.windowCount += (new.chunks.isEmpty ? 0 : 1) - (old.chunks.isEmpty ? 0 : 1)
        header.windowBytes += new.storedBytes(keyBytes: key.count) - old.storedBytes(keyBytes: key.count)
        guard header.windowCount >= 0, header.windowBytes >= 0 else {
            throw .unreadable("its totals are wrong")
        }
    }

    func rows(of chunk: Window.Chunk, in id: WindowID) throws(StoreError) -> [StoredRow] {
        let rows = try store.read(id.key(ofChunk: chunk.number)) { try $0.list(StoredRow.init(from:)) }
        guard let rows else { throw .unreadable("part of a window is missing") }
        return rows
    }

    func earliest(in index: StateKey) throws(StoreError) -> Deadline? {
        guard let key = try store.first(withPrefix: index.prefix)?.key else { return nil }
        return try CheckedStore.decoding(key, from: 1) {
            try Deadline(time: $0.ordered(), window: WindowID(from: &$0))
        }
    }

    func firstWindow(of plan: RulePlan) throws(StoreError) -> WindowID? {
        guard let key = try store.first(withPrefix: WindowID.prefix(ofRule: plan.id))?.key else { return nil }
        return try CheckedStore.decoding(key, from: 1, WindowID.init(from:))
    }

    private func findNextDeadline() throws(StoreError) {
        nextDeadline = [try earliest(in: .due), try earliest(in: .expiry)].compactMap { $0?.time }.min()
    }
}
