import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// Lines that an upstream refused for good, for one reason.
public struct DeadLetter: Sendable {
    public let upstream: String
    /// Counts up within the upstream.
    public let number: Int
    public let reason: String
    let section: Section
    let position: Position

    public var id: String { "\(upstream)-\(number)" }
    /// As the client named it.
    public var bucket: Bucket { section.bucket }
    /// When it was refused, in Unix nanoseconds.
    public var time: Int64 { section.acceptedAt }
    public var points: Int { section.points }

    public func text() throws(MalformedBytes) -> [UInt8] { try section.text() }

    /// A new write to this upstream alone, which no rule takes.
    public func replay() throws(MalformedBytes) -> Submission {
        let route = Route(bucket: bucket, upstreams: [upstream], rules: .unruled)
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
        let position: Position
    }

    public var stub: Stub { Stub(number: number, points: points, position: position) }

    /// Visits the letters that an upstream has now, oldest first, until `visit` returns false. Any
    /// thread may do this.
    public static func forEach(of upstream: String, in spool: Spool, _ visit: (DeadLetter) throws -> Bool)
        throws
    {
        let box = spool.progress(of: upstream).dead
        let reader = spool.reader(of: .dead(upstream: upstream), for: .upstream(upstream), from: box.start)
        while let entry = try reader.next(), entry.position < box.end.position {
            let number = Int(clamping: entry.sequence)
            for section in entry.sections where !box.isRemoved(number) {
                let letter = DeadLetter(
                    upstream: upstream, number: number, reason: entry.reason, section: section,
                    position: entry.position)
                guard try visit(letter) else { return }
            }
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

extension Progress.DeadLetters {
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
