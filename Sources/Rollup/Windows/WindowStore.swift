import WeirPlatform
import WeirSpool

/// What was evicted since the engine last looked, and whose it last was.
struct Evictions {
    private(set) var windows: (count: Int, owner: Source)?
    private(set) var forgottenRanges: Source?

    mutating func noteWindow(of owner: Source) { windows = ((windows?.count ?? 0) + 1, owner) }

    mutating func noteForgottenRanges(of owner: Source) { forgottenRanges = owner }
}

/// The stored windows, their indexes, the forgotten ranges and the rows that wait for the spool.
///
/// It wraps an open store. After any error it must be discarded and loaded again.
final class WindowStore {
    /// The earliest entry of a time index.
    struct Deadline {
        let key: [UInt8]
        let time: Int64
        let window: WindowID
    }

    let store: CheckedStore
    /// Windows and chunks are read and written only through this.
    let records: JournaledRecords
    let limits: RollupLimits
    var header: StateHeader
    var forgotten: ForgottenRangeStore
    var pendingRows: PendingRows
    var deferredRows: DeferredRows
    var usage: UsageTable
    var sampleSets: SampleSets
    var evictions = Evictions()
    /// Values that had no `increase`, `rate` or `time_mean`, since the engine last looked.
    var leftOutSamples = 0
    /// By token, as of the last commit: when a row is next due, or a window to be forgotten.
    private(set) var deadlines: [String: Int64] = [:]
    /// The tokens whose windows have changed since the last commit.
    private var changedTokens: Set<String>

    init(_ header: StateHeader, in store: CheckedStore, limits: RollupLimits) throws(StoreError) {
        self.header = header
        self.store = store
        self.limits = limits
        records = try JournaledRecords(store: store, limits: limits)
        forgotten = ForgottenRangeStore(header, store: store, limits: limits)
        usage = UsageTable(of: .windows, tokens: header.windowBytes, store: store)
        deferredRows = DeferredRows(header, store: store)
        changedTokens = Set(header.windowBytes.keys)
        sampleSets = try SampleSets(store: store)
        pendingRows = try PendingRows(header, store: store, rowBatchBytes: limits.rowBatchBytes)
        try updateDeadlines()
    }

    /// Windows, bookmark and rows become durable together, or not at all.
    func commit() throws(StoreError) {
        try forgotten.save()
        try pendingRows.prepareCommit()
        try records.prepareCommit()
        try usage.save()
        (header.windowBytes, header.forgottenBytes) = (usage.tokens, forgotten.usage.tokens)
        header.deferredRowBytes = deferredRows.bytes
        header.nextSequence = pendingRows.nextSequence
        header.waitingRowBytes = pendingRows.waitingBytes
        try store.write(header.encoded(), for: StateKey.header.prefix)
        try store.store.commit()
        try updateDeadlines()
    }

    /// How far the windows exceed `rollup_state_size`.
    var excessBytes: Int { usage.total - limits.stateBytes }

    /// The work that a token's stored windows add to each cycle, since a few points can make it rewrite them all.
    func standingLoad(of token: String) -> Int { usage.tokens[token, default: 0] / 8 }

    // MARK: Rules

    func plan(of window: WindowID) throws(StoreError) -> RulePlan {
        guard
            let plan = header.rules[live: window.rule]
                ?? header.retiredRules.first(where: { $0.id == window.rule })
        else {
            throw .unreadable("a window has no rule")
        }
        return plan
    }

    func isInForce(_ plan: RulePlan) -> Bool { header.rules[id: plan.id] != nil }

    func isLive(_ plan: RulePlan) -> Bool { header.rules[live: plan.id] != nil }

    func putInForce(_ plans: RulePlans, generation: RuleGeneration) {
        let former = header.rules.all + header.rules.superseded + header.retiredRules
        (header.generation, header.rules, header.retiredRules) = (
            generation, header.rules.succeeded(by: plans), []
        )
        for plan in former where !isLive(plan) { retire(plan) }
    }

    /// A superseded rule is kept only for its windows.
    func dropUnusedRules() throws(StoreError) {
        var used: [RulePlan] = []
        for plan in header.rules.superseded where try firstWindow(of: plan) != nil { used.append(plan) }
        if used.count < header.rules.superseded.count {
            header.rules = RulePlans(header.rules.all, superseded: used)
        }
    }

    func retire(_ plan: RulePlan) {
        if !header.retiredRules.contains(where: { $0.id == plan.id }) { header.retiredRules.append(plan) }
    }

    // MARK: Windows

    func window(_ id: WindowID, plan: RulePlan) throws(StoreError) -> Window? {
        if let window = try records.read(id.key, Window.init(from:)) { return window }
        // A damaged key looks like no window at all, and then a partial row would replace a complete one.
        let listing = id.key(inIndex: StateKey.end.prefix, at: plan.range(ofWindow: id.number).upperBound)
        guard try store.read(listing, { _ in }) == nil else { throw .unreadable("a window is missing") }
        return nil
    }

