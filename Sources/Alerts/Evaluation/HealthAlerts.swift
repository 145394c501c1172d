import WeirPlatform

/// A health check of weir's own that does not pass.
public struct HealthProblem: Sendable {
    /// They tell it from other problems: the check's name, and what it is about.
    public var labels: [String: String]
    public var message: String

    public init(labels: [String: String], message: String) { (self.labels, self.message) = (labels, message) }
}

/// The alerts of `[server] notify`.
struct HealthAlerts: AlertSource {
    private static let patience = Duration.seconds(60)

    /// No rule has an empty name.
    let name = ""
    var notify: [String]
    private(set) var firing: [Alert]
    private let startedAt: Instant
    /// By fingerprint, since when each problem has lasted.
    private var firstSeen: [UInt64: Instant] = [:]

    init(notify: [String], firing: [Alert], startedAt: Instant) {
        (self.notify, self.firing, self.startedAt) = (notify, firing, startedAt)
    }

    var isFiring: Bool { !firing.isEmpty }

    /// Returns the alerts that start or end.
    mutating func update(with problems: [HealthProblem], now: Instant, wallNanoseconds: Int64) -> [Alert] {
        let current = Dictionary(grouping: problems, by: \.labels).map { labels, problems in
            Alert(
                labels: labels.merging(["alertname": "weir"]) { $1 }, startsAt: wallNanoseconds,
                subject: Alert.subject(
                    name: "weir", tags: labels.sorted { $0.key < $1.key }.map { ($0.key, $0.value) }),
                finding: problems.map(\.message).joined(separator: " "))
        }.sorted { $0.subject < $1.subject }
        firstSeen = Dictionary(current.map { ($0.fingerprint, firstSeen[$0.fingerprint] ?? now) }) { $1 }

        var changes: [Alert] = []
        // Just after a start, a check may pass only because nothing has been tried yet.
        if now - startedAt >= Self.patience {
            let passing = firing.filter { firstSeen[$0.fingerprint] == nil }
            changes = passing.map { $0.resolved(at: wallNanoseconds, because: "the check passes again") }
            firing.removeAll { firstSeen[$0.fingerprint] == nil }
        }
        for alert in current {
            if let index = firing.firstIndex(where: { $0.labels == alert.labels }) {
                firing[index].finding = alert.finding
            } else if let since = firstSeen[alert.fingerprint], now - since >= Self.patience {
                firing.append(alert)
                changes.append(alert)
            }
        }
        return changes
    }

    /// Returns the alerts that end.
    mutating func resolveAll(at time: Int64) -> [Alert] {
        firstSeen = [:]
        return exchange(&firing, with: []).map {
            $0.resolved(at: time, because: "[server] no longer has notify")
        }
    }
}
