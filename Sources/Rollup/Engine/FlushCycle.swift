import WeirPlatform
import WeirSpool

/// One round of changes to the state. In order, it merges the memtable, changes the rules, forgets the
/// windows of retired rules, writes the rows that are due, and forgets what is old or over the limit.
///
/// The whole memtable must be in the round's first commit, with the bookmark. The rest may be spread over
/// further commits, so that the rows waiting in the store stay few. No point is read meanwhile.
struct FlushCycle {
    struct FlushPlan {
        /// Rows due by then are written.
        var writeUpTo: Int64
        /// Windows whose time is up by then are forgotten.
        var forgetUpTo: Int64
        var newRules: (generation: RuleGeneration, plans: [RulePlan])?
    }

    enum Progress { case working, committed, finished }

    private var orders: FlushPlan
    private var changes: ArraySlice<Memtable.Change>
    private var pass: WindowPass?
    private var uncommittedBytes = 0
    /// The retired rule whose windows are being forgotten.
    private var retiring: UInt64?

    init(_ orders: FlushPlan, memtable: borrowing Memtable, state: WindowStore) {
        self.orders = orders
        changes = memtable.changes(salt: state.header.salt)[...]
    }

    mutating func advance(state: WindowStore, memtable: borrowing Memtable, now: Int64) throws(StoreError)
        -> Progress
    {
        var budget = max(state.limits.stepBytes, 1)
        uncommittedBytes += budget
        while budget > 0 {
            if let isUnfinished = try pass?.advance(state: state, memtable: memtable, budget: &budget) {
                if isUnfinished { continue }
                pass = nil
                if changes.isEmpty, hasEnoughForOneCommit(state) {
                    uncommittedBytes = 0
                    try state.commit()
                    return .committed
                }
            } else if let first = changes.first {
                pass = try mergingPass(from: first, state: state, memtable: memtable, now: now)
            } else if let next = try maintenancePass(state: state, now: now) {
                pass = next
            } else if try state.forgotten.evictOneIfOverLimit() {
                budget -= 4096
            } else {
                try state.commit()
                return .finished
            }
        }
        return .working
    }

    private func hasEnoughForOneCommit(_ state: WindowStore) -> Bool {
        state.pendingRows.waitingBytes >= max(state.limits.waitingRowBytes, 1)
            || uncommittedBytes / 64 > state.limits.stepBytes
    }

    /// Chooses where one window's changes go: into the live window, a new one, or a supplement.
    private mutating func mergingPass(
        from first: Memtable.Change, state: WindowStore, memtable: borrowing Memtable, now: Int64
    ) throws(StoreError) -> WindowPass {
        let mine = changes.prefix { $0.output == first.output && $0.window == first.window }
        changes = changes.dropFirst(mine.count)
        let output = memtable.index.outputs[Int(first.output)]
        let plan = memtable.index.rules[output.rule]
        let isInForce = state.isInForce(plan)
        if !isInForce { state.retire(plan) }

        var id = WindowID(rule: plan.id, destination: output.destination, number: first.window)
        var stored = isInForce ? try state.window(id, plan: plan) : nil
        if stored == nil {
            let isForgotten = try state.forgotten.overlaps(
                plan.range(ofWindow: id.number), at: id.destination)
            id.isSupplement = isForgotten || !isInForce
            if id.isSupplement { stored = try state.window(id, plan: plan) }
        }
        // A retired rule's rows wait for `retiringPass`, which gives them batches of their own.
        return WindowPass(
            .update(writingUpTo: isInForce ? orders.writeUpTo : nil), id, stored: stored ?? Window(),
            changes: mine,
            plan: plan, state: state, now: now)
    }

    private mutating func maintenancePass(state: WindowStore, now: Int64) throws(StoreError) -> WindowPass? {
        if let (generation, plans) = orders.newRules.take() {
            let former = state.header.rules + state.header.retiredRules
            (state.header.generation, state.header.rules, state.header.retiredRules) = (generation, plans, [])
            for plan in former where !state.isInForce(plan) { state.retire(plan) }
        }
        if let pass = try retiringPass(state: state, now: now) { return pass }
        if let due = try state.earliest(in: .due), due.time <= orders.writeUpTo {
            return try pass(
                .update(writingUpTo: orders.writeUpTo), over: due.window, listed: (\.dueTime, due.time),
                state: state, now: now)
        }
        if let expiry = try state.earliest(in: .expiry), expiry.time <= orders.forgetUpTo {
            return try pass(
                .forget, over: expiry.window, listed: (\.forgetTime, expiry.time), state: state, now: now)
        }
        if state.header.windowBytes > state.limits.stateBytes, let earliest = try state.earliest(in: .end) {
            return try pass(.forget, over: earliest.window, state: state, now: now)
        }
        return nil
    }

    private mutating func retiringPass(state: WindowStore, now: Int64) throws(StoreError) -> WindowPass? {
        while let plan = state.header.retiredRules.first {
            // Two versions of a rule can make supplements for the same series and window. They get
            // different times only if they are in different batches.
            if retiring != plan.id { try state.pendingRows.seal() }
            retiring = plan.id
            if let id = try state.firstWindow(of: plan) {
                return try pass(.forget, over: id, state: state, now: now)
            }
            try state.pendingRows.seal()
            state.header.retiredRules.removeFirst()
        }
        return nil
    }

    /// An index entry that its window does not bear out would never be removed, so it is damage.
    private func pass(
        _ purpose: WindowPass.Purpose, over id: WindowID,
        listed: (time: (Window) -> Int64?, as: Int64)? = nil,
        state: WindowStore, now: Int64
    ) throws(StoreError) -> WindowPass {
        let plan = try state.plan(of: id)
        guard let stored = try state.window(id, plan: plan), listed?.time(stored) == listed?.as else {
            throw .unreadable("an index names a window that is not there")
        }
        return WindowPass(purpose, id, stored: stored, plan: plan, state: state, now: now)
    }
}