    /// Chooses where a window's changes go: into the stored window, whichever version of the rule began it,
    /// or into a new one, or into a supplement. `gatherer` is the rule under which the points were accepted.
    func target(for changed: WindowID, gatherer: RulePlan, owner: Source) throws(StoreError)
        -> (id: WindowID, plan: RulePlan, stored: Window)
    {
        let versions = ([gatherer] + gatherer.relatives).compactMap { header.rules[live: $0.id] }
        for plan in versions {
            if let stored = try window(changed.under(plan), plan: plan) {
                return (changed.under(plan), plan, stored)
            }
        }
        let destination = changed.destination
        if let plan = versions.first(where: {
            isInForce($0) && ($0.id == gatherer.id || $0.mayWrite(to: destination))
        }),
            try !forgotten.overlaps(plan.range(ofWindow: changed.number), at: destination, owner: owner)
        {
            return (changed.under(plan), plan, Window(owner: owner))
        }
        var id = changed
        id.isSupplement = true
        let plan = header.rules[live: gatherer.id] ?? gatherer
        return (id, plan, try window(id, plan: plan) ?? Window(owner: owner))
    }

    /// A window with no chunks does not exist.
    func replace(
        _ old: Window, with new: Window, as id: WindowID, plan: RulePlan, isSmallChange: Bool = false
    ) throws(StoreError) {
        let end = plan.range(ofWindow: id.number).upperBound
        let owner = old.owner
        func list(_ time: (Window) -> Int64?, in prefix: @autoclosure () -> [UInt8]) throws(StoreError) {
            let (before, after) = (old.chunks.isEmpty ? nil : time(old), new.chunks.isEmpty ? nil : time(new))
            guard before != after else { return }
            if let before { try store.remove(id.key(inIndex: prefix(), at: before)) }
            if let after { try store.write([], for: id.key(inIndex: prefix(), at: after)) }
        }
        try list(\.dueTime, in: WindowIndex.due.prefix(of: owner.token))
        try list(\.forgetTime, in: WindowIndex.expiry.prefix(of: owner.token))
        try list({ _ in end }, in: StateKey.end.prefix)
        if owner != .unknown { try list({ _ in end }, in: StateKey.endByOwner.key(owner.encode)) }
        changedTokens.insert(owner.token)
        if new.chunks.isEmpty, let set = old.samples { try sampleSets.discard(set, of: owner.token) }
        let key = id.key
        if new.chunks.isEmpty {
            try records.remove(key)
        } else if isSmallChange {
            try records.amend(new.encoded(), for: key)
        } else {
            try records.write(new.encoded(), for: key)
        }
        header.windowCount += (new.chunks.isEmpty ? 0 : 1) - (old.chunks.isEmpty ? 0 : 1)
        guard header.windowCount >= 0 else { throw .unreadable("its totals are wrong") }
        try usage.add(new.storedBytes(keyBytes: key.count) - old.storedBytes(keyBytes: key.count), to: owner)
    }

    func rows(of chunk: Window.Chunk, in id: WindowID) throws(StoreError) -> StoredChunk {
        let rows = try records.read(id.key(ofChunk: chunk.number), StoredChunk.init(from:))
        guard let rows else { throw .unreadable("part of a window is missing") }
        return rows
    }

    func earliest(in index: WindowIndex, of token: String, from start: [UInt8]? = nil) throws(StoreError)
        -> Deadline?
    {
        try earliest(withPrefix: index.prefix(of: token), from: start)
    }

    /// The owner's window that ends first. Windows without an owner go by their expiry instead.
    func earliestWindow(of owner: Source) throws(StoreError) -> WindowID {
        let prefixes =
            owner == .unknown
            ? [WindowIndex.expiry, .due].map { $0.prefix(of: owner.token) }
            : [StateKey.endByOwner.key(owner.encode)]
        for prefix in prefixes {
            if let entry = try earliest(withPrefix: prefix, from: nil) { return entry.window }
        }
        throw .unreadable("its totals are wrong")
    }

    /// The nearest window with the same rule and destination, other than a supplement.
    func window(beside id: WindowID, isLater: Bool) throws(StoreError) -> WindowID? {
        let prefix = StateKey.window.key {
            $0.fixed(id.rule)
            id.destination.encode(to: &$0)
        }
        var key = id.key
        while let next = try isLater
            ? store.first(withPrefix: prefix, from: key + [0]) : store.last(withPrefix: prefix, before: key)
        {
            let found = try CheckedStore.decoding(next.key, from: 1, WindowID.init(from:))
            if !found.isSupplement { return found }
            key = next.key
        }
        return nil
    }

    func firstWindow(of plan: RulePlan) throws(StoreError) -> WindowID? {
        guard let key = try store.first(withPrefix: WindowID.prefix(ofRule: plan.id))?.key else { return nil }
        return try CheckedStore.decoding(key, from: 1, WindowID.init(from:))
    }

    private func earliest(withPrefix prefix: [UInt8], from start: [UInt8]?) throws(StoreError) -> Deadline? {
        guard let key = try store.first(withPrefix: prefix, from: start)?.key else { return nil }
        return try CheckedStore.decoding(key, from: prefix.count) {
            try Deadline(key: key, time: $0.ordered(), window: WindowID(from: &$0))
        }
    }

    private func updateDeadlines() throws(StoreError) {
        for token in changedTokens.sorted() {
            let entries = [try earliest(in: .due, of: token), try earliest(in: .expiry, of: token)]
            deadlines[token] = entries.compactMap { $0?.time }.min()
        }
        changedTokens = []
    }
}
