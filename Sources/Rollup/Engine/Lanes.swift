import WeirPlatform
import WeirSpool

/// The lanes, and how they share the rollup's time and memory.
final class Lanes {
    /// Every lane walks the whole log, so their number has a limit. Further tokens stay in the main lane.
    private static var maxSideLanes: Int { 64 }
    /// A lane that has been behind for this long is outrunning its share of the time.
    private static var toleratedLag: Duration { .seconds(5) }
    /// A token competes for the rollup for this long after its last point.
    private static var activeNanoseconds: Int64 { 60_000_000_000 }

    let main: Lane
    /// The main lane is first.
    private(set) var all: [Lane]

    private let windows: WindowStore
    private let spool: RollupHandle
    private let seed: UInt64
    private var turn = 0
    private var stepsInTurn = 0

    init(windows: WindowStore, spool: RollupHandle, seed: UInt64) {
        (self.windows, self.spool, self.seed) = (windows, spool, seed)
        main = Lane(
            token: nil, from: windows.header.mainLane, spool: spool, limits: windows.limits, seed: seed)
        all = [main]
        for token in windows.header.sideLanes.keys.sorted() { addLane(for: token) }
    }

    // MARK: Time

    /// The lane whose turn it is.
    var current: Lane { main.cycle?.isExclusive == true ? main : all[turn % all.count] }

    /// How far every lane has read.
    var oldestPosition: Position {
        all.reduce(main.reader.bookmark.cursor.position) { min($0, $1.reader.bookmark.cursor.position) }
    }

    func passTurn() { (turn, stepsInTurn) = ((turn + 1) % all.count, 0) }

    func countStep() {
        stepsInTurn += 1
        if stepsInTurn >= RollupLimits.stepsPerTurn { passTurn() }
    }

    /// The tokens that must slow down: those that stay behind while another token is writing, and those
    /// whose unread points take a quarter of the spool.
    func tokensToThrottle(now: Instant, wall: Int64) -> Set<String> {
        let activeSince = wall.saturatingSubtract(Self.activeNanoseconds)
        let throttled = all.compactMap { lane -> String? in
            guard let token = lane.token, let since = lane.behindSince else { return nil }
            let unreadBytes = main.reader.bookmark.cursor.position - lane.reader.bookmark.cursor.position
            if unreadBytes > spool.limits.maxBytes / 4 { return token }
            guard now - since > Self.toleratedLag else { return nil }
            return main.reader.lastSeen.contains { $0.key != token && $0.value > activeSince } ? token : nil
        }
        return Set(throttled)
    }

    // MARK: Memory

    var memoryBytes: Int { all.reduce(0) { $0 + $1.memtable.usedBytes } }

    /// What the other lanes leave. While they are still freeing memory, it is enough to keep working.
    func memoryLimit(of lane: Lane) -> Int {
        let limit = windows.limits.memoryBytes
        let left = min(limit - (memoryBytes - lane.memtable.usedBytes), windows.limits.memtableBytes)
        return max(left, min(limit / 8, 32 << 20) / all.count)
    }

    /// A lane keeps an index of up to this size, even if few of its series are in use.
    var idleIndexBytes: Int { windows.limits.memtableBytes / 8 / max(all.count - 1, 1) }

    /// Once the memory is used up, the largest lane frees its part.
    func reclaimMemory() {
        guard all.count > 1, memoryBytes >= windows.limits.memoryBytes,
            let largest = all.max(by: { $0.memtable.usedBytes < $1.memtable.usedBytes })
        else { return }
        guard largest.cycle == nil else { return }
        if largest.memtable.isEmpty {
            largest.memtable.removeAll(keepingIndexUpTo: idleIndexBytes)
        } else {
            largest.mustFreeMemory = true
        }
    }

    // MARK: Tokens

    var hasRoomForSideLane: Bool { all.count <= Self.maxSideLanes }

    /// Whether the lane reads this token's points and looks after its windows.
    func isResponsible(_ lane: Lane, for token: String) -> Bool {
        lane.token.map { $0 == token } ?? (windows.header.sideLanes[token] == nil)
    }

    /// Whether another lane has read points for the window, which came in time for its first rows.
    func isAwaited(_ window: WindowID, plan: RulePlan, besides lane: Lane) -> Bool {
        guard all.count > 1 else { return false }
        let range = plan.range(ofWindow: window.number)
        // Points keep coming while a window is open, so its early rows would never be written.
        if plan.schedule.emitsEarly, windows.header.wallTime < range.upperBound { return false }
        let versions = [window] + plan.relatives.map(window.under)
        return all.contains { other in
            let partial = windows.header[lane: other.token].partialMerge
            return other !== lane
                && versions.contains { window in
                    guard let arrival = other.memtable.firstArrival(in: window) else { return false }
                    if let partial, window.precedes(partial.window) { return false }
                    return arrival <= plan.schedule.closingTime(of: range)
                }
        }
    }

    /// Moves tokens out of the main lane and back. The main lane's memtable must just have been merged, so
    /// that each token's points reach their windows once, and in order.
    func reassign(splitting heavyToken: String?, writingEverything: Bool) {
        all.removeAll { lane in
            guard let token = lane.token, lane.isIdle, !lane.mustWriteEverything,
                // Inside an entry, only the side lane knows that some of its points are counted.
                lane.reader.bookmark.inside == nil, lane.reader.bookmark.isLevel(with: main.reader.bookmark),
                windows.standingLoad(of: token) < windows.limits.sideLaneBytes / 2
            else { return false }
            windows.header.sideLanes[token] = nil
            return true
        }
        guard let heavyToken else { return }
        windows.header.sideLanes[heavyToken] = windows.header.mainLane
        addLane(for: heavyToken)
        all.last?.mustWriteEverything = writingEverything || main.mustWriteEverything
    }

    /// Call it after each commit.
    func updateDeadlines() {
        let evicting = windows.excessBytes > 0 ? windows.usage.largestToken : nil
        for lane in all {
            lane.storedDeadline = windows.deadlines.lazy.filter { self.isResponsible(lane, for: $0.key) }
                .map(\.value).min()
            if let evicting, isResponsible(lane, for: evicting) { lane.storedDeadline = .min }
        }
    }

    /// The next rules, once every lane has merged its points from before them.
    func takeAwaitedRules() -> (generation: RuleGeneration, plans: RulePlans)? {
        guard all.allSatisfy({ $0.awaitedRules != nil && $0.isIdle }) else { return nil }
        return all.compactMap { $0.awaitedRules.take() }.min { $0.generation < $1.generation }
    }

    private func addLane(for token: String) {
        all.append(
            Lane(
                token: token, from: windows.header[lane: token], spool: spool, limits: windows.limits,
                seed: seed))
    }
}
