import WeirPlatform

/// One upstream's access to the spool: it reads both main logs, and writes its own side logs and dead letters.
public struct UpstreamHandle: Sendable {
    /// A section for a side log or a dead letter, which has a record to itself.
    public struct Item: Sendable {
        public var section: Section
        /// A dead letter's number, or the section's place in its main log.
        public var sequence: UInt64
        public var reason: String

        public init(_ section: Section, sequence: UInt64, reason: String = "") {
            self.section = section
            self.sequence = sequence
            self.reason = reason
        }
    }

    public let name: String
    let logs: LogSet
    let store: ProgressStore
    let space: SpaceMonitor
    let checkpointer: Checkpointer
    let watchers: Watchers
    let damage: DamageReporter

    public var limits: SpoolLimits { logs.limits }
    public var progress: Progress { store.progress(of: name) }
    public var ledger: Ledger { store.ledger(of: name) }

    /// Each upstream has an equal share of `dead_letter_size`.
    public var deadLetterShare: Int { limits.deadLetterBytes / max(store.configuration.upstreams.count, 1) }

    /// Has the next checkpoint hold `progress`. Every log that it names must be synced that far.
    public func record(_ progress: Progress) {
        if store.record(progress, of: name) { checkpointer.noteProgress() }
    }

    /// Has `wake` called, on any thread, when the upstream has more to read or should make room.
    public func watch(wake: (@Sendable () -> Void)?) { watchers.watch(for: .upstream(name), wake: wake) }

    public func reader(of log: LogName, from cursor: Cursor) -> LogReader {
        damage.reader(of: log, for: .upstream(name), from: cursor)
    }

    /// Appends to one of the upstream's own logs, syncs it, and returns its new end.
    public func append(_ items: [Item], to log: LogName) throws(SpoolError) -> Cursor {
        let draft = logs[log].draft(
            items.map { item in
                var section = item.section
                section.consumers = [.upstream(name)]
                return Record(
                    acceptedAt: section.acceptedAt, sequence: item.sequence, reason: item.reason,
                    sections: [section])
            })
        if case .side(_, let stream, _) = log, logs.usedBytes + draft.size > limits.unsharedBytes {
            // Lines take their room twice until the main log is freed. So a spool that is nearly full moves only
            // those of its oldest segment, which may exceed `max_size` for a moment. While a write is waiting,
            // those of the next few go too, as far as they fit.
            let main = logs[stream]
            var end = main.segments.endOfSegment(at: main.start) ?? main.start
            if space.isShortOfRoom, logs.usedBytes + draft.size <= limits.maxBytes {
                end = end + 4 * limits.segmentBytes
            }
            guard let first = items.first, first.sequence < UInt64(end.offset) else { throw .full }
        }
        do { try logs.append(draft, to: log) } catch { throw .file(error) }
        return draft.tip.cursor(of: .upstream(name))
    }

    /// The spool is over half full, so `nextEviction` and `compactionBoundary` may have an answer.
    public var isUnderPressure: Bool { space.isHalfFull || space.isShortOfRoom }

    /// What to drop next under `drop_oldest`, going by the progress last recorded.
    public func nextEviction() -> Eviction? { space.policyUnderPressure?.eviction(by: name) }

    /// Sections before this position should move to side logs, going by the progress last recorded.
    public func compactionBoundary(in stream: Stream) -> Position? {
        space.policyUnderPressure?.compactionBoundary(of: name, in: stream)
    }
}
