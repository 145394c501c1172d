import WeirConfig
import WeirPlatform
import WeirSpool

/// The stored windows on one side of a window, nearest first. They are looked up as they are needed.
struct Neighbours {
    enum Side { case earlier, later }

    struct Neighbour {
        let id: WindowID
        let plan: RulePlan
        let scope: SeriesStats.Scope
        let set: Int64
    }

    /// The longest of any version of the rule.
    let maxGapNanoseconds: Int64

    private let side: Side
    /// The versions of the rule that can have windows.
    private let versions: [RulePlan]
    private let owner: Source
    private let windows: WindowStore
    private var found: [Neighbour] = []
    /// The furthest window that has been looked at.
    private var furthest: WindowID
    private var furthestRange: Range<Int64>?
    private var isExhausted = false
    /// A window that keeps no samples, since it began under other stats. Nothing can be known past it.
    private var barrier: Range<Int64>?
    private let hasForgottenTime: Bool

    init(_ side: Side, of id: WindowID, plan: RulePlan, owner: Source, windows: WindowStore)
        throws(StoreError)
    {
        (self.side, self.owner, self.windows, furthest) = (side, owner, windows, id)
        versions = ([plan] + plan.relatives).compactMap { windows.header.rules[live: $0.id] }
        maxGapNanoseconds = ([plan] + versions).map(\.rule.maxGap.nanosecondCount).max() ?? 0
        let (range, gap) = (plan.range(ofWindow: id.number), maxGapNanoseconds)
        let reach =
            side == .earlier
            ? range.lowerBound.saturatingSubtract(gap)..<range.lowerBound
            : range.upperBound..<range.upperBound.saturatingAdd(gap)
        hasForgottenTime = try windows.forgotten.overlaps(reach, at: id.destination, owner: owner)
    }

    /// The neighbour in this place, unless all of it is further away than `time`.
    mutating func neighbour(_ place: Int, reaching time: Int64) throws(StoreError) -> Neighbour? {
        while place >= found.count, reaches(time) { try findNext() }
        guard place < found.count, case let range = found[place].scope.range else { return nil }
        return (side == .earlier ? time < range.upperBound : range.lowerBound <= time) ? found[place] : nil
    }

    /// Whether some of this time, which adjoins the window, may have had samples that are not stored.
    mutating func isUnknown(from start: Int64, to end: Int64) throws(StoreError) -> Bool {
        guard start < end else { return false }
        while reaches(side == .earlier ? start : end - 1) { try findNext() }
        if barrier?.overlaps(start..<end) == true { return true }
        guard hasForgottenTime else { return false }
        return try windows.forgotten.overlaps(start..<end, at: furthest.destination, owner: owner)
    }

    /// Whether a window that is not yet found could be as near as `time`.
    private func reaches(_ time: Int64) -> Bool {
        guard !isExhausted else { return false }
        guard let range = furthestRange else { return true }
        return side == .earlier ? time < range.lowerBound : range.upperBound <= time
    }

    private mutating func findNext() throws(StoreError) {
        var nearest: (id: WindowID, plan: RulePlan)?
        for plan in versions {
            guard let id = try windows.window(beside: furthest.under(plan), isLater: side == .later) else {
                continue
            }
            if nearest.map({ (id.number < $0.id.number) == (side == .later) }) ?? true {
                nearest = (id, plan)
            }
        }
        guard let (id, plan) = nearest else {
            isExhausted = true
            return
        }
        furthest = id
        guard plan.ownNeeds.contains(.samples) else {
            (barrier, isExhausted) = (plan.range(ofWindow: id.number), true)
            return
        }
        let scope = plan.scope(ofWindow: id.number)
        furthestRange = scope.range
        if let set = try windows.window(id, plan: plan)?.samples {
            found.append(Neighbour(id: id, plan: plan, scope: scope, set: set.number))
        }
    }
}
