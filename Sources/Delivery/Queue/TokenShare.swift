import WeirPlatform

/// One token's part of an upstream's sender. Whatever its buckets do, they use up only this.
final class TokenShare {
    let token: String
    /// Sections in memory, as their compressed size and a little for each.
    var memoryBytes = 0
    var queueCount = 0
    /// A size below `batch_bytes` that a 413 or timeouts have taught.
    var learnedLimit: (bytes: Int, until: Instant)?

    init(token: String) { self.token = token }
}
