import WeirPlatform

/// Clocks that move only when told to.
public final class SimulatedTime: TimeSource {
    private let clocks: Locked<(now: Instant, wall: Int64)>

    public init(wallNanoseconds: Int64 = 1_800_000_000_000_000_000) {
        clocks = Locked((Instant(nanoseconds: 1_000_000_000), wallNanoseconds))
    }

    public var now: Instant { clocks.withLock { $0.now } }
    public var wallNanoseconds: Int64 { clocks.withLock { $0.wall } }

    public func advance(by span: Duration) {
        clocks.withLock { $0 = ($0.now + span, $0.wall + span.nanosecondCount) }
    }

    /// Moves the wall clock alone, as NTP or an operator might.
    public func jumpWallClock(by span: Duration) { clocks.withLock { $0.wall += span.nanosecondCount } }
}
