import WeirConfig
import WeirRouting

/// The plans of one generation of rules, indexed by the points that they take and by identity.
///
/// A window stays filed under the version of the rule that began it, and so keeps that version's stats. When an
/// edit leaves a rule's rows the same, the old version is *superseded*: it begins no window, but those that it
/// has take the new version's points. Versions that share their rows in this way are each other's *relatives*.
struct RulePlans {
    /// Each costs a look-up for every new window. Beyond this many, a rule's oldest versions are retired.
    private static var maxSupersededPerRule: Int { 16 }

    /// Those in force, in the configuration's order.
    let all: [RulePlan]
    /// Newest first.
    let superseded: [RulePlan]
    /// Gives positions in `all`.
    let matcher: RuleMatcher
    private let byID: [UInt64: RulePlan]
    private let supersededByID: [UInt64: RulePlan]

    init(_ plans: [RulePlan] = [], superseded: [RulePlan] = []) {
        let live = plans + superseded
        let relatives = superseded.isEmpty ? live.map { _ in [] } : Self.relatives(among: live)
        let linked = live.indices.map { index in
            // Those in force come first, so a superseded rule follows its successor's schedule.
            live[index].linked(
                to: relatives[index], schedule: index < plans.count ? nil : relatives[index].first?.schedule)
        }
        self.init(linked: Array(linked[..<plans.count]), superseded: Array(linked[plans.count...]))
    }

    private init(linked plans: [RulePlan], superseded: [RulePlan]) {
        (all, self.superseded) = (plans, superseded)
        matcher = RuleMatcher(plans.map(\.rule))
        byID = Dictionary(plans.map { ($0.id, $0) }) { first, _ in first }
        supersededByID = Dictionary(superseded.map { ($0.id, $0) }) { first, _ in first }
    }

    /// A plan in force.
    subscript(id id: UInt64) -> RulePlan? { byID[id] }

    /// A plan whose windows can take points: one that is in force or superseded.
    subscript(live id: UInt64) -> RulePlan? { byID[id] ?? supersededByID[id] }

    /// Puts `next` in force. A former rule is superseded if the rules that may write its rows are all its relatives.
    func succeeded(by next: RulePlans) -> RulePlans {
        var kept: [RulePlan] = []
        var counts: [UInt64: Int] = [:]
        let former = (all + superseded).filter { next[id: $0.id] == nil }
        if former.isEmpty { return RulePlans(next.all) }
        for (plan, overlapping) in zip(former, Self.overlapping(among: former + next.all)) {
            let successors = overlapping.filter { next[id: $0.id] != nil }
            guard !successors.isEmpty, successors.allSatisfy(plan.hasSameShape),
                successors.allSatisfy({ counts[$0.id, default: 0] < Self.maxSupersededPerRule })
            else { continue }
            for successor in successors { counts[successor.id, default: 0] += 1 }
            kept.append(plan)
        }
        return RulePlans(next.all, superseded: kept)
    }

    /// Another generation's plans, made to gather what the windows of this one need.
    func linking(_ other: RulePlans) -> RulePlans {
        let former = other.all.filter { self[live: $0.id] == nil }
        var linked: [UInt64: RulePlan] = [:]
        for (plan, relatives) in zip(former, Self.relatives(among: former + all + superseded)) {
            linked[plan.id] = plan.linked(to: relatives.filter { self[live: $0.id] != nil })
        }
        return RulePlans(linked: other.all.compactMap { linked[$0.id] ?? self[live: $0.id] }, superseded: [])
    }

    private static func relatives(among plans: [RulePlan]) -> [[RulePlan]] {
        zip(plans, overlapping(among: plans)).map { $1.filter($0.hasSameShape) }
    }

    /// For each plan, the others that may write to one of its buckets and names, in the list's order.
    private static func overlapping(among plans: [RulePlan]) -> [[RulePlan]] {
        var positions = plans.map { _ in Set<Int>() }
        RollupOutputs.forEachOverlap(among: plans.map(\.outputs)) { earlier, later in
            positions[earlier].insert(later)
            positions[later].insert(earlier)
        }
        return positions.map { $0.sorted().map { plans[$0] } }
    }
}
