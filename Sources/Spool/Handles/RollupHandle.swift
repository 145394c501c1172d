import WeirCompression
import WeirLineProtocol
import WeirPlatform

/// The rollup's access to the spool: it reads the points log, and is the only writer of the rows log.
public final class RollupHandle: Sendable {
    /// Held while a record of rows is built and appended.
    private let appending = Locked(Deflater())
    private let numbering: Locked<LineNumbering>
    private let logs: LogSet
    private let progress: ProgressStore
    private let space: SpaceMonitor
    private let checkpointer: Checkpointer
    private let watchers: Watchers
    private let damage: DamageReporter
    private let time: any TimeSource
    private let logger: Logger

    init(
        logs: LogSet, progress: ProgressStore, space: SpaceMonitor, checkpointer: Checkpointer,
        watchers: Watchers, damage: DamageReporter, time: any TimeSource, logger: Logger, seed: UInt64
    ) {
        numbering = Locked(LineNumbering(seed: seed))
        (self.logs, self.progress, self.space, self.checkpointer) = (logs, progress, space, checkpointer)
        (self.watchers, self.damage, self.time, self.logger) = (watchers, damage, time, logger)
    }

    public var limits: SpoolLimits { logs.limits }

    /// The generation of the rules in force.
    public var ruleGeneration: RuleGeneration { progress.rules.last?.generation ?? .unruled }

    /// A generation's rules, as they were configured. If those were lost with both copies of the
    /// checkpoint, the rules in force are used in their place.
    public func rules(of generation: RuleGeneration) -> [UInt8]? {
        let known = progress.rules.filter { !$0.encoded.isEmpty }
        return (known.first { $0.generation == generation } ?? known.last)?.encoded
    }

    public func watch(_ signal: Signal) { watchers.watch(for: .rollup) { signal.notify() } }

    /// The number of the last rows that are on disk.
    public var lastRowsSequence: UInt64 { logs.rows.syncedTip.sequence }

    /// Where a rollup with no state starts. No row counts a point from here on.
    public var rollupCursor: Cursor {
        let (released, written) = (progress.rollupCursor, logs.rows.tip.rollupCursor)
        return written.position > released.position ? written : released
    }

    /// Reads the points that rules take.
    public func reader(from cursor: Cursor) -> LogReader {
        // The rollup keeps its cursor in its own state, so it can outlive the log that it pointed into.
        let start = cursor.position > logs.points.tip.end ? rollupCursor : cursor
        return damage.reader(of: .points, for: .rollup, from: start)
    }

    /// Says how far all readers have got, so that the text after that stays in memory for longer.
    public func noteRead(upTo position: Position) { logs.points.noteReader(.rollup, at: position) }

    /// The spool is filling, and a commit by the rollup would let some of it be freed.
    public var wantsSpace: Bool { space.policyUnderPressure?.isWaitingForRollup ?? false }

    /// Lets the points before `cursor` be freed. Call it once the state that counts them is durable.
    public func release(upTo cursor: Cursor) {
        if progress.advanceRollup(to: cursor) { checkpointer.noteProgress() }
    }

    /// Refuses these tokens' writes that a rule takes, until the next call.
    public func throttle(_ tokens: Set<String>) { space.throttledTokens = tokens }

    /// The tokens that these rows would take past their shares of a spool that is nearly full.
    public func tokensWithoutRoom(for batches: [Rows]) -> Set<String> {
        guard logs.usedBytes + batches.reduce(0, { $0 + $1.text.count }) > limits.maxBytes / 2 else {
            return []
        }
        let sizes = appending.withLock { deflater in
            batches.map { ($0.token, limits.bytesOnceMoved(of: deflater.compress($0.text.span))) }
        }
        return space.tokensWithoutRoom(forRows: Dictionary(sizes, uniquingKeysWith: +))
    }

    /// Stores rows for the upstreams that take them, unless rows with this number are there already.
    /// They are synced when it returns.
    public func appendRows(_ batches: [Rows], sequence: UInt64, rollupCursor: Cursor) throws(SpoolError) {
        try appending.withLock { deflater throws(SpoolError) in
            try SpoolError.wrap(checkpointer.saveConfigurationIfNeeded)
            guard sequence > logs.rows.tip.sequence else { return }
            let (routeRows, now) = (progress.configuration.routeRows, time.wallNanoseconds)
            let sections = batches.filter { $0.count > 0 }.map { batch in
                let consumers = routeRows(batch.bucket).map(Consumer.upstream)
                if consumers.isEmpty {
                    logger.warn("no upstream takes these rollup rows", ["bucket": batch.bucket.name])
                }
                return Section(
                    bucket: batch.bucket, token: batch.token, consumers: consumers, points: batch.count,
                    acceptedAt: now, run: deflater.compress(batch.text.span))
            }
            var record = Record(
                acceptedAt: now, sequence: sequence, rollupCursor: rollupCursor, sections: sections)
            numbering.withLock { $0.number(&record) }
            let draft = logs.rows.draft([record])
            // A segment's worth is left for moving held lines aside. But a row that is larger than all the room
            // kept for rows must pass too, or it would stop every token's rows for ever.
            let (limits, used) = (logs.limits, logs.usedBytes)
            guard
                used + draft.size <= limits.maxBytes - limits.segmentBytes || used <= limits.writableBytes
                    || logs.rows.bytes == 0
            else {
                numbering.withLock { $0.takeBack(record) }
                throw .full
            }
            do throws(FileError) { try logs.rows.append(draft) } catch { throw .file(error) }
            space.noteAppended(record, to: .rows, at: draft.start..<draft.tip.end)
        }
        watchers.wake(where: \.isUpstream)
    }

    /// Runs `work` between two records of rows.
    func pausing(_ work: () throws(SpoolError) -> Void) throws(SpoolError) {
        try appending.withLock { _ throws(SpoolError) in try work() }
    }
}
