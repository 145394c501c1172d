// How a rule puts a group's state into labels and words.

import Glibc
import WeirConfig
import WeirPlatform

extension AlertRule {
    /// Such as `the mean of ok over 10m`.
    var measure: String { "the \(stat.name) of \(field) over \(Units.text(over))" }

    func firingAlerts(of group: Group) -> [Alert] {
        [thresholdAlert(of: group), absenceAlert(of: group)].compactMap { $0 }
    }

    func thresholdAlert(of group: Group) -> Alert? {
        group.threshold.firingSince.map { alert(of: group, since: $0, showing: group.evidence) }
    }

    func recovery(of group: Group, firingSince: Int64, at time: Int64) -> Alert {
        var alert = alert(of: group, since: firingSince, showing: group.latest)
        alert.endsAt = max(time, firingSince)
        return alert
    }

    func absenceAlert(of group: Group) -> Alert? {
        guard let absence = group.absence else { return nil }
        let limit = absentFor.map { " for \(Units.text($0))" } ?? ""
        var alert = alert(
            of: group, since: absence.since,
            finding:
                "no value of \(field) has arrived\(limit); the newest is from \(formatTimestamp(group.newest))"
        )
        alert.labels["absent"] = "true"
        return alert
    }

    /// The group's `by` tags, under the names that they have as labels. One that is missing is left out.
    func tagLabels(of group: Group) -> [String: String] {
        Dictionary(zip(by.map(Self.labelName), group.tags).filter { !$1.isEmpty }) { $1 }
    }

    private func alert(of group: Group, since: Int64, showing reading: Reading) -> Alert {
        let value = reading.value ?? 0
        let verdict = threshold.map { ", which is \($0.isCrossed(by: value) ? "" : "not ")\($0.text)" } ?? ""
        // Rounding must not move a value onto its threshold, or past it.
        let limit = threshold?.limit ?? .nan
        let isMisleading = min(value, value.shortened) <= limit && limit <= max(value, value.shortened)
        let shown = isMisleading ? value : value.shortened
        var alert = alert(
            of: group, since: since,
            finding: "\(measure) is \(shown.text)\(verdict) (\(Rounded.count(reading.count, "value")))")
        (alert.value, alert.threshold, alert.count) = (value, threshold?.limit, reading.count)
        return alert
    }

    private func alert(of group: Group, since: Int64, finding: String) -> Alert {
        var all = tagLabels(of: group)
        for (key, value) in labels { all[Self.labelName(key)] = value }
        all["alertname"] = name
        return Alert(
            labels: all, startsAt: since,
            subject: Alert.subject(name: name, tags: zip(by, group.tags).map { ($0, $1) }),
            finding: finding, token: group.owner)
    }
}

extension AlertRule.Threshold {
    var limit: Double {
        switch self {
        case .below(let limit), .above(let limit): limit
        }
    }

    var text: String {
        switch self {
        case .below: "below \(limit.text)"
        case .above: "above \(limit.text)"
        }
    }
}

extension Double {
    /// To four significant digits, or to a whole number where that has more.
    public var shortened: Double {
        guard isNormal, magnitude < 1000 else { return rounded() }
        let exponent = log10(magnitude).rounded(.down) - 3
        return Double("\((self / pow(10, exponent)).rounded())e\(Int(exponent))") ?? self
    }

    /// Exact, and with no `.0` after a whole number.
    public var text: String { magnitude < 1e15 && self == rounded() ? "\(Int(self))" : "\(self)" }
}
