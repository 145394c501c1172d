import WeirPlatform

/// Saves every consumer's progress, and then frees the segments that nobody needs.
public final class Checkpointer: Sendable {
    private struct State {
        var files: CheckpointFiles
        var nextCheckpoint: Instant
        var lastChange: Instant
        /// The last round could not free all that it might have, or left the segments being written.
        var hasMoreToFree = true
    }

    private static let interval = Duration.milliseconds(200)
    /// After this long without a change, even the segment being written is freed if it is delivered.
    private static let quietInterval = Duration.seconds(2)

    /// Wakes the thread that calls `checkpointIfDue`.
    let signal = Signal()
    /// Held across the disk work.
    private let state: Locked<State>
    private let error = Locked<FileError?>(nil)
    private let savedAlertsCursor = Locked(Cursor())
    private let logs: LogSet
    private let keys: KeyStore
    private let progress: ProgressStore
    private let space: SpaceMonitor
    private let watchers: Watchers
    private let time: any TimeSource
    private let logger: Logger

    init(
        files: CheckpointFiles, logs: LogSet, keys: KeyStore, progress: ProgressStore, space: SpaceMonitor,
        watchers: Watchers, time: any TimeSource, logger: Logger
    ) {
        state = Locked(State(files: files, nextCheckpoint: time.now + Self.interval, lastChange: time.now))
        (self.logs, self.keys, self.progress, self.space) = (logs, keys, progress, space)
        (self.watchers, self.time, self.logger) = (watchers, time, logger)
    }

    /// Why the last checkpoint failed, if it did.
    var lastError: FileError? { error.withLock { $0 } }

    /// Where the alerts would resume after a crash. Until they say, they may need the whole log.
    var alertsCursor: Cursor {
        get { savedAlertsCursor.withLock { $0 } }
        set { savedAlertsCursor.withLock { $0 = newValue } }
    }

    /// Saves a checkpoint if anything has changed, and frees what it allows. Returns how long to wait
    /// before the next call.
    @discardableResult
    public func checkpointIfDue() -> Duration {
        state.withLock { state in
            let now = time.now
            space.measureIfDue()
            let isUrgent = space.isShortOfRoom
            guard isUrgent || now >= state.nextCheckpoint else {
                return min(state.nextCheckpoint - now, Self.interval)
            }
            if progress.isDirty {
                // A checkpoint lists every waiting bucket, so with thousands of them it is saved less often.
                let buckets = progress.usage.reduce(0) { $0 + $1.entryCount }
                state.nextCheckpoint = now + min(Self.interval * (1 + buckets / 2000), .seconds(5))
                (state.lastChange, state.hasMoreToFree) = (now, true)
                guard (try? save(to: &state.files)) != nil else { return Self.interval }
            }
            if state.hasMoreToFree {
                let isThorough = isUrgent || now - state.lastChange >= Self.quietInterval
                // Spares do not count against `max_size`, so they are deleted long before it is reached.
                let isFreed = free(
                    includingLastSegments: isThorough, keepingSpares: !space.isHalfFull && !isThorough)
                state.hasMoreToFree = !(isFreed && isThorough)
            }
            if isUrgent || space.isHalfFull { watchers.wake() }
            return Self.interval
        }
    }

    /// Makes everybody's progress durable now, and frees what that allows.
    public func checkpoint() throws(FileError) {
        try state.withLock { state throws(FileError) in
            state.hasMoreToFree = true
            try save(to: &state.files)
            free(includingLastSegments: false)
        }
    }

    /// Call it before appending: no record may be written under a configuration that a crash could undo.
    func saveConfigurationIfNeeded() throws(FileError) {
        if !progress.isConfigurationDurable { try checkpoint() }
    }

    /// When room is short, new progress is saved at once.
    func noteProgress() { if space.isShortOfRoom { signal.notify() } }

    /// Changes the configuration between two checkpoints, and saves it. If the disk refuses, delivery goes
    /// on, and writes wait for a later checkpoint.
    func save(after change: () throws(SpoolError) -> Void) throws(SpoolError) {
        try state.withLock { state throws(SpoolError) in
            try change()
            state.hasMoreToFree = true
            guard (try? save(to: &state.files)) != nil else { return progress.markConfigurationUnsaved() }
            free(includingLastSegments: false)
        }
    }

    private func save(to files: inout CheckpointFiles) throws(FileError) {
        do {
            try logs.finishRecovery()
            // A checkpoint names only what is synced.
            for log in [logs.points, logs.rows] where log.syncedTip.end < log.tip.end {
                try log.confirm()
                watchers.wake()
            }
            let copied = keys.copyKeys(
                before: logs.points.tip.end, nowSeconds: StoredKey.seconds(time.wallNanoseconds))
            let checkpoint = progress.checkpoint(keys: copied.log, keysSavedBefore: copied.copiedBefore)
            try files.save(checkpoint)
            progress.markDurable(checkpoint)
            error.withLock { $0 = nil }
        } catch {
            logger.error("cannot save the spool's checkpoint", ["error": error.description])
            self.error.withLock { $0 = error }
            throw error
        }
    }

    /// Goes by the durable checkpoint alone, since that is where a restart would resume. Returns false if
    /// there is more to free later.
    @discardableResult
    private func free(includingLastSegments: Bool, keepingSpares: Bool = false) -> Bool {
        let durable = progress.durable
        defer { space.noteFreed() }
        let neededPoints = durable.oldestNeeded(in: .points)
        let keptPoints = min(neededPoints, keptForAlerts(before: neededPoints))
        do {
            for stream in Stream.allCases {
                try logs[stream].release(
                    before: stream == .points ? keptPoints : durable.oldestNeeded(in: stream),
                    includingLast: includingLastSegments,
                    keepingSpares: keepingSpares && stream == .points)
            }
            if !keepingSpares { try logs.points.spares.removeAll() }
            try logs.keys.release(before: durable.keys.lowerBound, includingLast: true)
            try logs.releaseUpstreamLogs(by: durable)
            return keptPoints == neededPoints
        } catch {
            logger.error("cannot free a delivered segment", ["error": error.description])
            return false
        }
    }

    /// Alerts may keep no more than the room that is still spare, so they never cause a write to be refused.
    private func keptForAlerts(before needed: Position) -> Position {
        guard progress.configuration.hasAlerts else { return needed }
        let wanted = logs.points.tip.neededFrom(alertsCursor, by: .alerts)
        return max(wanted, Position(needed.offset - space.spareBytes))
    }
}
