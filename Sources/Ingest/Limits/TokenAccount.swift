import WeirHTTP
import WeirPlatform

/// What is kept for one token, across loops and reloads.
final class TokenAccount: Sendable {
    /// Nil for the account of requests that showed no known secret.
    let name: String?
    let memory: MemoryBudget
    let limiter = Locked(RateLimiter())
    let taps = TapList()
    let tagSightings = TagSightings()
    /// By the transform's name.
    let transformCounts = Locked<[String: TransformCounts]>([:])
    /// One for each loop, so that only a status request ever waits for the lock.
    let counters: [Locked<TokenCounters>]

    init(name: String?, loops: Int, memory all: MemoryBudget) {
        self.name = name
        memory = MemoryBudget(limit: all.limit / 2, within: all)
        counters = (0..<loops).map { _ in Locked(TokenCounters()) }
    }

    var totals: TokenCounters {
        // Added under the lock: a copy would share its storage with the loop that goes on counting.
        counters.reduce(into: TokenCounters()) { totals, loop in loop.withLock { totals.add($0) } }
    }
}
