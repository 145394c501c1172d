import LineProtocol
import Platform

/// What delivery asks of the spool.
extension Spool {
    /// A section for a side log or a dead letter, which has a record to itself.
    public struct Item: Sendable {
        public var section: Section
        public var sequence: UInt64
        public var reason: String

        public init(_ section: Section, sequence: UInt64, reason: String = "") {
            self.section = section
            self.sequence = sequence
            self.reason = reason
        }
    }

    struct BucketOfStream: Hashable {
        let stream: Stream
        let bucket: Bucket
    }

    private static let mostRecentBuckets = 1024

    public func progress(of upstream: String) -> Progress {
        state.withLock { $0.checkpoint.upstreams[upstream] ?? Progress() }
    }

    /// Has the next checkpoint hold `progress`. Every log that it names must be synced that far.
    public func record(_ progress: Progress, of upstream: String) {
        state.withLock { state in
            if state.checkpoint.isActive(upstream) { state.checkpoint.upstreams[upstream] = progress }
        }
        noteProgress()
    }

    func noteProgress() {
        if state.withLock(isShortOfRoom) { housekeeperSignal.notify() }
    }

    /// Appends to one of an upstream's own logs, syncs it, and returns its new end.
    public func append(_ items: [Item], to name: LogName, for upstream: String) throws(SpoolError) -> Cursor {
        let log = log(named: name)
        let draft = log.draft(
            items.map { item in
                var section = item.section
                section.consumers = [.upstream(upstream)]
                return Record(
                    acceptedAt: section.acceptedAt, sequence: item.sequence, reason: item.reason,
                    sections: [section])
            })
        guard !name.countsAgainstMaxSize || state.withLock({ usedBytes($0) }) + draft.size <= limits.maxBytes
        else {
            throw .full
        }
        do { try log.append(draft) } catch { throw .file(error) }
        state.withLock(measureSideLogs)
        return draft.tip.cursor(of: .upstream(upstream))
    }

    /// Where the segment that holds `position` ends: a log is freed no more finely than that.
    public func endOfSegment(of name: LogName, at position: Position) -> Position {
        log(named: name).endOfSegment(at: position)
    }

    /// Each upstream has an equal share of `dead_letter_size`.
    public var deadLetterShare: Int { limits.deadLetterBytes / max(state.withLock { $0.upstreams.count }, 1) }

    /// Buckets known to have lines at or after `position`, for a reader that cannot afford to look.
    public func buckets(of stream: Stream, from position: Position) -> [Bucket] {
        state.withLock { $0.recentBuckets.filter { $0.key.stream == stream && $0.value >= position } }
            .map(\.key.bucket).sorted()
    }

    func noteBuckets(_ buckets: [Bucket], at position: Position, of stream: Stream) {
        state.withLock { state in
            if state.recentBuckets.count >= Self.mostRecentBuckets { state.recentBuckets = [:] }
            for bucket in buckets {
                state.recentBuckets[BucketOfStream(stream: stream, bucket: bucket)] = position
            }
        }
    }
}
