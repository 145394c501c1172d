import WeirConfig

/// Whether a group fires for crossing its threshold, after `for` and `keep_firing_for`.
struct Trigger {
    enum Change: Equatable {
        case fired
        case resolved(firingSince: Int64)
    }

    var firingSince: Int64?
    /// How many evaluations in a row have spoken for a change. Those that could not judge do not count.
    var streak = 0

    var isPending: Bool { firingSince == nil && streak > 0 }

    mutating func note(isCrossed: Bool, at time: Int64, under rule: AlertRule) -> Change? {
        guard isCrossed != (firingSince != nil) else {
            streak = 0
            return nil
        }
        guard rule.every * streak >= (isCrossed ? rule.pendingFor : rule.keepFiringFor) else {
            streak += 1
            return nil
        }
        defer { self = Trigger(firingSince: isCrossed ? time : nil) }
        return firingSince.map(Change.resolved) ?? .fired
    }
}
