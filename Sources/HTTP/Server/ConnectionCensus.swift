import Synchronization
import WeirPlatform

/// Counts a server's connections across its loops, and decides whether there is room for another.
final class ConnectionCensus: Sendable {
    enum Admission {
        case served
        /// Past the limit, but let in for a moment to be told why.
        case surplus
        case closedAtOnce
    }

    let limit: Int
    private let surplusLimit: Int
    private let open = Atomic(0)
    private let turnedAway = Atomic(0)
    private let emptied = Signal()

    /// Clients are never given all the descriptors: the rest of the process needs some to store what
    /// they send.
    init(maxConnections: Int, descriptorLimit: Int) {
        let reserve = min(512, descriptorLimit / 2)
        limit = min(maxConnections, descriptorLimit - reserve)
        surplusLimit = reserve / 8
    }

    var count: Int { open.load(ordering: .relaxed) }
    var refusedCount: Int { turnedAway.load(ordering: .relaxed) }

    /// For one thread only. Unless the answer is `closedAtOnce`, `leave` must follow.
    func admit() -> Admission {
        let excess = count - limit
        if excess >= 0 { turnedAway.add(1, ordering: .relaxed) }
        guard excess < surplusLimit else { return .closedAtOnce }
        open.add(1, ordering: .relaxed)
        return excess < 0 ? .served : .surplus
    }

    func leave() {
        if open.subtract(1, ordering: .relaxed).newValue == 0 { emptied.notify() }
    }

    func waitUntilEmpty(upTo limit: Duration) {
        let clock = SystemTime()
        let deadline = clock.now + limit
        while count > 0, clock.now < deadline { _ = emptied.wait(upTo: deadline - clock.now) }
    }
}
