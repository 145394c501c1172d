import Synchronization
import WeirPlatform

/// Counts a server's connections across its loops, and decides whether there is room for another.
final class ConnectionLimiter: Sendable {
    enum Admission {
        case served
        /// Over the limit, but accepted briefly so that it can be sent a 503 or take the place of another.
        case overLimit
        case closedAtOnce
    }

    let limit: Int
    private let maxOverLimit: Int
    private let open = Atomic(0)
    private let refused = Atomic(0)
    private let emptied = Signal()

    /// Clients are never given all the descriptors: the rest of the process needs some to store what
    /// they send.
    init(maxConnections: Int, descriptorLimit: Int) {
        let reserve = min(512, descriptorLimit / 2)
        limit = min(maxConnections, descriptorLimit - reserve)
        maxOverLimit = reserve / 8
    }

    var count: Int { open.load(ordering: .relaxed) }
    var refusedCount: Int { refused.load(ordering: .relaxed) }

    /// For one thread only. Unless the answer is `closedAtOnce`, `release` must follow.
    func admit() -> Admission {
        let excess = count - limit
        if excess >= 0 { refused.add(1, ordering: .relaxed) }
        guard excess < maxOverLimit else { return .closedAtOnce }
        open.add(1, ordering: .relaxed)
        return excess < 0 ? .served : .overLimit
    }

    func release() {
        if open.subtract(1, ordering: .relaxed).newValue == 0 { emptied.notify() }
    }

    func waitUntilEmpty(upTo limit: Duration) {
        let clock = SystemTime()
        let deadline = clock.now + limit
        while count > 0, clock.now < deadline { _ = emptied.wait(upTo: deadline - clock.now) }
    }
}
