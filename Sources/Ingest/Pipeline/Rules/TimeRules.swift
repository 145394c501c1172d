import WeirLineProtocol
import WeirPlatform

/// Turns one request's timestamps into the times that are stored.
struct TimeRules {
    private static var minute: Int64 { 60_000_000_000 }
    private static var day: Int64 { 24 * 60 * minute }

    let arrival: Int64
    private let precision: Precision
    /// The correction for the client's clock, in nanoseconds.
    private let shift: Int64
    private let earliest: Int64
    private let latest: Int64
    let latestForRollup: Int64

    init(_ request: borrowing WriteRequest, maxAge: Int64?, maxFuture: Int64?) {
        let arrival = request.arrival
        self.arrival = arrival
        precision = request.precision
        let error = request.sentAt.map { sentAt in
            let (nanoseconds, overflow) = sentAt.multipliedReportingOverflow(by: 1_000_000)
            return arrival.saturatingSubtract(overflow ? (sentAt < 0 ? .min : .max) : nanoseconds)
        }
        shift = error.flatMap { $0.magnitude > Self.minute ? $0 : nil } ?? 0
        earliest = maxAge.map { arrival.saturatingSubtract($0) } ?? .min
        latest = maxFuture.map { arrival.saturatingAdd($0) } ?? .max
        latestForRollup = arrival.saturatingAdd(Self.day)
    }

    @inline(always) func nanoseconds(of written: Int64) throws(LineRejection) -> Int64 {
        guard let time = precision.nanoseconds(of: written)?.saturatingAdd(shift),
            LineLimits.timestamps.contains(time)
        else { throw .timestampOutOfRange(written: written) }
        guard time >= earliest else { throw .tooOld(written: written) }
        guard time <= latest else { throw .tooNew(written: written) }
        return time
    }

    /// A message about a refused timestamp, with the precision that would fit if there is one.
    func explain(_ written: Int64, _ problem: String) -> String {
        let advice = precision.advice(for: written, now: arrival.saturatingSubtract(shift))
        let moved = shift == 0 ? "" : " and moved by \(shift / 1_000_000_000) s for Sent-At"
        return
            "the timestamp \(written), read with precision=\(precision.name)\(moved), \(problem); \(advice)"
    }
}
