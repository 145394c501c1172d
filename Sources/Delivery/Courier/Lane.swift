import WeirCompression
import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// One queue: the raw points or the rows of one bucket, as the upstream names it.
///
/// Its lines go in order: first those in side logs, then those that wait in memory.
final class Lane {
    struct Key: Hashable, Comparable {
        let stream: Stream
        let bucket: Bucket

        static func < (left: Key, right: Key) -> Bool {
            (left.stream, left.bucket) < (right.stream, right.bucket)
        }
    }

    /// A section that has been read from a main log.
    struct Waiting {
        let section: Section
        let record: Position
        let index: Int
        let since: Instant

        /// Rises through a log, since a record has more bytes than sections.
        var order: UInt64 { UInt64(record.offset + index) }
    }

    enum Trouble {
        /// It is alone if a request sent between its last two failures succeeded.
        case failing(at: Instant, isAlone: Bool)
        case held
    }

    /// A request to make before the batch goes on.
    enum Detour: Equatable {
        case findingOrganization
        case creating(organizationID: String?)
        /// An empty write, to learn whether a refusal in these words was about the lines.
        case checking(words: String)
    }

    let key: Key
    var sideIDs: [Int] = []
    /// When the oldest line in its side logs was accepted.
    var oldestInSides: Int64?
    var batch: Batch?
    var isInFlight = false
    var lastSent = Instant(nanoseconds: .min)
    var backoff = Backoff()
    var trouble: Trouble?
    var detour: Detour?
    /// Set once this attempt has tried to create the bucket.
    var creationOutcome: Verdict?

    private(set) var waiting: [Waiting] = []
    private(set) var waitingPoints = 0
    private(set) var waitingBytes = 0
    /// What a checkpoint needs to find `waiting` again.
    private(set) var unsettled: [Progress.Unsettled] = []

    init(_ key: Key) { self.key = key }

    var isEmpty: Bool { waiting.isEmpty && sideIDs.isEmpty && !isInFlight }
    var isHeld: Bool { if case .held = trouble { true } else { false } }
    var oldestAcceptedAt: Int64? { sideIDs.isEmpty ? waiting.first?.section.acceptedAt : oldestInSides }

    /// Its share of the read-ahead. Lanes and sections are charged too, so neither grows in number
    /// without bound.
    var weight: Int { waiting.isEmpty ? 0 : waitingBytes + 256 * waiting.count + 4096 }

    func enqueue(_ next: Waiting) {
        waiting.append(next)
        tally(next)
    }

    func removeOldest(_ count: Int) {
        waiting.removeFirst(count)
        (waitingPoints, waitingBytes, unsettled) = (0, 0, [])
        waiting.forEach(tally)
    }

    private func tally(_ item: Waiting) {
        let section = item.section
        waitingPoints += section.points
        waitingBytes += section.run.textBytes
        if let known = unsettled.firstIndex(where: { $0.bucket == section.bucket }) {
            unsettled[known].points += section.points
        } else {
            unsettled.append(
                .init(
                    bucket: section.bucket, record: item.record, section: item.index, points: section.points))
        }
    }
}
