import Synchronization
import WeirPlatform

/// The state that the pipelines of all loops share. It lasts as long as the process, so a reload resets nothing.
final class SharedLineState: Sendable {
    let watchers = TrafficWatchers()
    private let lastArrival = Atomic<Int64>(.min)
    private let lastLateArrival = Atomic<Int64>(.min)
    private let uniqueCounter: Atomic<Int>
    private let seriesByToken = Locked<[String: SeriesSet]>([:])
    private let valuesByTag = Locked<[LimitedTag: SeriesSet]>([:])

    /// The counter starts anywhere, so that replicas and restarts do not run in step.
    init() { uniqueCounter = Atomic(.random(in: 0..<1_000_000)) }

    /// The time for a request's unstamped lines: `wall`, or just after it if another request has had that.
    func uniqueArrival(near wall: Int64) -> Int64 {
        // A reading far behind is a slow upload's, or follows a correction of the clock. It must neither
        // be moved up to the latest time nor replace it, so it has a sequence of its own.
        Self.isFarBehind(wall, lastArrival.load(ordering: .relaxed))
            ? Self.claim(wall, in: lastLateArrival) : Self.claim(wall, in: lastArrival)
    }

    private static func claim(_ wall: Int64, in sequence: borrowing Atomic<Int64>) -> Int64 {
        var last = sequence.load(ordering: .relaxed)
        while true {
            let next = wall > last || isFarBehind(wall, last) ? wall : last.saturatingAdd(1)
            let result = sequence.compareExchange(expected: last, desired: next, ordering: .relaxed)
            if result.exchanged { return next }
            last = result.original
        }
    }

    private static func isFarBehind(_ wall: Int64, _ last: Int64) -> Bool {
        last.saturatingSubtract(wall) > 1_000_000_000
    }

    /// Values for `unique_time`. A loop takes a few at once, so that loops seldom contend for the counter.
    func takeUniqueCounts() -> Range<Int> {
        let (start, end) = uniqueCounter.add(64, ordering: .relaxed)
        return start..<end
    }

    func series(ofToken name: String) -> SeriesSet {
        seriesByToken.withLock { sets in
            let set = sets[name] ?? SeriesSet()
            sets[name] = set
            return set
        }
    }

    func values(of tag: LimitedTag) -> SeriesSet {
        valuesByTag.withLock { sets in
            let set = sets[tag] ?? SeriesSet()
            sets[tag] = set
            return set
        }
    }

    func forgetValues(ofTagsOtherThan tags: Set<LimitedTag>) {
        valuesByTag.withLock { $0 = $0.filter { tags.contains($0.key) } }
    }

    func forgetSeries(ofTokensOtherThan names: Set<String>) {
        seriesByToken.withLock { $0 = $0.filter { names.contains($0.key) } }
    }
}
