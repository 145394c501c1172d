/// Spaces out the attempts at something that keeps failing.
public struct Backoff: Sendable {
    private static let firstWait = Duration.milliseconds(200)
    /// No server can delay an attempt for longer than this.
    private static let maxRetryAfter = Duration.seconds(3600)

    public private(set) var failures = 0
    /// The next attempt should not start before this.
    public private(set) var until = Instant(nanoseconds: .min)

    public init() {}

    /// The wait doubles with each failure, and is jittered so that replicas do not return together.
    public mutating func fail(
        at now: Instant, maxWait: Duration, retryAfter: Duration? = nil,
        using random: inout some RandomNumberGenerator
    ) {
        let ceiling = min(Self.firstWait * (1 << min(failures, 20)), maxWait)
        let wait = ceiling / 1000 * Int.random(in: 500...1000, using: &random)
        failures += 1
        until = max(until, now + max(wait, min(retryAfter ?? .zero, Self.maxRetryAfter)))
    }
}
