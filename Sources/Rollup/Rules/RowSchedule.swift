import WeirConfig
import WeirPlatform

/// When a rule's rows are due, and its windows expire. Times are in nanoseconds by the wall clock.
struct RowSchedule {
    private let grace: Int64
    private let reviseEvery: Int64
    private let reviseFor: Int64
    private let emitEvery: Int64?

    init(_ rule: RollupRule) {
        grace = rule.grace.nanosecondCount
        reviseEvery = rule.reviseEvery.nanosecondCount
        reviseFor = rule.reviseFor.nanosecondCount
        emitEvery = rule.emitEvery.flatMap { $0 < rule.window ? max($0.nanosecondCount, 1) : nil }
    }

    /// Whether it writes the rows of open windows.
    var emitsEarly: Bool { emitEvery != nil }

    /// When a window's first rows are due, unless they are early ones or their points came late.
    func closingTime(of window: Range<Int64>) -> Int64 { window.upperBound.saturatingAdd(grace) }

    /// When a row is due that changed at `arrival`, and was last written at `writtenAt`, if ever.
    func dueTime(in window: Range<Int64>, arrival: Int64, writtenAt: Int64?) -> Int64 {
        if let early = earlyTime(in: window, after: arrival) { return early }
        // What follows an early row is no correction, so it does not wait for `revise_every`.
        guard let writtenAt, !emitsEarly || writtenAt >= closingTime(of: window) else {
            return max(window.upperBound, arrival).saturatingAdd(grace)
        }
        return max(earliestDueTime(in: window, arrival: arrival), writtenAt.saturatingAdd(reviseEvery))
    }

    /// A lower bound on `dueTime`, whether or not the row was written before. A correction also waits,
    /// because late points come in bursts.
    func earliestDueTime(in window: Range<Int64>, arrival: Int64) -> Int64 {
        earlyTime(in: window, after: arrival)
            ?? max(closingTime(of: window), arrival.saturatingAdd(min(grace, reviseEvery)))
    }

    /// The next multiple of `emit_every` within the window. All of a window's rows then share one pass.
    func earlyTime(in window: Range<Int64>, after time: Int64) -> Int64? {
        guard let emitEvery else { return nil }
        let count = Int128(max(time, window.lowerBound).flooredQuotient(by: emitEvery)) + 1
        let next = Int64(clamping: count * Int128(emitEvery))
        return next < window.upperBound ? next : nil
    }

    func forgetTime(of window: Range<Int64>, firstRowAt: Int64) -> Int64 {
        max(emitsEarly ? closingTime(of: window) : window.upperBound, firstRowAt).saturatingAdd(reviseFor)
    }
}
