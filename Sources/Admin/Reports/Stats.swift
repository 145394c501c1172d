import WeirDelivery
import WeirIngest
import WeirPlatform
import WeirRollup
import WeirSpool

/// The answer to `GET /stats`, which the status page and `weir status` display.
public struct Stats: Codable, Sendable {
    public struct Spool: Codable, Sendable {
        public var bytes: Int
        public var maxBytes: Int
        @Nullable public var secondsUntilFull: Double?
        public var corruptRecords: Int
        public var diskFreeBytes: Int
    }

    public struct Token: Codable, Sendable {
        public var requests: Int
        public var accepted: Int
        public var rejected: Int
        public var filtered: Int
        public var throttled: Int
        public var refused: Int
    }

    public struct Upstream: Codable, Sendable {
        public var state: String
        public var enqueued: Int
        public var delivered: Int
        public var deadLettered: Int
        public var dropped: Int
        public var pending: Int
        public var retries: Int
        public var lagSeconds: Double
        @Nullable public var lastError: String?
        @Nullable public var lastErrorAt: String?
        public var heldBuckets: [String]
        /// The points in the dead letters that are still on disk.
        public var deadLetterPoints: Int

        /// Nil once the upstream has recovered, unlike `lastError`.
        public var currentError: String? { state == "ok" || state == "paused" ? nil : lastError }
    }

    /// Points a second, over the last few seconds. `delivered` adds up all upstreams.
    public struct Rates: Codable, Equatable, Sendable {
        public var accepted = 0.0
        public var rejected = 0.0
        public var delivered = 0.0
        public var dropped = 0.0
        /// Requests a second that are refused whole.
        public var refusedRequests = 0.0
        /// Accepted, by token.
        public var tokens: [String: Double] = [:]
    }

    /// The latest refusal of one token for one cause, and how many there have been.
    public struct Refusal: Codable, Sendable {
        public var time: String
        @Nullable public var token: String?
        public var cause: String
        public var message: String
        @Nullable public var line: String?
        public var client: String
        public var count: Int
    }

    /// A health check that does not pass, with the evidence that `/health` may not show.
    public struct Problem: Codable, Sendable {
        public var status: Health.Status
        public var message: String
        @Nullable public var detail: String?
        @Nullable public var advice: String?
    }

    public struct Rule: Codable, Sendable {
        public var name: String
        public var bucket: String
        public var rows: Int
        public var backlog: Int
    }

    public var version = weirVersion
    @Nullable public var instance: String?
    public var uptimeSeconds: Int
    public var rollupBacklog: Int
    public var rollupLagSeconds: Double
    /// In the order of the configuration.
    public var rollups: [Rule]
    public var spool: Spool
    public var tokens: [String: Token]
    public var upstreams: [String: Upstream]
    public var health: Health
    /// Causes come before their symptoms.
    public var problems: [Problem]
    public var rates: Rates
    /// The newest first.
    public var refusals: [Refusal]
}

extension Stats {
    init(_ snapshot: Snapshot, health: Health, rates: Rates, instance: String?, uptime: Duration) {
        let spool = snapshot.spool
        self.init(
            instance: instance, uptimeSeconds: Int(uptime.components.seconds),
            rollupBacklog: snapshot.rollup.backlog, rollupLagSeconds: snapshot.rollup.lagSeconds.rounded(),
            rollups: snapshot.rollup.rules.map {
                Rule(name: $0.name, bucket: $0.bucket, rows: $0.rows, backlog: $0.backlog)
            },
            spool: Spool(
                bytes: spool.bytes, maxBytes: spool.maxBytes,
                secondsUntilFull: spool.secondsUntilFull?.rounded(.up),
                corruptRecords: spool.corruptRecords, diskFreeBytes: spool.diskFreeBytes),
            tokens: snapshot.ingest.tokens.mapValues {
                Token(
                    requests: $0.requests, accepted: $0.accepted, rejected: $0.rejected,
                    filtered: $0.filtered, throttled: $0.throttled, refused: $0.refused)
            },
            upstreams: Dictionary(snapshot.upstreams.map { ($0.name, Upstream($0)) }) { $1 }, health: health,
            problems: health.problems.map {
                Problem(status: $0.status, message: $0.message, detail: $0.detail, advice: $0.advice)
            },
            rates: rates,
            refusals: snapshot.ingest.recentRefusals.map {
                Refusal(
                    time: formatTimestamp($0.wallNanoseconds), token: $0.token, cause: $0.cause.label,
                    message: $0.message, line: $0.line, client: "\($0.client)", count: $0.count)
            })
    }
}

extension Stats.Upstream {
    fileprivate init(_ status: UpstreamStatus) {
        let ledger = status.ledger
        self.init(
            state: status.state.rawValue, enqueued: ledger.enqueued, delivered: ledger.delivered,
            deadLettered: ledger.deadLettered, dropped: ledger.dropped, pending: ledger.pending,
            retries: status.retries,
            lagSeconds: (status.lagSeconds * 1000).rounded() / 1000, lastError: status.lastError,
            lastErrorAt: status.lastErrorAt.map(formatTimestamp), heldBuckets: status.heldBuckets.map(\.name),
            deadLetterPoints: status.deadLetterPoints)
    }
}
