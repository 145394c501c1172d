import WeirConfig
import WeirHTTPClient
import WeirPlatform

/// Decides what one notifier is sent, and when. It has one request out at a time, so that the order holds.
final class Outbox {
    private enum Exchange: Equatable {
        case message(number: Int)
        case refresh
    }

    private static let maxBackoff = Duration.seconds(15)
    private static let maxSetAside = 20

    private(set) var notifier: Notifier
    private(set) var queue: MessageQueue
    private(set) var status: AlertsStatus.Notifier
    private let logger: Logger
    private var inFlight: Exchange?
    private var lastExchange: Exchange?
    private var backoff = Backoff()
    private var refreshAt = Instant(nanoseconds: .min)

    init(_ notifier: Notifier, queue: MessageQueue, logger: Logger) {
        (self.notifier, self.queue, self.logger) = (notifier, queue, logger)
        status = AlertsStatus.Notifier(name: notifier.name, kind: notifier.kind.rawValue)
        status.waiting = queue.messages.count
    }

    func reconfigure(_ edited: Notifier) {
        // A rule may have gained this notifier.
        refreshAt = Instant(nanoseconds: .min)
        guard edited != notifier else { return }
        // The corrected notifier has not heard of what fires, so the next evaluation reminds it.
        if status.state == .refusing { queue.remindedAt = queue.remindedAt.mapValues { _ in 0 } }
        (notifier, backoff) = (edited, Backoff())
        (status.kind, status.state, status.error) = (edited.kind.rawValue, .ok, nil)
    }

    /// Queues one message for an evaluation, if it has anything to say. Returns whether it did.
    func post(_ changes: [Alert], from source: some AlertSource, now: Int64) -> Bool {
        var alerts = changes
        let last = source.isFiring ? min(queue.remindedAt[source.name] ?? now, now) : nil
        queue.remindedAt[source.name] = last
        // Alertmanager sends its own reminders.
        if let last, notifier.kind != .alertmanager, now - last >= notifier.repeatEvery.nanosecondCount,
            !queue.messages.contains(where: { $0.source == source.name })
        {
            alerts = source.firing + changes.filter { $0.endsAt != nil }
            queue.remindedAt[source.name] = now
        }
        guard !alerts.isEmpty else { return false }
        if case let dropped = queue.append(alerts, from: source.name), dropped > 0 {
            status.droppedAlerts += dropped
            logger.warn(
                "a notifier's queue is full, so resolved alerts were dropped", ["notifier": notifier.name])
        }
        status.waiting = queue.messages.count
        return true
    }

    /// The request to make now, if any. `firing` gives all that fires for this notifier.
    func nextRequest(now: Instant, wallNanoseconds: Int64, firing: () -> [Alert]) -> OutgoingRequest? {
        guard inFlight == nil, now >= backoff.until else { return nil }
        var next = queue.messages.first.map {
            (exchange: Exchange.message(number: $0.number), alerts: $0.alerts)
        }
        // A refresh waits for the messages before it, but for no more than one once it is due.
        let isTurnOfRefresh =
            next == nil || (lastExchange != nil && lastExchange != .refresh && status.state != .failing)
        if notifier.kind == .alertmanager, now >= refreshAt, isTurnOfRefresh {
            if case let alerts = firing(), !alerts.isEmpty {
                next = (.refresh, alerts)
            } else {
                refreshAt = now + Notifier.refreshInterval
                // A refresh that failed is no longer needed.
                if next == nil, status.state == .failing { (status.state, status.error) = (.ok, nil) }
            }
        }
        guard let next else { return nil }
        inFlight = next.exchange
        do { return try notifier.request(announcing: next.alerts, now: wallNanoseconds) } catch {
            settle(refusal: "it cannot be written as JSON", now: now)
            return nil
        }
    }

    /// When `nextRequest` may have something new, apart from new messages.
    var wakeAt: Instant? {
        inFlight == nil && status.state == .failing && status.waiting > 0 ? backoff.until : nil
    }

    func finish(with answer: NotifierAnswer, now: Instant, using random: inout SeededRandom) {
        switch answer {
        case .taken:
            if status.state != .ok { logger.info("a notifier works again", ["notifier": notifier.name]) }
            settle(refusal: nil, now: now)
        case .refused(let cause):
            settle(refusal: cause, now: now)
        case .failed(let cause, let retryAfter):
            logger.warn("cannot notify; weir keeps trying", ["notifier": notifier.name, "error": cause])
            backoff.fail(at: now, maxWait: Self.maxBackoff, retryAfter: retryAfter, using: &random)
            (inFlight, status.state, status.error) = (nil, .failing, cause)
            status.failures += 1
        }
    }

    private func settle(refusal: String?, now: Instant) {
        (lastExchange, inFlight, backoff) = (inFlight, nil, Backoff())
        (status.state, status.error) = (refusal == nil ? .ok : .refusing, refusal)
        guard case .message(let number) = lastExchange else {
            refreshAt = now + Notifier.refreshInterval
            return
        }
        if let refusal {
            let summaries = queue.messages.first?.alerts.prefix(Self.maxSetAside).map(\.summary) ?? []
            logger.warn(
                "a notifier refused a message, which is set aside",
                ["notifier": notifier.name, "error": refusal, "message": summaries.first ?? ""])
            status.setAside += 1
            status.lastSetAside = (status.lastSetAside + summaries).suffix(Self.maxSetAside)
        } else {
            status.sent += 1
        }
        queue.settle(through: number)
        status.waiting = queue.messages.count
    }
}
