import WeirPlatform
import WeirSpool

/// One flush of the memtable. In order, it merges the memtable into the stored windows, changes the rules,
/// forgets the windows of retired rules, writes the rows that are due, and forgets the windows that have
/// expired or exceed the size limit.
///
/// The whole memtable must be in the cycle's first commit, with the bookmark. The rest may be spread over
/// further commits, which limits the rows that wait in the store. No point is read during a cycle.
final class FlushCycle {
    enum Outcome {
        /// There are uncommitted changes, and more to do.
        case working
        /// Everything so far is committed, and there is more to do.
        case committed
        /// Everything is committed, and the cycle is over.
        case finished
    }

    /// The time spent in `advance`, as its caller measures it.
    var workTime = Duration.zero

    private let windows: WindowStore
    private var flushPlan: FlushPlan
    private var changes: ArraySlice<Memtable.Change>
    private var pass: WindowPass?
    private var uncommittedBytes = 0
    /// The retired rule whose windows are being forgotten.
    private var retiring: UInt64?

    init(_ flushPlan: FlushPlan, memtable: borrowing Memtable, windows: WindowStore) {
        self.flushPlan = flushPlan
        self.windows = windows
        changes = memtable.changes(salt: windows.header.salt)[...]
    }

    func advance(memtable: borrowing Memtable, now: Int64) throws(StoreError)
        -> Outcome
    {
        var budget = max(windows.limits.stepBytes, 1)
        uncommittedBytes += budget
        while budget > 0 {
            if let isUnfinished = try pass?.advance(windows: windows, memtable: memtable, budget: &budget) {
                if isUnfinished { continue }
                pass = nil
                if changes.isEmpty, hasEnoughForOneCommit {
                    uncommittedBytes = 0
                    try windows.commit()
                    return .committed
                }
            } else if let first = changes.first {
                pass = try mergingPass(from: first, memtable: memtable, now: now)
            } else if let next = try maintenancePass(now: now) {
                pass = next
            } else if try windows.forgotten.evictOneIfOverLimit() {
                budget -= 4096
            } else {
                try windows.commit()
                return .finished
            }
        }
        return .working
    }

    private var hasEnoughForOneCommit: Bool {
        windows.pendingRows.waitingBytes >= max(windows.limits.waitingRowBytes, 1)
            || uncommittedBytes / 64 > windows.limits.stepBytes
    }

    /// Chooses where one window's changes go: into the live window, a new one, or a supplement.
    private func mergingPass(
        from first: Memtable.Change, memtable: borrowing Memtable, now: Int64
    ) throws(StoreError) -> WindowPass {
        let windowChanges = changes.prefix { $0.output == first.output && $0.window == first.window }
        changes = changes.dropFirst(windowChanges.count)
        let output = memtable.index.outputs[Int(first.output)]
        let plan = memtable.index.rules[output.rule]
        let isInForce = windows.isInForce(plan)
        if !isInForce { windows.retire(plan) }

        var id = WindowID(rule: plan.id, destination: output.destination, number: first.window)
        var stored = isInForce ? try windows.window(id, plan: plan) : nil
        if stored == nil {
            let isForgotten = try windows.forgotten.overlaps(
                plan.range(ofWindow: id.number), at: id.destination)
            id.isSupplement = isForgotten || !isInForce
            if id.isSupplement { stored = try windows.window(id, plan: plan) }
        }
        // A retired rule's rows wait for `retiringPass`, which gives them batches of their own.
        return WindowPass(
            .update(writing: isInForce ? flushPlan.write : .nothing), id, stored: stored ?? Window(),
            changes: windowChanges,
            plan: plan, windows: windows, now: now)
    }

    private func maintenancePass(now: Int64) throws(StoreError) -> WindowPass? {
        if let (generation, plans) = flushPlan.newRules.take() {
            let former = windows.header.rules.all + windows.header.retiredRules
            (windows.header.generation, windows.header.rules, windows.header.retiredRules) = (
                generation, plans, []
            )
            for plan in former where !windows.isInForce(plan) { windows.retire(plan) }
        }
        if let pass = try retiringPass(now: now) { return pass }
        if let due = try windows.earliest(in: .due), flushPlan.write.includes(due.time) {
            return try pass(
                .update(writing: flushPlan.write), over: due.window, listed: (\.dueTime, due.time),
                now: now)
        }
        if let expiry = try windows.earliest(in: .expiry), flushPlan.forget.includes(expiry.time) {
            return try pass(
                .forget, over: expiry.window, listed: (\.forgetTime, expiry.time), now: now)
        }
        if windows.header.windowBytes > windows.limits.stateBytes,
            let earliest = try windows.earliest(in: .end)
        {
            return try pass(.forget, over: earliest.window, now: now)
        }
        return nil
    }

    private func retiringPass(now: Int64) throws(StoreError) -> WindowPass? {
        while let plan = windows.header.retiredRules.first {
            // Two versions of a rule can make supplements for the same series and window. They get
            // different times only if they are in different batches.
            if retiring != plan.id { try windows.pendingRows.seal() }
            retiring = plan.id
            if let id = try windows.firstWindow(of: plan) {
                return try pass(.forget, over: id, now: now)
            }
            try windows.pendingRows.seal()
            windows.header.retiredRules.removeFirst()
        }
        return nil
    }

    /// `listed` is the time under which an index has the window. If the window itself has another time, the
    /// index entry would never be removed and the cycle would never end, so that counts as damage.
    private func pass(
        _ purpose: WindowPass.Purpose, over id: WindowID,
        listed: (time: (Window) -> Int64?, as: Int64)? = nil,
        now: Int64
    ) throws(StoreError) -> WindowPass {
        let plan = try windows.plan(of: id)
        guard let stored = try windows.window(id, plan: plan), listed?.time(stored) == listed?.as else {
            throw .unreadable("an index names a window that is not there")
        }
        return WindowPass(purpose, id, stored: stored, plan: plan, windows: windows, now: now)
    }
}
