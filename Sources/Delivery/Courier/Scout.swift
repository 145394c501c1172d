import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// Looks beyond the read-ahead for the buckets that wait there, and keeps nothing but their names.
final class Scout {
    enum Finding { case found, stillLooking, nothing }

    private let reader: LogReader
    /// It stops at the first bucket that is wanted, so this holds few besides those that are stuck.
    private var lastSeen: [Bucket: Position] = [:]

    init(_ reader: LogReader) { self.reader = reader }

    func isAhead(of cursor: Cursor) -> Bool { reader.cursor.position >= cursor.position }

    /// Goes on from where it stopped, a few records at a time.
    func find(from position: Position, where isWanted: (Bucket) -> Bool) throws(FileError) -> Finding {
        lastSeen = lastSeen.filter { $0.value >= position }
        for _ in 0..<64 {
            if lastSeen.keys.contains(where: isWanted) { return .found }
            guard let entry = try reader.next() else { return .nothing }
            for section in entry.sections { lastSeen[section.bucket] = entry.position }
        }
        return .stillLooking
    }
}
