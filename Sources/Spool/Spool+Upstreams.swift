import WeirPlatform

/// What delivery asks of the spool.
extension Spool {
    /// A section for a side log or a dead letter, which has a record to itself.
    public struct Item: Sendable {
        public var section: Section
        /// A dead letter's id, or the section's place in its main log.
        public var sequence: UInt64
        public var reason: String

        public init(_ section: Section, sequence: UInt64, reason: String = "") {
            self.section = section
            self.sequence = sequence
            self.reason = reason
        }
    }

    public func progress(of upstream: String) -> Progress {
        state.withLock { $0.checkpoint.upstreams[upstream] ?? Progress() }
    }

    /// Has the next checkpoint hold `progress`. Every log that it names must be synced that far.
    public func record(_ progress: Progress, of upstream: String) {
        noteProgress { checkpoint in
            guard checkpoint.isActive(upstream) else { return false }
            return checkpoint.upstreams.updateValue(progress, forKey: upstream) != progress
        }
    }

    /// `update` returns whether it changed anything. When room is short, that is saved at once.
    func noteProgress(_ update: (inout Checkpoint) -> Bool) {
        if state.withLock({ update(&$0.checkpoint) && isShortOfRoom(&$0) }) { housekeeperSignal.notify() }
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
        if case .side(_, let stream, _) = name,
            state.withLock({ usedBytes($0) }) + draft.size > limits.maxBytes
        {
            // Lines in the oldest segment may overstep for a moment, since only moving them frees any room.
            let main = self.log(of: stream)
            let oldest = UInt64(main.endOfSegment(at: main.start).offset)
            guard let first = items.first, first.sequence < oldest else { throw .full }
        }
        do {
            try finishRecovery()
            try log.append(draft)
        } catch { throw .file(error) }
        state.withLock(measureSideLogs)
        return draft.tip.cursor(of: .upstream(upstream))
    }

    /// Where the segment that holds `position` ends: a log is freed no more finely than that.
    public func endOfSegment(of name: LogName, at position: Position) -> Position {
        log(named: name).endOfSegment(at: position)
    }

    /// Each upstream has an equal share of `dead_letter_size`.
    public var deadLetterShare: Int { limits.deadLetterBytes / max(state.withLock { $0.upstreams.count }, 1) }
}
