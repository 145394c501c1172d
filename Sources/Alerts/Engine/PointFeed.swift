import WeirPlatform
import WeirSpool

/// Reads the watched points from the log into an evaluator, and sheds the load of a token that outruns it.
struct PointFeed {
    private let spool: AlertsHandle
    private let reader: LogReader
    private let pace: AlertPace
    /// When the points last read were accepted.
    private var acceptedUpTo: Int64
    /// Since when it has been behind, and the work that each token has caused since.
    private var lag: (since: Instant, work: [String: Int])?
    /// Their points are skipped until it has caught up.
    private var skipped: Set<String> = []

    init(_ spool: AlertsHandle, from cursor: Cursor?, acceptedUpTo: Int64, pace: AlertPace) {
        (self.spool, self.pace, self.acceptedUpTo) = (spool, pace, acceptedUpTo)
        reader = spool.reader(from: cursor)
    }

    var cursor: Cursor { reader.cursor }
    var backlog: Int { reader.backlog }

    /// Does a step's worth of reading, and returns whether it has caught up. `advance` is told when each record was
    /// accepted before its points are added, so that each evaluation sees the points that had come by its time.
    mutating func read(
        into evaluator: Evaluator, now: Instant, wallNanoseconds: Int64, skips: inout AlertsStatus.Skips,
        advance: (Int64) -> Void
    ) throws(FileError) -> Bool {
        defer { spool.noteRead(upTo: reader.cursor.position) }
        var (since, work) = lag ?? (now, [:])
        var budget = pace.stepBytes
        while budget > 0 {
            guard let entry = try reader.next() else {
                (lag, skipped, acceptedUpTo) = (nil, [], wallNanoseconds)
                return true
            }
            let acceptedAt = min(entry.sections.first?.acceptedAt ?? wallNanoseconds, wallNanoseconds)
            func skip(_ points: Int, of token: String?) {
                evaluator.blindSpots.add(from: acceptedUpTo, to: acceptedAt, token: token)
                skips = .init(points: skips.points + points, lastAt: wallNanoseconds, lastToken: token)
            }
            if entry.lostPoints > 0 { skip(entry.lostPoints, of: nil) }
            for token in skipped {
                evaluator.blindSpots.add(from: acceptedUpTo, to: acceptedAt, token: token)
            }
            advance(acceptedAt)
            for section in entry.sections {
                guard !skipped.contains(section.token), let text = try? section.text() else {
                    skip(section.points, of: section.token)
                    budget -= section.run.bytes.count
                    continue
                }
                let cost = evaluator.add(text.span, from: section.source)
                work[section.token, default: 0] += cost
                budget -= cost
            }
            (acceptedUpTo, budget) = (acceptedAt, budget - 256)
        }
        if now - since >= pace.maxLag.time, work.values.reduce(0, +) >= pace.maxLag.bytes,
            let largest = work.max(by: { ($0.value, $0.key) < ($1.value, $1.key) })
        {
            skipped.insert(largest.key)
            (since, work) = (now, [:])
        }
        lag = (since, work)
        return false
    }
}
