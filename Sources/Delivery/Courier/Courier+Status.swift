import WeirLineProtocol
import WeirPlatform
import WeirSpool

public struct UpstreamStatus: Equatable, Sendable {
    public enum State: String, CaseIterable, Sendable { case ok, retrying, held }

    public var name: String
    public var state = State.ok
    public var ledger = Ledger()
    public var retries = 0
    /// How long the oldest pending point has waited.
    public var lagSeconds = 0.0
    /// It stays after the upstream has recovered. `lastErrorAt` tells its age, in Unix nanoseconds.
    public var lastError: String?
    public var lastErrorAt: Int64?
    /// As the upstream names them.
    public var heldBuckets: [Bucket] = []
    public var requestTimes = LatencyHistogram()
    /// Points in the dead letters that are kept.
    public var deadLetterPoints = 0
    /// Points in dead letters that went for lack of room.
    public var lostDeadLetterPoints = 0
    var oldestAcceptedAt: Int64?

    public init(name: String) { self.name = name }

    /// Fills in what goes on changing while the courier sleeps.
    func refreshed(from spool: Spool, wallNanoseconds: Int64) -> UpstreamStatus {
        var status = self
        status.ledger = spool.ledger(of: name)
        status.lagSeconds =
            oldestAcceptedAt.map { max(Double(wallNanoseconds.saturatingSubtract($0)) / 1e9, 0) } ?? 0
        return status
    }
}

/// What a courier has seen since the start.
struct UpstreamTally {
    var retries = 0
    var requestTimes = LatencyHistogram()
    var lastError: (words: String, at: Int64)?
    var announced = UpstreamStatus.State.ok
    var change: (state: UpstreamStatus.State, since: Instant)?

    mutating func note(_ words: String, at wallNanoseconds: Int64) { lastError = (words, wallNanoseconds) }
}

extension Courier {
    /// A change of state is told to the hook once it has lasted this long.
    private static let lastingChange = Duration.seconds(30)

    private var state: UpstreamStatus.State {
        if isHeld || lanes.values.contains(where: \.isHeld) { return .held }
        return lanes.values.contains { $0.trouble != nil } ? .retrying : .ok
    }

    public var status: UpstreamStatus {
        var status = UpstreamStatus(name: name)
        status.state = state
        status.retries = tally.retries
        (status.lastError, status.lastErrorAt) = (tally.lastError?.words, tally.lastError?.at)
        status.heldBuckets = Set(lanes.values.filter(\.isHeld).map(\.key.bucket)).sorted()
        status.requestTimes.merge(tally.requestTimes)
        (status.deadLetterPoints, status.lostDeadLetterPoints) = (
            progress.dead.points, progress.dead.lostPoints
        )
        status.oldestAcceptedAt = lanes.values.compactMap(\.oldestAcceptedAt).min()
        return status.refreshed(from: spool, wallNanoseconds: time.wallNanoseconds)
    }

    /// Returns when it next needs to look.
    func announceLastingChange(at now: Instant) -> Instant? {
        let state = state
        if state == tally.announced {
            tally.change = nil
        } else if tally.change?.state != state {
            // An upstream that swings between two kinds of trouble has still been in trouble all along.
            let wasTroubled = state != .ok && tally.announced == .ok
            tally.change = (state, wasTroubled ? tally.change?.since ?? now : now)
        }
        guard let due = tally.change.map({ $0.since + Self.lastingChange }) else { return nil }
        guard due <= now else { return due }
        (tally.announced, tally.change) = (state, nil)
        let reason = state == .ok ? "it is taking writes again" : tally.lastError?.words ?? ""
        report(HookEvent(kind: .state, upstream: name, reason: reason, state: state))
        return nil
    }
}
