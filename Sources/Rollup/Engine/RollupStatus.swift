import WeirPlatform
import WeirSpool

/// A snapshot of the rollup. Its counters start from zero with the process.
public struct RollupStatus: Equatable, Sendable {
    /// Windows that were forgotten before `revise_for` had passed, because the state was full.
    public struct EarlyEvictions: Equatable, Sendable {
        public var count = 0
        /// When the last one happened, in Unix nanoseconds.
        public var lastAt: Int64
        /// Whose window it was. Both are empty for a window that format 1 stored.
        public var bucket: String
        public var token: String

        public init(count: Int, lastAt: Int64, bucket: String, token: String) {
            (self.count, self.lastAt, self.bucket, self.token) = (count, lastAt, bucket, token)
        }
    }

    /// One rule in force.
    public struct Rule: Equatable, Sendable {
        /// The measurement of its rows, with each of the rule's patterns in place of `{measurement}`.
        public var name: String
        /// The patterns of the buckets that it reads.
        public var bucket: String
        /// Rows put in the spool.
        public var rows: Int
        /// The points, for any rule, that must be read before this rule is up to date.
        public var backlog: Int
        var id: UInt64 = 0

        public init(name: String, bucket: String, rows: Int = 0, backlog: Int = 0) {
            (self.name, self.bucket, self.rows, self.backlog) = (name, bucket, rows, backlog)
        }
    }

    /// Where one reader of the points log has got to.
    struct ReadPosition: Equatable {
        var counted: Cursor
        /// The rules that take its points. Nil if any may.
        var rules: [UInt64]?
    }

    /// Points that are accepted and not yet in a window.
    public var backlog = 0
    /// The age of the oldest of those points.
    public var lagSeconds = 0.0
    /// Windows on disk, as of the last commit. One window holds all of its groups.
    public var liveWindows = 0
    /// Rows put in the spool: first rows, corrections and supplements.
    public var rows = 0
    public var supplements = 0
    /// In the configuration's order.
    public var rules: [Rule] = []
    /// Nil if there were none.
    public var earlyEvictions: EarlyEvictions?
    /// Points that are missing from their windows because their spool records were damaged.
    public var lostPoints = 0
    /// Values near forgotten time, for which `increase`, `rate` or `time_mean` was left out.
    public var leftOutSamples = 0
    /// How often the state was found unreadable, and replaced by an empty one.
    public var stateLosses = 0
    /// What counts against `rollup_memory`.
    public var memoryBytes = 0
    /// What counts against `rollup_state_size`.
    public var stateBytes = 0
    /// The error that is blocking the rollup. It is cleared when the operation succeeds.
    public var lastError: String?

    var positions: [ReadPosition] = []

    public init() {}

    /// Rules that were listed before keep their counts, also through an edit that keeps their windows.
    mutating func list(_ plans: [RulePlan]) {
        let rowCounts = Dictionary(rules.map { ($0.id, $0.rows) }) { $1 }
        rules = plans.map { plan in
            var rule = Rule(
                name: plan.rule.selector.measurements.map {
                    plan.rule.nameParts.joined(separator: $0.pattern)
                }
                .joined(separator: ", "),
                bucket: plan.rule.selector.buckets.map(\.pattern).joined(separator: ", "),
                rows: rowCounts[plan.id] ?? plan.relatives.lazy.compactMap { rowCounts[$0.id] }.first ?? 0)
            rule.id = plan.id
            return rule
        }
    }

    /// The same, with the backlog and the lag as they are now. It may read one record from the disk.
    func updated(from spool: RollupHandle, now: Int64) -> RollupStatus {
        var status = self
        for position in positions {
            let reader = spool.reader(from: position.counted)
            let backlog = reader.backlog
            guard backlog > 0 else { continue }
            let affected = position.rules.map(Set.init)
            for index in rules.indices where affected?.contains(rules[index].id) ?? true {
                status.rules[index].backlog = max(status.rules[index].backlog, backlog)
            }
            guard backlog > status.backlog else { continue }
            status.backlog = backlog
            if let acceptedAt = (try? reader.next())?.sections.first?.acceptedAt {
                status.lagSeconds = Double(max(now.saturatingSubtract(acceptedAt), 0)) / 1e9
            }
        }
        return status
    }
}
