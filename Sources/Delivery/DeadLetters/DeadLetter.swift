import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// Lines that an upstream rejected for good, for one reason.
public struct DeadLetter: Sendable {
    public let upstream: String
    /// Counts up within the upstream.
    public let number: Int
    public let reason: String
    let section: Section
    let logID: Int
    let position: Position

    public var id: String { "\(upstream)-\(number)" }
    /// As the client named it.
    public var bucket: Bucket { section.bucket }
    /// The name of the token that wrote the lines. It is empty for a letter that format 1 stored.
    public var token: String { section.token }
    /// When it was rejected, in Unix nanoseconds.
    public var time: Int64 { section.acceptedAt }
    public var points: Int { section.points }

    public func text() throws(MalformedBytes) -> [UInt8] { try section.text() }

    /// A new write to this upstream alone, which no rule takes.
    public func replay() throws(MalformedBytes) -> Submission {
        let route = Route(bucket: bucket, token: token, upstreams: [upstream], rules: .unruled)
        return Submission(parts: [
            Lines(
                route: route, text: try text(), points: points, rollupPoints: 0,
                hasUnsigned: section.hasUnsigned)
        ])
    }

    /// All that is needed to remove it.
    public struct Stub: Sendable {
        let number: Int
        let points: Int
        let logID: Int
        let position: Position
    }

    public var stub: Stub { Stub(number: number, points: points, logID: logID, position: position) }

    /// Visits the letters that an upstream has now, oldest first, until `visit` returns false. Any
    /// thread may do this.
    public static func forEach(of spool: UpstreamHandle, _ visit: (DeadLetter) throws -> Bool) throws {
        var heads: [(letter: DeadLetter, log: Progress.DeadLetterLog, reader: LogReader)] = []
        func advance(_ log: Progress.DeadLetterLog, _ reader: LogReader) throws {
            while let entry = try reader.next(), entry.position < log.end.position {
                let number = Int(clamping: entry.sequence)
                guard let section = entry.sections.first, !log.isRemoved(number) else { continue }
                let letter = DeadLetter(
                    upstream: spool.name, number: number, reason: entry.reason, section: section,
                    logID: log.id,
                    position: entry.position)
                return heads.append((letter, log, reader))
            }
        }
        for log in spool.progress.dead.logs {
            try advance(log, spool.reader(of: .dead(upstream: spool.name, id: log.id), from: log.start))
        }
        while let oldest = heads.indices.min(by: { heads[$0].letter.number < heads[$1].letter.number }) {
            let (letter, log, reader) = heads.remove(at: oldest)
            guard try visit(letter) else { return }
            try advance(log, reader)
        }
    }
}

/// Chooses letters. With nothing set, it chooses all.
public struct DeadLetterSelection: Equatable, Sendable {
    public var ids: Set<String>
    public var upstream: String?
    public var bucket: Bucket?

    public init(ids: Set<String> = [], upstream: String? = nil, bucket: Bucket? = nil) {
        self.ids = ids
        self.upstream = upstream
        self.bucket = bucket
    }

    func contains(_ letter: DeadLetter) -> Bool {
        (ids.isEmpty || ids.contains(letter.id)) && (bucket == nil || bucket == letter.bucket)
    }
}

extension Progress.DeadLetterLog {
    func isRemoved(_ number: Int) -> Bool {
        var candidates = removed[...]
        while !candidates.isEmpty {
            let middle = (candidates.startIndex + candidates.endIndex) / 2
            if candidates[middle].contains(number) { return true }
            candidates =
                number < candidates[middle].lowerBound ? candidates[..<middle] : candidates[(middle + 1)...]
        }
        return false
    }
}
