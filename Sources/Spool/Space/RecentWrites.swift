/// How many bytes each token has lately added to a main log for each upstream. An upstream counts a
/// token's backlog only when it reads it, and a fast writer could take the rest of the spool before then.
struct RecentWrites {
    private struct Span {
        var range: Range<Position>
        /// By upstream, and then by token.
        var bytes: [Consumer: [String: Int]] = [:]
        var sections: [Consumer: Int] = [:]
    }

    private static let maxSpans = 512

    /// Oldest first.
    private var spans: [Span] = []

    /// Records are added together in spans of about `spanBytes`.
    mutating func add(_ record: Record, at range: Range<Position>, spanBytes: Int) {
        if spans.last.map({ range.lowerBound - $0.range.lowerBound >= spanBytes }) ?? true {
            if spans.count == Self.maxSpans { spans.removeFirst() }
            spans.append(Span(range: range))
        }
        let last = spans.count - 1
        spans[last].range = spans[last].range.lowerBound..<range.upperBound
        for section in record.sections {
            for consumer in section.consumers where consumer.isUpstream {
                spans[last].bytes[consumer, default: [:]][section.token, default: 0] +=
                    section.run.bytes.count
                spans[last].sections[consumer, default: 0] += 1
            }
        }
    }

    /// By token. It may count up to one span too much.
    func bytes(for upstream: String, since position: Position?) -> [String: Int] {
        spans(since: position).reduce(into: [:]) {
            $0.merge($1.bytes[.upstream(upstream)] ?? [:], uniquingKeysWith: +)
        }
    }

    /// What the same lines would take if each section moved to a side log of its own.
    func bytesOnceMoved(for upstream: String, since position: Position?) -> Int {
        let sections = spans(since: position).reduce(0) { $0 + $1.sections[.upstream(upstream), default: 0] }
        return bytes(for: upstream, since: position).values.reduce(0, +)
            + sections * (Record.minOverheadBytes + FileHeader.size)
    }

    private func spans(since position: Position?) -> some Sequence<Span> {
        spans.reversed().prefix { $0.range.upperBound > position ?? Position(0) }
    }
}
