import WeirLineProtocol

/// What an upstream's backlog takes of the spool, summarised from its `Progress` so that no decision
/// about space has to visit every bucket.
struct UpstreamUsage: Sendable {
    struct Feed: Sendable {
        var cursor: Cursor
        var oldestUnsettled: Position?
        var unsettledBytes = 0
    }

    struct Token: Sendable {
        /// In main logs and side logs.
        var pendingBytes = 0
        /// The part of `pendingBytes` that is in held buckets' side logs.
        var heldBytes = 0
        var waitingBuckets = 0
        var streamsWithSides: Set<Stream> = []
    }

    let name: String
    var dropsOldest = false
    private(set) var feeds: [Stream: Feed] = [:]
    private(set) var tokens: [String: Token] = [:]
    /// What the side logs will take once their delivered segments are freed.
    private(set) var sideBytes = 0
    private(set) var heldBytes = 0
    /// How many buckets and side logs the checkpoint lists.
    private(set) var entryCount: Int
    let provenBuckets: [String: Set<Bucket>]

    init(of name: String, _ progress: Progress, logs: LogSet) {
        self.name = name
        provenBuckets = progress.provenBuckets
        entryCount = progress.sides.count
        let overhead = logs.limits.sideLogOverheadBytes
        for stream in Stream.allCases {
            let feed = progress[stream]
            var usage = Feed(cursor: feed.cursor, oldestUnsettled: feed.oldestUnsettled)
            for unsettled in feed.unsettled {
                usage.unsettledBytes += unsettled.bytes + FileHeader.size + overhead
                tokens[unsettled.source.token, default: Token()].add(bytes: unsettled.bytes)
            }
            feeds[stream] = usage
            entryCount += feed.unsettled.count
        }
        for side in progress.sides {
            let log = logs[.side(upstream: name, side.stream, id: side.id)]
            add(side, bytes: log.bytes - log.bytes(before: side.cursor.position) + overhead)
        }
    }

    /// The oldest position of a main log that the upstream needs.
    func need(of stream: Stream, tip: Tip) -> Position {
        guard let feed = feeds[stream] else { return tip.end }
        return feed.oldestUnsettled ?? tip.neededFrom(feed.cursor, by: .upstream(name))
    }

    /// Divides a side log's size among the tokens that wrote it.
    private mutating func add(_ side: Progress.Side, bytes: Int) {
        sideBytes += bytes
        if side.isHeld { heldBytes += bytes }
        let written = side.bytesByToken.values.reduce(0, +)
        for (token, part) in written > 0 ? side.bytesByToken : ["": 1] {
            let share = Int(Double(bytes) * Double(part) / Double(max(written, 1)))
            tokens[token, default: Token()].add(side, bytes: share)
        }
    }
}

extension UpstreamUsage.Token {
    fileprivate mutating func add(bytes: Int) {
        pendingBytes += bytes
        waitingBuckets += 1
    }

    fileprivate mutating func add(_ side: Progress.Side, bytes: Int) {
        add(bytes: bytes)
        if side.isHeld { heldBytes += bytes }
        streamsWithSides.insert(side.stream)
    }
}
