import WeirPlatform

/// How long to stay away after failures.
struct Backoff {
    private static let first = Duration.milliseconds(200)
    /// No upstream can put delivery off for longer than this at one go.
    private static let longestRetryAfter = Duration.seconds(3600)

    private(set) var failures = 0
    private(set) var until = Instant(nanoseconds: .min)

    /// The wait doubles with each failure, and is jittered so that replicas do not return together.
    mutating func fail(
        at now: Instant, most: Duration, retryAfter: Duration? = nil,
        using random: inout some RandomNumberGenerator
    ) {
        let ceiling = min(Self.first * (1 << min(failures, 20)), most)
        let wait = ceiling / 1000 * Int.random(in: 500...1000, using: &random)
        failures += 1
        until = max(until, now + max(wait, min(retryAfter ?? .zero, Self.longestRetryAfter)))
    }
}
