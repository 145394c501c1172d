import Foundation

/// Nanoseconds since 1970, by the device's clock, which may be wrong.
package typealias WallClock = @Sendable () -> Int64

/// What the client takes from the world, for tests to replace.
package struct Environment {
    package var wallClock: WallClock = {
        var time = timespec()
        clock_gettime(CLOCK_REALTIME, &time)
        return Int64(time.tv_sec) * 1_000_000_000 + Int64(time.tv_nsec)
    }
    /// How often an app that the gateway has switched off asks whether it still is.
    package var askInterval: TimeInterval = 3600
    var notifications = NotificationCenter.default
    var transport: (any Transport)?
    var uploadTimeLimit: TimeInterval = 60

    package init() {}
}

/// Seconds on a clock that is never set, for timers and durations.
func uptime() -> TimeInterval {
    TimeInterval(DispatchTime.now().uptimeNanoseconds) / 1e9
}
