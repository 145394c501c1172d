import WeirPlatform

/// A count of one loop's connections by owner, which picks those to close when the server is at its limit.
/// Connections that have no owner yet count together as one more.
struct ConnectionCensus {
    /// Counting visits every connection, so a flood must not cause a count for each request.
    private static let lifetime = Duration.milliseconds(250)
    /// An owner with only this many is not the reason why the server is full.
    private static let protectedConnections = 4

    private let takenAt: Instant
    private var counts: [Owner?: Int]
    private let largest: Owner?
    /// The largest owner's connections, with the one that loses least by being closed last.
    private var candidates: [Connection]

    init(of connections: some Sequence<Connection>, at now: Instant) {
        let byOwner = Dictionary(grouping: connections.lazy.filter { !$0.isOverLimit }, by: \.owner)
        let most = byOwner.max { $0.value.count < $1.value.count }
        (takenAt, counts, largest) = (now, byOwner.mapValues(\.count), most?.key ?? nil)
        candidates = (most?.value ?? []).sorted {
            ($0.isIdle ? 1 : 0, $1.lastProgress) < ($1.isIdle ? 1 : 0, $0.lastProgress)
        }
    }

    func isStale(at now: Instant) -> Bool { now - takenAt >= Self.lifetime }

    /// The connection to close so that `owner` can have one more. Nil if it would then have more than the loser.
    mutating func evict(for owner: Owner) -> Connection? {
        guard counts[largest, default: 0] > max(counts[owner, default: 0] + 1, Self.protectedConnections)
        else {
            return nil
        }
        while let candidate = candidates.popLast() {
            guard candidate.canBeEvicted, candidate.owner == largest else { continue }
            counts[largest, default: 0] -= 1
            counts[owner, default: 0] += 1
            return candidate
        }
        return nil
    }
}
