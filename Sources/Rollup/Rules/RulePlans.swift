import WeirConfig
import WeirRouting

/// The plans of one generation of rules, indexed by the points that they take and by identity.
struct RulePlans {
    /// In the configuration's order.
    let all: [RulePlan]
    /// Gives positions in `all`.
    let matcher: RuleMatcher
    private let byID: [UInt64: RulePlan]

    init(_ plans: [RulePlan] = []) {
        all = plans
        matcher = RuleMatcher(plans.map(\.rule))
        byID = Dictionary(plans.map { ($0.id, $0) }) { first, _ in first }
    }

    subscript(id id: UInt64) -> RulePlan? { byID[id] }
}
