import WeirPlatform
import WeirSpool

/// One flush of a lane. In order, it merges the memtable into the stored windows, changes the rules, forgets the
/// windows of retired rules, writes the rows that are due, and forgets the windows that have expired or exceed
/// the size limit.
///
/// It commits after each turn's worth of work, so that other lanes can work in between. Its own lane reads no
/// point until it is over.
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
    /// It merges nothing, and no other lane works until it is over.
    let isExclusive: Bool

    private unowned let lane: Lane
    private unowned let lanes: Lanes
    private let windows: WindowStore
    private let editsBefore: Int
    private var flushPlan: FlushPlan
    private var merge: MemtableMerge?
    private var pass: WindowPass?
    private var stepsSinceCommit = 0
    private var isEvictingDuringMerge = false
    /// The rule of the last supplement, unless that rule is in force.
    private var formerSupplementRule: UInt64?
    /// The parts of the time indexes that are still to be searched, from last to first.
    private var searches: [(index: WindowIndex, token: String, from: [UInt8]?)]?

    init(
        _ flushPlan: FlushPlan, of lane: Lane, in lanes: Lanes, windows: WindowStore,
        isExclusive: Bool = false
    ) {
        (self.flushPlan, self.lane, self.lanes, self.windows) = (flushPlan, lane, lanes, windows)
        self.isExclusive = isExclusive
        editsBefore = windows.records.editCount
        guard !isExclusive else { return }
        merge = MemtableMerge(
            of: &lane.memtable, salt: windows.header.salt,
            after: windows.header[lane: lane.token].partialMerge)
    }

    var writesEverything: Bool { flushPlan.write == .everything }

    /// Whether some chunk had only a few of its rows changed while it ran.
    var wasScattered: Bool { windows.records.editCount > editsBefore }

    func advance(now: Int64) throws(StoreError) -> Outcome {
        var budget = max(windows.limits.stepBytes, 1)
        stepsSinceCommit += 1
        while budget > 0 {
            if let isUnfinished = try pass?.advance(
                windows: windows, memtable: lane.memtable, budget: &budget)
            {
                if isUnfinished { continue }
                if let ended = pass.take(), let slice = ended.slice {
                    merge?.finish(slice, stoppedAt: ended.stop)
                }
            } else if merge?.isDone == true {
                finishMerge()
            } else if hasEnoughForOneCommit {
                try commit()
                return .committed
            } else if let owner = try windows.forgotten.evictOneIfOverLimit() {
                windows.evictions.noteForgottenRanges(of: owner)
                budget -= 4096
            } else if let cost = try windows.sampleSets.deleteOne(ofToken: {
                isExclusive || lanes.isResponsible(lane, for: $0)
            }) {
                budget -= cost
            } else if merge != nil {
                pass = try passDuringMerge(now: now, budget: &budget)
            } else if let next = try maintenancePass(now: now) {
                pass = next
            } else {
                try commit()
                return .finished
            }
        }
        return .working
    }

    private var hasEnoughForOneCommit: Bool {
        windows.pendingRows.unsentBytesSinceCommit >= max(windows.limits.waitingRowBytes / 2, 1)
            || stepsSinceCommit > RollupLimits.stepsPerTurn
    }

    private func commit() throws(StoreError) {
        if let merge {
            windows.header[lane: lane.token].partialMerge = merge.progress(
                in: lane.memtable, readUpTo: lane.reader.bookmark)
        }
        stepsSinceCommit = 0
        try windows.commit()
    }

    // MARK: Merging

    /// One memtable can become far more state than the limit allows, so eviction cannot wait for its end.
    /// Nil if it has merged some samples instead.
    private func passDuringMerge(now: Int64, budget: inout Int) throws(StoreError) -> WindowPass? {
        let slack = isEvictingDuringMerge ? 0 : windows.limits.stateSlackBytes
        if windows.excessBytes > slack, merge?.isBetweenWindows == true, windows.header.retiredRules.isEmpty,
            let pass = try evictingPass(now: now)
        {
            isEvictingDuringMerge = true
            return pass
        }
        // The merge may write a supplement that eviction has just written, and the two need different times.
        if isEvictingDuringMerge { try windows.pendingRows.seal() }
        isEvictingDuringMerge = false
        guard
            try merge?.mergeSamples(from: lane.memtable, windows: windows, now: now, budget: &budget)
                == false,
            let slice = merge?.nextSlice(of: lane.memtable, maxRows: windows.limits.stepBytes / 64)
        else { return nil }
        return try mergingPass(slice, now: now)
    }

    private func mergingPass(_ slice: WindowPass.Slice, now: Int64) throws(StoreError) -> WindowPass {
        let first = slice.changes[slice.changes.startIndex]
        let (id, plan, stored) = try windows.target(
            for: lane.memtable.window(of: first), gatherer: lane.memtable.plan(of: first),
            owner: lane.memtable.owner(of: first))
        let isLive = windows.isLive(plan)
        if !isLive { windows.retire(plan) }
        // A retired rule's rows wait for `retiringPass`.
        let write = isLive && !isAwaited(id, plan: plan) ? flushPlan.write : .nothing
        try separateSupplements(before: id, plan: plan)
        return WindowPass(
            .update(writing: write), id, stored: stored, slice: slice, plan: plan, windows: windows, now: now)
    }

    /// Two versions of a rule can make supplements for the same series and window. They get different
    /// times only if they are in different batches.
    private func separateSupplements(before id: WindowID, plan: RulePlan) throws(StoreError) {
        let rule = windows.isInForce(plan) ? nil : plan.id
        guard id.isSupplement, rule != formerSupplementRule else { return }
        try windows.pendingRows.seal()
        formerSupplementRule = rule
    }

    private func finishMerge() {
        merge = nil
        windows.header[lane: lane.token] = LaneProgress(bookmark: lane.reader.bookmark)
        // An index that gathers for a version that is gone would do so for ever.
        let isStale = lane.memtable.index.rules.contains { !$0.relatives.allSatisfy(windows.isLive) }
        let hasRoom = lane.memtable.usedBytes < lanes.memoryLimit(of: lane)
        lane.memtable.removeAll(
            keepingIndexUpTo: isStale ? 0 : lanes.idleIndexBytes, orIfInUse: hasRoom && !isStale)
        lane.reader.didMerge()
        if lane.token == nil {
            lanes.reassign(splitting: flushPlan.heavyToken, writingEverything: writesEverything)
        }
    }

    /// Tokens that share a bucket share its rows. The last lane to merge its points then writes them.
    private func isAwaited(_ id: WindowID, plan: RulePlan) -> Bool {
        !writesEverything && lanes.isAwaited(id, plan: plan, besides: lane)
    }

    // MARK: Writing and forgetting

    private func maintenancePass(now: Int64) throws(StoreError) -> WindowPass? {
        if let (generation, plans) = flushPlan.newRules.take() {
            windows.putInForce(plans, generation: generation)
            // Each index holds plans that know nothing of their new relatives.
            for lane in lanes.all { lane.memtable.removeAll(keepingIndexUpTo: 0) }
        }
        if let pass = try retiringPass(now: now) { return pass }
        if let pass = try timedPass(now: now) { return pass }
        if windows.excessBytes > 0, let pass = try evictingPass(now: now) { return pass }
        try windows.dropUnusedRules()
        return nil
    }

    private func retiringPass(now: Int64) throws(StoreError) -> WindowPass? {
        while let plan = windows.header.retiredRules.first {
            if let id = try windows.firstWindow(of: plan) { return try pass(.forget, over: id, now: now) }
            windows.header.retiredRules.removeFirst()
        }
        return nil
    }

    /// The next of the lane's windows that has a row due, or has expired.
    private func timedPass(now: Int64) throws(StoreError) -> WindowPass? {
        var searches = self.searches.take() ?? allSearches
        defer { self.searches = searches }
        while let search = searches.last {
            let isDue = search.index == .due
            guard let entry = try windows.earliest(in: search.index, of: search.token, from: search.from),
                (isDue ? flushPlan.write : flushPlan.forget).includes(entry.time)
            else {
                searches.removeLast()
                continue
            }
            let plan = try windows.plan(of: entry.window)
            if isAwaited(entry.window, plan: plan) || windows.header.isMergingSamples(into: entry.window)
                || (isDue && writesEverything
                    && plan.awaitsOnlyItsEnd(entry.window, dueAt: entry.time, now: now))
            {
                searches[searches.count - 1].from = entry.key + [0]
                continue
            }
            return try pass(
                isDue ? .update(writing: flushPlan.write) : .forget, over: entry.window,
                listed: (isDue ? \.dueTime : \.forgetTime, entry.time), now: now)
        }
        return nil
    }

    /// Due rows come before expiry, and small tokens before large ones.
    private var allSearches: [(index: WindowIndex, token: String, from: [UInt8]?)] {
        let tokens = windows.usage.tokens.filter { lanes.isResponsible(lane, for: $0.key) }
            .sorted { ($0.value, $0.key) > ($1.value, $1.key) }
        return [WindowIndex.expiry, .due].flatMap { index in tokens.map { (index, $0.key, nil) } }
    }

    /// Forgets the earliest window of the largest token's largest bucket, if this lane looks after that token.
    private func evictingPass(now: Int64) throws(StoreError) -> WindowPass? {
        guard let owner = try windows.usage.largestOwner(), lanes.isResponsible(lane, for: owner.token)
        else { return nil }
        let id = try windows.earliestWindow(of: owner)
        guard !windows.header.isMergingSamples(into: id) else { return nil }
        let pass = try pass(.forget, over: id, now: now)
        if pass.isForgetting { windows.evictions.noteWindow(of: owner) }
        return pass
    }

    /// `listed` is the time under which an index has the window. If the window itself has another time, the
    /// index entry would never be removed and the cycle would never end, so that counts as damage.
    private func pass(
        _ purpose: WindowPass.Purpose, over id: WindowID,
        listed: (time: KeyPath<Window, Int64?>, as: Int64)? = nil,
        now: Int64
    ) throws(StoreError) -> WindowPass {
        let plan = try windows.plan(of: id)
        guard let stored = try windows.window(id, plan: plan),
            listed.map({ stored[keyPath: $0.time] }) ?? nil == listed?.as
        else {
            throw .unreadable("an index names a window that is not there")
        }
        try separateSupplements(before: id, plan: plan)
        return WindowPass(purpose, id, stored: stored, plan: plan, windows: windows, now: now)
    }
}
