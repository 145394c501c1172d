import WeirPlatform

/// What the alerts need to know of the rest of the gateway.
public struct Surroundings: Sendable {
    /// One token's totals since the process started.
    public struct Traffic: Equatable, Sendable {
        /// Points.
        public var accepted: Int
        /// Requests and lines.
        public var refused: Int

        public init(accepted: Int, refused: Int) { (self.accepted, self.refused) = (accepted, refused) }
    }

    public var refusesAllWrites = false
    /// The tokens that the spool is turning away.
    public var refusedTokens: Set<String> = []
    public var traffic: [String: Traffic] = [:]
    public var problems: [HealthProblem] = []

    public init() {}
}

/// Works out from successive looks at the gateway when it was refusing whom.
struct RefusalWatch {
    /// A refusal shows that a token was trying since its last attempt, if that was no longer ago than this.
    private static let maxRetryInterval = Duration.seconds(300)

    private var lastLook: Int64
    /// By token, its totals and when they last changed.
    private var tokens: [String: (traffic: Surroundings.Traffic, changedAt: Int64)] = [:]

    init(now: Int64) { lastLook = now }

    mutating func look(at surroundings: Surroundings, now: Int64, noting blindSpots: inout BlindSpots) {
        if surroundings.refusesAllWrites { blindSpots.add(from: lastLook, to: now) }
        for token in surroundings.refusedTokens { blindSpots.add(from: lastLook, to: now, token: token) }
        for (token, traffic) in surroundings.traffic {
            let before = tokens[token] ?? (.init(accepted: 0, refused: 0), lastLook)
            tokens[token] = traffic == before.traffic ? before : (traffic, now)
            // While some of its points get through, a token's silent groups are really silent.
            guard traffic.accepted == before.traffic.accepted, traffic.refused > before.traffic.refused else {
                continue
            }
            blindSpots.add(
                from: max(before.changedAt, now - Self.maxRetryInterval.nanosecondCount), to: now,
                token: token)
        }
        lastLook = now
    }
}
