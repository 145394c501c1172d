import WeirConfig
import WeirPlatform
import WeirSpool

/// All rules, with their groups. It is handed points and the time, and reports what starts and stops firing.
///
/// The gateway and `weir alerts test` both run on this, which is why they agree.
final class Evaluator {
    private(set) var states: [RuleState] = []
    var blindSpots: BlindSpots
    /// When the next evaluation of any rule is due.
    private(set) var dueAt = Int64.max
    /// The rules that were edited or removed while their state was saved. Their alerts are still to be resolved.
    private(set) var retired: [SavedRule]
    private var router: PointRouter

    init(
        _ rules: [AlertRule], tokenCount: Int, now: Int64, continuing saved: [SavedRule] = [],
        blindSpots: BlindSpots = BlindSpots(), seed: UInt64
    ) {
        var unclaimed = Dictionary(saved.map { ($0.name, $0) }) { $1 }
        states = rules.map { rule in
            guard
                let state = unclaimed[rule.name].flatMap({
                    RuleState(rule, tokenCount: tokenCount, continuing: $0)
                })
            else { return RuleState(rule, tokenCount: tokenCount, since: now) }
            unclaimed[rule.name] = nil
            return state
        }
        retired = saved.filter { unclaimed[$0.name] != nil }
        self.blindSpots = blindSpots
        router = PointRouter(rules, seed: seed)
        reschedule()
    }

    func takeRetired() -> [SavedRule] { exchange(&retired, with: []) }

    /// Adds finished lines. Returns the work that it took, in bytes.
    @discardableResult func add(_ text: Span<UInt8>, from source: Source) -> Int {
        router.add(text, from: source, to: &states)
    }

    /// Runs the evaluations that are due by `now`, and reports each with the alerts that it changed.
    func evaluate(through now: Int64, report: (RuleState, _ changes: [Alert]) -> Void) {
        guard dueAt <= now else { return }
        for index in states.indices {
            while states[index].dueAt <= now {
                let (changes, haveGroupsMoved) = states[index].evaluate(now: now, blindSpots: blindSpots)
                if haveGroupsMoved { router.forgetGroups() }
                report(states[index], changes)
            }
        }
        reschedule()
    }

    /// Follows a clock that was set back.
    func rewind(to now: Int64) {
        for index in states.indices { states[index].rewind(to: now) }
        reschedule()
    }

    private func reschedule() { dueAt = states.map(\.dueAt).min() ?? .max }
}
