import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// An upstream's dead letters. When they outgrow their room, the largest log of the largest token loses its
/// oldest, so that one party's letters never evict another's.
final class DeadLetterStore {
    private typealias Log = Progress.DeadLetterLog

    /// A token's first buckets each get a log of their own, and further ones share one more.
    private static let maxBucketLogs = 15

    private(set) var stored: Progress.DeadLetters
    private let spool: UpstreamHandle
    private let ids: LogIDs
    private let logger: Logger

    init(_ stored: Progress.DeadLetters, spool: UpstreamHandle, ids: LogIDs, logger: Logger) {
        (self.stored, self.spool, self.ids, self.logger) = (stored, spool, ids, logger)
    }

    /// Stores one batch's letters with one sync, so that all are kept or none. They are charged to the token
    /// that wrote the most of them.
    func add(_ letters: [(section: Section, reason: String)]) throws(SpoolError) {
        let bytes = Dictionary(
            letters.map { ($0.section.source, $0.section.run.bytes.count) }, uniquingKeysWith: +)
        guard let source = bytes.max(by: { ($0.value, $0.key) < ($1.value, $1.key) })?.key else { return }
        let own = stored.logs.filter { $0.token == source.token }
        let hasLogToSpare = own.count { $0.bucket != nil } < Self.maxBucketLogs
        let known =
            own.first { $0.bucket == source.bucket } ?? own.first { !hasLogToSpare && $0.bucket == nil }
        var log = known ?? Log(id: ids.next, token: source.token, bucket: hasLogToSpare ? source.bucket : nil)

        let items = letters.enumerated().map { index, letter in
            UpstreamHandle.Item(
                letter.section, sequence: UInt64(stored.nextNumber + index), reason: letter.reason)
        }
        log.end = try spool.append(items, to: name(of: log))
        if known == nil { ids.advance() }
        stored.nextNumber += letters.count
        replace(log)
        evictWhileTooLarge()
    }

    func remove(_ letters: [DeadLetter.Stub]) {
        for var log in stored.logs {
            let present = letters.filter {
                $0.logID == log.id && $0.position >= log.start.position && !log.isRemoved($0.number)
            }
            guard !present.isEmpty else { continue }
            log.removedPoints += present.reduce(0) { $0 + $1.points }
            log.removed = Self.merged(log.removed + present.map { $0.number...$0.number })
            replace(log)
            trim(log, toBytes: .max)
        }
    }

    private func evictWhileTooLarge() {
        while case let excess = stored.logs.reduce(0, { $0 + $1.bytes }) - spool.deadLetterShare, excess > 0 {
            let byToken = Dictionary(stored.logs.map { ($0.token, $0.bytes) }, uniquingKeysWith: +)
            let token = byToken.max { ($0.value, $0.key) < ($1.value, $1.key) }?.key
            guard let log = stored.logs.filter({ $0.token == token }).max(by: { $0.bytes < $1.bytes }),
                // A little at a time, since another may be the largest by then.
                trim(log, toBytes: log.bytes - min(excess, log.bytes / 8 + 1))
            else { return }
        }
    }

    /// Moves a log's start past removed letters, and past the oldest while it is larger than `limit`.
    /// Returns whether it moved. A disk that cannot be read only delays this until the next letter.
    @discardableResult
    private func trim(_ original: Log, toBytes limit: Int) -> Bool {
        var (log, lostPoints) = (original, 0)
        let reader = spool.reader(of: name(of: log), from: log.start)
        while let entry = try? reader.next() {
            let (number, points) = (Int(clamping: entry.sequence), entry.sections.points)
            let isRemoved = log.isRemoved(number)
            guard isRemoved || log.bytes > limit || points == 0 else { break }
            if isRemoved {
                log.removedPoints = max(log.removedPoints - points, 0)
            } else {
                lostPoints += points
            }
            lostPoints += entry.lostPoints
            log.start = reader.cursor
            log.removed.removeFirst(log.removed.prefix { $0.upperBound <= number }.count)
        }
        if lostPoints > 0 {
            stored.lostPoints += lostPoints
            logger.warn(
                "the oldest dead letters were deleted, for lack of room or because of damage",
                ["upstream": spool.name, "token": log.token, "points": "\(lostPoints)"])
        }
        replace(log)
        return log.start != original.start
    }

    /// An empty log is let go.
    private func replace(_ log: Log) {
        stored.logs = (stored.logs.filter { $0.id != log.id } + (log.bytes > 0 ? [log] : [])).sorted {
            $0.id < $1.id
        }
    }

    private func name(of log: Log) -> LogName { .dead(upstream: spool.name, id: log.id) }

    private static func merged(_ ranges: [ClosedRange<Int>]) -> [ClosedRange<Int>] {
        ranges.sorted { $0.lowerBound < $1.lowerBound }.reduce(into: []) { merged, range in
            if let last = merged.last, last.upperBound + 1 >= range.lowerBound {
                merged[merged.count - 1] = last.lowerBound...max(last.upperBound, range.upperBound)
            } else {
                merged.append(range)
            }
        }
    }
}
