import WeirPlatform

/// The times in which points could not reach the alerts: weir was down, had skipped them, or was refusing them.
/// What is missing from those times says nothing about the senders.
struct BlindSpots {
    /// For all tokens, and again for each. Beyond that, the oldest are forgotten.
    private static let maxSpans = 256

    /// Each list ascends, and its spans do not touch.
    private var shared: [Range<Int64>] = []
    private var byToken: [String: [Range<Int64>]] = [:]
    /// By token, a span that counts as blind for now, but may be withdrawn. These are not saved.
    var suspected: [String: Range<Int64>] = [:]

    init() {}

    /// Without a token, it holds for all.
    mutating func add(from start: Int64, to end: Int64, token: String? = nil) {
        guard start < end else { return }
        func adding(to spans: [Range<Int64>]) -> [Range<Int64>] {
            Self.joined(spans + [start..<end]).suffix(Self.maxSpans)
        }
        if let token {
            byToken[token] = adding(to: byToken[token] ?? [])
        } else {
            shared = adding(to: shared)
        }
    }

    mutating func keep(tokens: Set<String>) {
        byToken = byToken.filter { tokens.contains($0.key) }
        suspected = suspected.filter { tokens.contains($0.key) }
    }

    /// How much of `range` was blind for a token, in nanoseconds.
    func length(in range: Range<Int64>, for token: String) -> Int64 {
        let spans = all(for: token).filter(range.overlaps).map { $0.clamped(to: range) }
        return Self.joined(spans).reduce(0) {
            $0.saturatingAdd($1.upperBound.saturatingSubtract($1.lowerBound))
        }
    }

    /// The last moment, up to `time`, at which a token was blind.
    func lastMoment(upTo time: Int64, for token: String) -> Int64? {
        all(for: token).filter { $0.lowerBound < time }.map { min($0.upperBound, time) }.max()
    }

    /// The end of the span that is blind for all tokens and has `time` inside it.
    func end(ofSharedSpanAround time: Int64) -> Int64? {
        shared.last { $0.lowerBound < time && time < $0.upperBound }?.upperBound
    }

    private func all(for token: String) -> [Range<Int64>] {
        shared + (byToken[token] ?? []) + (suspected[token].map { [$0] } ?? [])
    }

    private static func joined(_ spans: [Range<Int64>]) -> [Range<Int64>] {
        spans.sorted { $0.lowerBound < $1.lowerBound }.reduce(into: []) { joined, span in
            guard let last = joined.last, span.lowerBound <= last.upperBound else {
                return joined.append(span)
            }
            joined[joined.count - 1] = last.lowerBound..<max(last.upperBound, span.upperBound)
        }
    }

    func encode(to writer: inout ByteWriter) {
        writer.list(shared) { $0.span($1) }
        writer.list(byToken.sorted { $0.key < $1.key }) { writer, entry in
            writer.string(entry.key)
            writer.list(entry.value) { $0.span($1) }
        }
    }

    init(from reader: inout ByteReader) throws(MalformedBytes) {
        shared = try reader.list { try $0.span() }
        byToken = Dictionary(try reader.list { (try $0.string(), try $0.list { try $0.span() }) }) { $1 }
    }
}
