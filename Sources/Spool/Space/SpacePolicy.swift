import WeirLineProtocol

/// Lines that an upstream with `drop_oldest` must give up.
public enum Eviction: Equatable, Sendable {
    /// The sections of a main log before a position. Those of other tokens than these move to side logs.
    case main(Stream, before: Position, tokens: Set<String>)
    /// About a segment's worth from the start of a token's largest side logs.
    case sides(Stream, token: String)
}

/// Decides who may use the spool's space and who must give some up, from a snapshot of how it is used.
struct SpacePolicy {
    struct MainLog {
        var tip: Tip
        var segments: SegmentList
    }

    var limits: SpoolLimits
    var tokenCount: Int
    var upstreams: [UpstreamUsage]
    var points: MainLog
    var rows: MainLog
    var rollupCursor: Cursor
    /// What tokens wrote lately, which an upstream may not have counted yet.
    var recentWrites: [Stream: RecentWrites]
    /// The size of a write that is waiting for room.
    var wantedBytes: Int
    /// What the logs hold now.
    var usedBytes: Int

    private subscript(stream: Stream) -> MainLog { stream == .points ? points : rows }

    /// The oldest position that any upstream needs.
    private func need(of stream: Stream) -> Position {
        let tip = self[stream].tip
        return upstreams.map { $0.need(of: stream, tip: tip) }.min() ?? tip.end
    }

    private var sideBytes: Int { upstreams.reduce(0) { $0 + $1.sideBytes } }

    /// What the logs will hold once the rollup and a checkpoint have caught up with the upstreams.
    var bytesOnceFreed: Int {
        Stream.allCases.reduce(sideBytes) { $0 + self[$1].segments.bytes(from: need(of: $1)) }
    }

    /// What they will hold once the pending lines have moved to side logs. Very small sections grow when they
    /// move, and are counted at that size. One commit of the rollup can write many before an upstream reads any.
    private var bytesOnceMoved: Int {
        let pending = upstreams.map { upstream in
            let unread = recentWrites[.rows]?.bytesOnceMoved(
                for: upstream.name, since: upstream.feeds[.rows]?.cursor.position)
            return upstream.feeds.values.reduce(unread ?? 0) { $0 + $1.unsettledBytes }
        }
        return sideBytes + (pending.max() ?? 0)
    }

    /// The upstreams' backlog, without the rounding to whole segments.
    var backlogBytes: Int { Stream.allCases.reduce(sideBytes) { $0 + (self[$1].tip.end - need(of: $1)) } }

    /// A commit by the rollup would let a segment be freed.
    var isWaitingForRollup: Bool {
        points.segments.bytes(from: points.tip.neededFrom(rollupCursor, by: .rollup))
            > points.segments.bytes(from: need(of: .points))
    }

    /// Whether the write that is waiting will fit once delivered, moved or evicted lines are freed.
    var isRoomComing: Bool {
        let gain = Stream.allCases.filter(isCompacting).reduce(0) { $0 + max(gainFromMoving($1), 0) }
        return bytesOnceFreed - gain + wantedBytes <= limits.writableBytes
            || upstreams.contains { $0.dropsOldest && evictionForRoom(by: $0) != nil }
            || hasSmallTokensInFlight
    }

    /// A token that was stopped at its share leaves little room, which the others reuse as they are delivered.
    private var hasSmallTokensInFlight: Bool {
        let held = upstreams.flatMap { holdings(at: $0).values }
        return tokenCount > 1 && held.contains { $0 >= equalShare }
            && held.contains { $0 < limits.writableBytes - limits.unsharedBytes }
    }

    // MARK: Shares

    private var equalShare: Int { limits.writableBytes / tokenCount }

    /// What each token has pending at an upstream, whether or not the upstream has read it yet.
    private func holdings(at upstream: UpstreamUsage) -> [String: Int] {
        recentWrites.reduce(into: upstream.tokens.mapValues(\.pendingBytes)) { held, recent in
            let unread = recent.value.bytes(
                for: upstream.name, since: upstream.feeds[recent.key]?.cursor.position)
            held.merge(unread, uniquingKeysWith: +)
        }
    }

    func holdsLines(_ token: String) -> Bool {
        upstreams.contains { !$0.dropsOldest && holdings(at: $0)[token, default: 0] > 0 }
    }

    /// The tokens that may not write, given what each wants to add. An upstream with `drop_oldest` makes
    /// room instead, so its backlog is not counted.
    func tokensOverShare(adding incoming: [String: Int]) -> Set<String> {
        let bytes = max(bytesOnceFreed, bytesOnceMoved) + incoming.values.reduce(0, +)
        guard bytes > limits.unsharedBytes else { return [] }
        var held: [String: Int] = [:]
        for upstream in upstreams where !upstream.dropsOldest {
            held.merge(holdings(at: upstream), uniquingKeysWith: max)
        }
        // A token that has the spool to itself is stopped by `writableBytes` alone.
        guard !held.isEmpty, tokenCount > 1 else { return [] }
        return Set(held.merging(incoming, uniquingKeysWith: +).filter { $0.value >= equalShare }.keys)
    }

