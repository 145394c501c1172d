import WeirLineProtocol
import WeirPlatform

/// What the rollup asks of the spool.
extension Spool {
    /// The generation of the rules in force.
    public var ruleGeneration: RuleGeneration {
        state.withLock { $0.checkpoint.rules.last?.generation ?? .unruled }
    }

    /// A generation's rules, as they were given to `configure`. If those were lost with both copies of
    /// the checkpoint, the rules in force stand in.
    public func rules(of generation: RuleGeneration) -> [UInt8]? {
        state.withLock { state in
            let known = state.checkpoint.rules.filter { !$0.encoded.isEmpty }
            return (known.first { $0.generation == generation } ?? known.last)?.encoded
        }
    }

    public func watch(_ signal: Signal) { watch(for: .rollup) { signal.notify() } }

    /// The number of the last rows that are on disk.
    public var lastRowsSequence: UInt64 { rows.syncedTip.sequence }

    /// Where a rollup with no state starts. No row counts a point from here on.
    public var rollupCursor: Cursor {
        let (released, written) = (state.withLock { $0.checkpoint.rollupCursor }, rows.tip.rollupCursor)
        return written.position > released.position ? written : released
    }

    /// Lets the points before `cursor` be freed. Call it once the state that counts them is durable.
    public func releaseForRollup(upTo cursor: Cursor) {
        noteProgress { checkpoint in
            guard cursor.position > checkpoint.rollupCursor.position else { return false }
            checkpoint.rollupCursor = cursor
            return true
        }
    }

    /// Stores rows for the upstreams that take them, unless rows with this number are there already.
    /// They are synced when it returns.
    public func appendRows(_ batches: [Rows], sequence: UInt64, rollupCursor: Cursor) throws(SpoolError) {
        try rowsWriter.withLock { deflater throws(SpoolError) in
            try SpoolError.wrap(confirmEarlierWork)
            guard sequence > rows.tip.sequence else { return }
            let upstreams = state.withLock { $0.upstreams }
            let now = time.wallNanoseconds
            let sections = batches.filter { $0.count > 0 }.map { batch in
                let takers = upstreams.filter { $0.takesRows(batch.bucket) }.map {
                    Consumer.upstream($0.name)
                }
                if takers.isEmpty {
                    logger.warn("no upstream takes these rollup rows", ["bucket": batch.bucket.name])
                }
                return Section(
                    bucket: batch.bucket, consumers: takers, points: batch.count, acceptedAt: now,
                    run: deflater.compress(batch.text.span))
            }
            let draft = rows.draft([
                Record(acceptedAt: now, sequence: sequence, rollupCursor: rollupCursor, sections: sections)
            ])
            // A segment's worth is left for moving held lines aside. But one record must pass whatever its
            // size, or the rollup would never again let go of the points log.
            let used = state.withLock { usedBytes($0) }
            guard used + draft.size <= limits.maxBytes - limits.segmentBytes || rows.bytes == 0 else {
                throw .full
            }
            do throws(FileError) { try rows.append(draft) } catch { throw .file(error) }
        }
        wakeWatchers { $0 != .rollup }
    }
}
