import WeirConfig
import WeirPlatform

/// The answer to `GET /alerts`, which the status page and `weir alerts` display.
public struct AlertsReport: Codable, Sendable {
    public struct Group: Codable, Sendable {
        /// From the most urgent to the least.
        public enum State: String, Codable, CaseIterable, Sendable {
            case firing, absent, pending, ok
            /// It has fewer than `min_count` values, and is not firing.
            case tooFew = "too_few"
        }

        /// Its `by` tags.
        public let labels: [String: String]
        public let state: State
        /// It fires for being silent. The state is `firing` if it also fires for its threshold.
        public let absent: Bool
        /// When it started to fire.
        public let since: String?
        public let value: Double?
        public let count: Int
        /// The timestamp of its newest point.
        public let newest: String
        /// The value at each recent evaluation, oldest first.
        public let history: [Double?]
    }

    public struct Rule: Codable, Sendable {
        public let name: String
        /// When it fires, in words.
        public let condition: String
        /// The names of the labels that tell its groups apart.
        public let by: [String]
        public let below: Double?
        public let above: Double?
        /// The end of the last evaluation's range.
        public let evaluatedAt: String?
        public let groupCount: Int
        /// The groups that fire, for either reason.
        public let firingCount: Int
        /// The most urgent first.
        public let groups: [Group]
    }

    public let alerts: [Rule]
    /// The summaries of weir's own health checks that fire.
    public let health: [String]
    public let notifiers: [AlertsStatus.Notifier]
}

extension AlertsReport.Rule {
    init(_ state: RuleState, limit: Int) {
        let (rule, groups) = (state.rule, state.table.groups)
        let byState = Dictionary(grouping: groups) { AlertsReport.Group.State(of: $0, under: rule) }
        let ordered = AlertsReport.Group.State.allCases.flatMap { state in
            (byState[state] ?? []).sorted { $0.latest.count > $1.latest.count }.inTurns(of: \.owner)
        }
        let conditions = [
            rule.threshold.map { "\(rule.measure) is \($0.text)" },
            rule.absentFor.map { "\(rule.field) is absent for \(Units.text($0))" },
        ]
        let isBelow = if case .below = rule.threshold { true } else { false }
        self.init(
            name: rule.name, condition: conditions.compactMap { $0 }.joined(separator: ", or "),
            by: rule.by.map(AlertRule.labelName), below: isBelow ? rule.threshold?.limit : nil,
            above: isBelow ? nil : rule.threshold?.limit,
            evaluatedAt: state.lastTime.map(formatTimestamp), groupCount: groups.count,
            firingCount: groups.count(where: \.isFiring),
            groups: ordered.prefix(limit).map { group in
                AlertsReport.Group(
                    labels: rule.tagLabels(of: group), state: .init(of: group, under: rule),
                    absent: group.absence != nil,
                    since: (group.threshold.firingSince ?? group.absence?.since).map(formatTimestamp),
                    value: group.latest.value, count: group.latest.count,
                    newest: formatTimestamp(group.newest),
                    history: group.history)
            })
    }
}

extension AlertsReport.Group.State {
    fileprivate init(of group: Group, under rule: AlertRule) {
        let reading = group.latest
        let isJudged = reading.value != nil && (reading.count == 0 || reading.count >= rule.minCount)
        self =
            if group.threshold.firingSince != nil { .firing } else if group.absence != nil {
                .absent
            } else if group.threshold.isPending { .pending } else if isJudged { .ok } else { .tooFew }
    }
}
