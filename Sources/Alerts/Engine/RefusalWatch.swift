import WeirPlatform

/// Works out from successive looks at the gateway when it was refusing whom.
struct RefusalWatch {
    private struct Token {
        var traffic = Surroundings.Traffic(accepted: 0, refused: 0)
        var changedAt: Int64
        /// Since when all its writes have been refused.
        var refusedSince: Int64?
    }

    /// A refusal shows that a token was trying since its last attempt, if that was no longer ago than this.
    private static let maxRetryInterval = Duration.seconds(300)
    /// While some of its points get through this often, a token's silent groups are really silent. Otherwise one
    /// client that keeps sending bad lines would hide the silence of all the others.
    private static let minOutage = Duration.seconds(60)

    private var lastLook: Int64
    private var tokens: [String: Token] = [:]

    init(now: Int64) { lastLook = now }

    mutating func look(at surroundings: Surroundings, now: Int64, noting blindSpots: inout BlindSpots) {
        if surroundings.refusesAllWrites { blindSpots.add(from: lastLook, to: now) }
        for name in surroundings.refusedTokens { blindSpots.add(from: lastLook, to: now, token: name) }
        for (name, traffic) in surroundings.traffic {
            let before = tokens[name] ?? Token(changedAt: lastLook)
            guard traffic != before.traffic else {
                tokens[name] = before
                continue
            }
            tokens[name] = Token(traffic: traffic, changedAt: now)
            blindSpots.suspected[name] = nil
            guard traffic.accepted == before.traffic.accepted else { continue }

            let earliest = now - Self.maxRetryInterval.nanosecondCount
            let since = before.changedAt < earliest ? earliest : before.refusedSince ?? before.changedAt
            tokens[name]?.refusedSince = since
            if now - since >= Self.minOutage.nanosecondCount {
                blindSpots.add(from: since, to: now, token: name)
            } else if since < now {
                blindSpots.suspected[name] = since..<now
            }
        }
        lastLook = now
    }
}
