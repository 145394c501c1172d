// The request that each kind of notifier takes.

import WeirConfig
import WeirHTTPClient
import WeirPlatform

extension Notifier {
    /// Alertmanager resolves an alert by itself unless it is refreshed, so it is told to wait for four refreshes.
    static let refreshInterval = Duration.seconds(60)
    private static let timeout = Duration.seconds(10)

    func request(announcing alerts: [Alert], now: Int64) throws -> OutgoingRequest {
        // Those with the most values behind them matter most.
        let alerts = alerts.sorted { ($0.status, $1.count) < ($1.status, $0.count) }.inTurns(of: \.token)
        let payload: any Encodable =
            switch kind {
            case .slack: SlackMessage(alerts)
            case .webhook: WebhookMessage(alerts, receiver: name)
            case .alertmanager:
                alerts.map { PostedAlert($0, expiringAt: now + (Self.refreshInterval * 4).nanosecondCount) }
            }
        return OutgoingRequest(
            method: "POST", url: address, headers: [("Content-Type", "application/json")],
            body: try JSON.encode(payload, keys: .asDeclared), timeout: Self.timeout)
    }

    /// A message that shows whether the notifier works.
    public func trialRequest(now: Int64) throws -> OutgoingRequest {
        let alert = Alert(
            labels: ["alertname": "weir_ping"], startsAt: now, subject: "weir_ping",
            finding: "this is a trial of the notifier \(name), and nothing is wrong")
        return try request(announcing: [alert], now: now)
    }

    private var address: String {
        let (given, route) = (url.reveal(), "/api/v2/alerts")
        guard kind == .alertmanager else { return given }
        var base = given.prefix { $0 != "?" }
        let query = given[base.endIndex...]
        while base.last == "/" { base.removeLast() }
        return base + (base.hasSuffix(route) ? "" : route) + query
    }
}

private struct SlackMessage: Encodable {
    private static let maxLines = 20

    let text: String
    /// Otherwise a client's `*` or `_` would be formatting.
    let mrkdwn = false

    init(_ alerts: [Alert]) {
        var lines = alerts.prefix(Self.maxLines).map { ($0.endsAt == nil ? "🔴 " : "🟢 ") + $0.summary }
        if case let rest = alerts.dropFirst(Self.maxLines), !rest.isEmpty {
            let firing = rest.count { $0.endsAt == nil }
            lines.append(
                "And \(Rounded.count(rest.count)) more: \(Rounded.count(firing)) firing, "
                    + "\(Rounded.count(rest.count - firing)) resolved.")
        }
        let entities: [Unicode.Scalar: String] = ["&": "&amp;", "<": "&lt;", ">": "&gt;"]
        text = lines.joined(separator: "\n").unicodeScalars.map { entities[$0] ?? String($0) }.joined()
    }
}

/// An element of Alertmanager's `POST /api/v2/alerts`.
private struct PostedAlert: Encodable {
    let labels, annotations: [String: String]
    let startsAt, endsAt: String

    init(_ alert: Alert, expiringAt expiry: Int64) {
        (labels, annotations) = (alert.labels, alert.annotations)
        startsAt = formatTimestamp(alert.startsAt)
        endsAt = formatTimestamp(alert.endsAt ?? max(expiry, alert.startsAt))
    }
}

/// Version 4 of the JSON that Alertmanager sends to its own webhooks.
private struct WebhookMessage: Encodable {
    struct Member: Encodable {
        let status: String
        let labels, annotations: [String: String]
        let startsAt, endsAt, fingerprint: String
        let generatorURL = ""
    }

    let version = "4"
    let externalURL = ""
    let truncatedAlerts = 0
    let status, receiver, groupKey: String
    let groupLabels, commonLabels, commonAnnotations: [String: String]
    let alerts: [Member]

    init(_ members: [Alert], receiver: String) {
        func common(_ all: [[String: String]]) -> [String: String] {
            all.reduce(all.first ?? [:]) { shared, next in shared.filter { next[$0.key] == $0.value } }
        }
        self.receiver = receiver
        status = members.contains { $0.endsAt == nil } ? "firing" : "resolved"
        (commonLabels, commonAnnotations) = (
            common(members.map(\.labels)), common(members.map(\.annotations))
        )
        groupLabels = commonLabels.filter { $0.key == "alertname" }
        groupKey = "{}:{alertname=\(JSON.quoted(groupLabels["alertname"] ?? ""))}"
        alerts = members.map { alert in
            let digits = String(alert.fingerprint, radix: 16)
            return Member(
                status: alert.status, labels: alert.labels, annotations: alert.annotations,
                startsAt: formatTimestamp(alert.startsAt),
                endsAt: alert.endsAt.map(formatTimestamp) ?? "0001-01-01T00:00:00Z",
                fingerprint: String(repeating: "0", count: 16 - digits.count) + digits)
        }
    }
}

extension Alert {
    fileprivate var annotations: [String: String] {
        [
            "summary": summary, "value": value?.text, "threshold": threshold?.text,
            "count": value.map { _ in "\(count)" },
        ]
        .compactMapValues { $0 }
    }
}
