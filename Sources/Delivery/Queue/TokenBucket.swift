import WeirPlatform

/// An allowance that refills at a steady rate, up to one second's worth.
struct TokenBucket {
    let perSecond: Int
    /// When it will be full again.
    private var fullAt = Instant(nanoseconds: 0)

    init(perSecond: Int) { self.perSecond = perSecond }

    /// The time from which `count` can be taken.
    func available(_ count: Int) -> Instant { fullAt + (duration(of: count) - .seconds(1)) }

    mutating func take(_ count: Int, at now: Instant) { fullAt = max(fullAt, now) + duration(of: count) }

    mutating func refund(_ count: Int) { fullAt = fullAt + (.zero - duration(of: count)) }

    private func duration(of count: Int) -> Duration { .seconds(count) / perSecond }
}
