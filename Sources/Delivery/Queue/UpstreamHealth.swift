import WeirLineProtocol
import WeirPlatform
import WeirSpool

public struct UpstreamStatus: Equatable, Sendable {
    public enum State: String, CaseIterable, Sendable { case ok, retrying, held, paused }

    /// Points that became dead letters, or were dropped.
    public struct Loss: Equatable, Sendable {
        public var reason: String
        public var source: Source?
        /// In Unix nanoseconds.
        public var at: Int64

        public init(reason: String, source: Source?, at: Int64) {
            (self.reason, self.source, self.at) = (reason, source, at)
        }
    }

    /// `heldBuckets` names no more than this many, in equal shares for the tokens that have any.
    public static let maxListedBuckets = 1024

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
    public var heldBucketCount = 0
    public var requestTimes = LatencyHistogram()
    /// Points in the dead letters that are kept.
    public var deadLetterPoints = 0
    /// Points in dead letters that were evicted or damaged.
    public var lostDeadLetterPoints = 0
    /// The latest of each since startup.
    public var lastDeadLetter: Loss?
    public var lastDrop: Loss?
    var oldestAcceptedAt: Int64?

    public init(name: String) { self.name = name }

    /// Fills in what goes on changing while the sender sleeps.
    func refreshed(from spool: UpstreamHandle, wallNanoseconds: Int64) -> UpstreamStatus {
        var status = self
        status.ledger = spool.ledger
        status.lagSeconds =
            oldestAcceptedAt.map { max(Double(wallNanoseconds.saturatingSubtract($0)) / 1e9, 0) } ?? 0
        return status
    }
}

/// What a sender has seen of its upstream since startup. It logs its state, and tells the hook of lasting changes.
struct UpstreamHealth {
    /// The hook is told of a change of state once it has lasted this long.
    private static let lastingChange = Duration.seconds(30)

    private(set) var status: UpstreamStatus
    /// When the newest request that has succeeded was sent.
    private(set) var lastSuccessSent = Instant(nanoseconds: .min)
    private var announced = UpstreamStatus.State.ok
    private var change: (state: UpstreamStatus.State, since: Instant)?
    private let time: any TimeSource
    private var log: UpstreamStateLog
    private let report: (HookEvent) -> Void

    init(of name: String, time: any TimeSource, logger: Logger, report: @escaping (HookEvent) -> Void) {
        status = UpstreamStatus(name: name)
        (self.time, self.report, log) = (time, report, UpstreamStateLog(logger: logger))
    }

    mutating func noteAnswer(sentAt: Instant) { status.requestTimes.record(time.now - sentAt) }

    mutating func noteSuccess(sentAt: Instant) {
        lastSuccessSent = max(lastSuccessSent, sentAt)
        log.noteRequest(succeeded: true)
    }

    mutating func noteError(_ message: String) {
        (status.lastError, status.lastErrorAt) = (message, time.wallNanoseconds)
    }

    mutating func noteFailure(_ message: String) {
        status.retries += 1
        log.noteRequest(succeeded: false)
        noteError(message)
    }

    /// Works out the state from all the queues.
    mutating func survey(_ queues: [BucketQueue], isPaused: Bool, oldestAcceptedAt: Int64?) {
        let troubles = queues.compactMap(\.trouble)
        status.state =
            isPaused
            ? .paused : troubles.contains(where: \.needsFixing) ? .held : troubles.isEmpty ? .ok : .retrying
        let held = queues.filter(\.isHeld)
        let byToken = Dictionary(grouping: held, by: \.share.token).values
        let share = max(UpstreamStatus.maxListedBuckets / max(byToken.count, 1), 1)
        status.heldBuckets = Set(byToken.flatMap { $0.prefix(share) }.map(\.key.bucket)).sorted()
        status.heldBucketCount = Set(held.map(\.key.bucket)).count
        status.oldestAcceptedAt = oldestAcceptedAt
    }

    /// Returns when it next needs to look.
    mutating func announceChanges(at now: Instant) -> Instant? {
        [log.update(status, at: now), announceLastingChange(at: now)].compactMap { $0 }.min()
    }

    private mutating func announceLastingChange(at now: Instant) -> Instant? {
        let state = status.state
        if state == announced {
            change = nil
        } else if change?.state != state {
            // An upstream that swings between two kinds of trouble has still been in trouble all along.
            let wasTroubled = state != .ok && announced == .ok
            change = (state, wasTroubled ? change?.since ?? now : now)
        }
        guard let due = change.map({ $0.since + Self.lastingChange }) else { return nil }
        guard due <= now else { return due }
        (announced, change) = (state, nil)
        let reason =
            switch state {
            case .ok: "it is taking writes again"
            case .paused: "`weir pause` has paused it"
            case .retrying, .held: status.lastError ?? ""
            }
        report(HookEvent(kind: .state, upstream: status.name, reason: reason, state: state))
        return nil
    }
}
