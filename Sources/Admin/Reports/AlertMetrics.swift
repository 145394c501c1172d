import WeirAlerts

extension Exposition {
    mutating func add(_ alerts: AlertsStatus) {
        func byRule(_ value: KeyPath<AlertsStatus.Rule, Int>) -> [(Labels, Int)] {
            alerts.rules.map { ([("alert", $0.name)], $0[keyPath: value]) }
        }
        func byNotifier<Value>(_ value: (AlertsStatus.Notifier) -> Value) -> [(Labels, Value)] {
            alerts.notifiers.map { ([("notifier", $0.name)], value($0)) }
        }
        gauge("alert_groups", "The groups that the alert watches.", byRule(\.groups))
        gauge(
            "alert_pending_groups", "Groups that have crossed the threshold, but not for long enough.",
            byRule(\.pending))
        gauge("alert_firing_groups", "Groups that fire for crossing the threshold.", byRule(\.firing))
        gauge("alert_absent_groups", "Groups that fire for being silent.", byRule(\.absent))
        counter("alert_evaluations_total", "Evaluations of the alert.", byRule(\.evaluations))
        counter(
            "alert_left_out_values_total", "Values for which the alert had no room.", byRule(\.leftOutValues))
        gauge("alerts_backlog_points", "Points that alerts have yet to read.", alerts.backlog)
        counter(
            "alerts_skipped_points_total", "Points that alerts were too far behind to read.",
            alerts.skips.points)
        gauge(
            "notifier_up", "0 if the notifier's last request failed or was refused.",
            byNotifier { $0.state == .ok })
        gauge("notifier_waiting_messages", "Messages that wait for the notifier.", byNotifier(\.waiting))
        counter("notifier_sent_messages_total", "Messages that the notifier has taken.", byNotifier(\.sent))
        counter(
            "notifier_set_aside_messages_total", "Messages that the notifier refused for good.",
            byNotifier(\.setAside))
        counter(
            "notifier_failures_total", "Requests to the notifier that failed, and were retried.",
            byNotifier(\.failures))
        counter(
            "notifier_dropped_alerts_total", "Resolved alerts that a full queue had no room for.",
            byNotifier(\.droppedAlerts))
    }
}
