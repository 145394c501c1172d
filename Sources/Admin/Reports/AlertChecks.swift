// The health checks of alerts and notifiers. That an alert fires is news about the senders, not about weir, so it is
// not among them.

import WeirAlerts
import WeirPlatform

extension Health {
    static func alerts(_ alerts: AlertsStatus, _ recent: RecentPast) -> [Check] {
        var warnings = alerts.rules.compactMap { overflow(of: $0, recent) }
        if let error = alerts.diskError {
            warnings.append(
                Check(
                    name: .alerts, status: .warn, message: "Alerts cannot use the spool's disk.",
                    advice: "Find the error in the log. After a crash, alerts may be announced again.",
                    detail: error))
        }
        if let time = alerts.skips.lastAt, recent.contains(time) {
            warnings.append(
                Check(
                    name: .alerts, status: .warn,
                    message: "Alerts have fallen behind, and have skipped some points.",
                    advice: "Slow the largest sender down, or give the alerts a narrower bucket.",
                    detail: alerts.skips.lastToken.map { "token \($0)" }))
        }
        guard warnings.isEmpty, !alerts.rules.isEmpty else { return warnings }
        return [Check(name: .alerts, status: .pass, message: "Alerts are running.")]
    }

    private static func overflow(of rule: AlertsStatus.Rule, _ recent: RecentPast) -> Check? {
        guard let overflow = rule.overflow,
            recent.contains(overflow.at) || overflow.at / 1_000_000_000 > recent.wallSeconds
        else { return nil }
        let (message, advice) =
            switch overflow.limit {
            case .groups:
                (
                    "has reached its max_groups of \(Rounded.count(rule.maxGroups)), so new groups are not watched",
                    "`weir top` finds the tag with the most values. Cap it with max_tag_values, or raise max_groups."
                )
            case .samples:
                (
                    "has no room for more samples, so some are left out",
                    "Shorten its over, or select fewer series."
                )
            }
        return Check(
            name: .alerts, status: .warn, message: "The alert \(rule.name) \(message).", advice: advice,
            detail: "token \(overflow.token)")
    }

    static func notifier(_ notifier: AlertsStatus.Notifier) -> Check {
        let test = "`weir alerts ping \(notifier.name)` tests it."
        let (state, advice): (String, String?) =
            switch notifier.state {
            case .ok: ("is ready", nil)
            case .failing:
                (
                    "is down, with \(Rounded.count(notifier.waiting, "message")) waiting",
                    "Check that it runs and can be reached; \(test) weir keeps trying."
                )
            case .refusing:
                ("refused its last message, which was set aside", "Correct its url and reload; \(test)")
            }
        return Check(
            name: .notifiers, status: advice == nil ? .pass : .warn,
            message: "The notifier \(notifier.name) \(state).",
            advice: advice, notifier: notifier.name, detail: notifier.error)
    }
}

extension Surroundings {
    /// `health` says whether its checks are wanted. `instance` tells one replica's alerts from another's.
    public init(_ snapshot: Snapshot, health: Bool, instance: String?, wallNanoseconds: Int64) {
        self.init()
        refusesAllWrites = snapshot.spool.refusal != nil || snapshot.ingest.isDraining
        refusedTokens = Set(snapshot.spool.refusedTokens.keys)
        traffic = snapshot.ingest.tokens.mapValues {
            Traffic(accepted: $0.accepted + $0.filtered, refused: $0.refused + $0.rejected)
        }
        guard health else { return }
        let checks = Health(snapshot, rates: Stats.Rates(), wallSeconds: Int(wallNanoseconds / 1_000_000_000))
        problems = checks.problems.map { check in
            let labels = [
                "check": check.name.rawValue, "upstream": check.upstream, "notifier": check.notifier,
                "instance": instance,
            ]
            return HealthProblem(
                labels: labels.compactMapValues { $0 },
                message: check.message + (check.advice.map { " \($0)" } ?? ""))
        }
    }
}