    /// The token that holds the most at any upstream, if that is over an equal share.
    var largestTokenOverShare: String? {
        let largest = upstreams.flatMap(holdings).max { ($0.value, $0.key) < ($1.value, $1.key) }
        return largest.flatMap { $0.value >= equalShare ? $0.key : nil }
    }

    // MARK: Compaction

    private func isCompacting(_ stream: Stream) -> Bool {
        upstreams.contains { compactionBoundary(of: $0.name, in: stream) != nil }
    }

    /// What moving all of a main log's pending lines would free. Negative if they would grow by more.
    private func gainFromMoving(_ stream: Stream) -> Int {
        upstreams.reduce(self[stream].segments.bytes(from: need(of: stream))) {
            $0 - ($1.feeds[stream]?.unsettledBytes ?? 0)
        }
    }

    /// Once a token is stopped at its share, the others live on the last tenth, so that is freed however much
    /// must be copied.
    private func mustMoveAll(of stream: Stream) -> Bool {
        bytesOnceFreed > limits.unsharedBytes && gainFromMoving(stream) > limits.maxBytes / 64
            && !tokensOverShare(adding: [:]).isEmpty
    }

    /// If the upstream's oldest sections keep many delivered lines from being freed, the end of the segment
    /// that holds them. Moving them to side logs then frees more than it copies, or room that must be found.
    func compactionBoundary(of name: String, in stream: Stream) -> Position? {
        // A write that waits only for a checkpoint goes first, or the copies would keep taking its room.
        let room = limits.writableBytes - wantedBytes
        if wantedBytes > 0, usedBytes > room, bytesOnceFreed <= room { return nil }
        let log = self[stream]
        let boundary = log.segments.endOfSegment(at: need(of: stream)) ?? log.tip.end
        let pinning = upstreams.filter { $0.need(of: stream, tip: log.tip) < boundary }
        // Every upstream that needs the segment must move its lines, and each makes a copy of its own.
        let isWorthwhile = pinning.allSatisfy { upstream in
            guard let feed = upstream.feeds[stream], let oldest = feed.oldestUnsettled else { return false }
            return mustMoveAll(of: stream)
                || feed.cursor.position - oldest > feed.unsettledBytes * pinning.count + limits.maxBytes / 32
        }
        return isWorthwhile && pinning.contains { $0.name == name } ? boundary : nil
    }

    // MARK: Eviction

    /// What an upstream should drop next, or nil if there is room or dropping would make none.
    func eviction(by name: String) -> Eviction? {
        guard let upstream = upstreams.first(where: { $0.name == name }) else { return nil }
        if bytesOnceFreed + wantedBytes > limits.writableBytes { return evictionForRoom(by: upstream) }
        guard upstreams.reduce(0, { $0 + $1.heldBytes }) > limits.heldBytes else { return nil }
        let largest = upstream.tokens.max { ($0.value.heldBytes, $0.key) < ($1.value.heldBytes, $1.key) }
        let tokens = Self.largeTokens(in: upstreams.map { $0.tokens.mapValues(\.heldBytes) })
        guard let largest, largest.value.heldBytes > 0, tokens.contains(largest.key) else { return nil }
        return largest.value.streamsWithSides.min().map { .sides($0, token: largest.key) }
    }

    /// The largest token pays: first from its largest side logs, then from the oldest segment of a main log.
    private func evictionForRoom(by upstream: UpstreamUsage) -> Eviction? {
        let held = holdings(at: upstream)
        guard let largest = held.max(by: { ($0.value, $0.key) < ($1.value, $1.key) }) else { return nil }
        let tokens = Self.largeTokens(in: upstreams.filter(\.dropsOldest).map(holdings))
        let sides = tokens.contains(largest.key) ? upstream.tokens[largest.key]?.streamsWithSides ?? [] : []
        for stream in Stream.allCases {
            if sides.contains(stream) { return .sides(stream, token: largest.key) }
            let log = self[stream]
            let own = upstream.need(of: stream, tip: log.tip)
            guard own < log.tip.end else { continue }
            // Only the oldest segment can be freed, and only if all who need it let it go. While raw
            // points wait for that, rows are not touched.
            let boundary = log.segments.endOfSegment(at: need(of: stream)) ?? log.tip.end
            let isKept = upstreams.contains {
                !$0.dropsOldest && $0.need(of: stream, tip: log.tip) < boundary
            }
            return own < boundary && !isKept ? .main(stream, before: boundary, tokens: tokens) : nil
        }
        return nil
    }

    /// The tokens that hold at least half as much as the largest. One upstream's largest may not be one.
    private static func largeTokens(in bytesAtEachUpstream: [[String: Int]]) -> Set<String> {
        let bytes = bytesAtEachUpstream.reduce(into: [String: Int]()) { $0.merge($1, uniquingKeysWith: max) }
        let most = bytes.values.max() ?? 0
        return Set(bytes.filter { $0.value * 2 >= most }.keys)
    }
}
