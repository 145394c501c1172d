import WeirCompression
import WeirLineProtocol
import WeirPlatform

/// The folder where accepted points wait: their logs, and one checkpoint of every reader's progress.
///
/// It starts no thread. `SpoolService` calls `commitWaiting()` and `keepHouse()` from two; a
/// simulation calls them in any order it likes.
public final class Spool: Sendable {
    public struct Limits: Equatable, Sendable {
        public var maxBytes: Int
        public var minFreeBytes: Int
        public var deadLetterBytes: Int
        public var idempotencyKeys: Int

        public init(
            maxBytes: Int = 10 << 30, minFreeBytes: Int = 256 << 20, deadLetterBytes: Int = 1 << 30,
            idempotencyKeys: Int = 1_000_000
        ) {
            self.maxBytes = maxBytes
            self.minFreeBytes = minFreeBytes
            self.deadLetterBytes = deadLetterBytes
            self.idempotencyKeys = idempotencyKeys
        }

        /// Writes stop here, and the rest is for rollup rows.
        var writableBytes: Int { maxBytes / 10 * 9 }
        public var segmentBytes: Int { min(maxBytes / 32, 16 << 20) }

        func tuning(of log: LogName) -> Log.Tuning {
            switch log {
            case .main(.points):
                Log.Tuning(
                    segmentBytes: segmentBytes, cacheBytes: 6 << 20, keepsFileOpen: true, laysRunway: true)
            case .main(.rows): Log.Tuning(segmentBytes: segmentBytes, keepsFileOpen: true)
            case .side: Log.Tuning(segmentBytes: segmentBytes)
            case .dead: Log.Tuning(segmentBytes: min(deadLetterBytes / 64, 4 << 20))
            case .keys: Log.Tuning(segmentBytes: 4 << 20)
            }
        }
    }

    /// Whoever holds this may take a log's lock, but never the other way round.
    struct State {
        /// As it would be saved now, but for the tips, which the logs know.
        var checkpoint: Checkpoint
        var durable: Checkpoint
        /// Nothing is appended for a configuration until a checkpoint knows of it.
        var isConfigurationDurable = false
        var upstreams: [SpoolUpstream] = []
        /// Side logs and dead letters.
        var upstreamLogs: [LogName: Log]
        var sideBytes = 0
        var watchers: [Consumer: @Sendable () -> Void] = [:]

        var freeBytes = Int.max
        /// The size of the write that last found no room, until one finds some.
        var wantedBytes = 0
        /// Since when room has been on its way.
        var shortOfRoomSince: Instant?
        var writeError: FileError?
        var checkpointError: FileError?
        var syncTimes = LatencyHistogram()
        var growth = GrowthEstimate()
    }

    public let limits: Limits
    let directory: String
    let disk: any Disk
    let time: any TimeSource
    let logger: Logger
    let points: Log
    let rows: Log
    let keysLog: Log
    let keys: KeyStore
    let state: Locked<State>
    let queue = Locked(WriteQueue())
    // Each of these is held across its disk work, in this order where several are.
    let writer = Locked(Deflater())
    let rowsWriter = Locked(Deflater())
    let housekeeper: Locked<Housekeeper>
    let writerSignal = Signal()
    let housekeeperSignal = Signal()
    private let unfinishedRecovery: Locked<Recovery?>
    private let lockFile: any File

    /// Takes the folder, and recovers what it holds. Call `configure` next.
    public init(
        directory: String, limits: Limits, disk: any Disk, time: any TimeSource, logger: Logger
    ) throws(SpoolError) {
        (self.directory, self.limits, self.disk, self.time, self.logger) = (
            directory, limits, disk, time, logger
        )
        lockFile = try Self.lock(directory, on: disk)
        let recovery = try Recovery(directory: directory, limits: limits, disk: disk)
        var checkpoint = recovery.checkpoint
        (points, rows, keysLog) = (recovery.points, recovery.rows, recovery.keysLog)
        do {
            keys = try KeyStore(
                log: keysLog, start: checkpoint.keys.lowerBound, points: points.includingUnsynced,
                uncopiedFrom: checkpoint.keysSavedBefore, capacity: limits.idempotencyKeys)
        } catch { throw .file(error) }
        unfinishedRecovery = Locked(recovery)

        let damaged = recovery.files.brokenCopies + keys.damagedRecords
        if damaged > 0 {
            logger.error("the spool's checkpoint or keys were damaged", ["count": "\(damaged)"])
        }
        if recovery.isRebuilt {
            logger.error("no checkpoint is left, so all that the logs hold will be sent again")
        }
        checkpoint.corruptRecords += damaged
        state = Locked(
            State(checkpoint: checkpoint, durable: checkpoint, upstreamLogs: recovery.upstreamLogs))
        housekeeper = Locked(Housekeeper(files: recovery.files, now: time.now))
        state.withLock(measureSideLogs)
        measureDisk()
        // If the disk refuses, the last record stays unseen until an append or a checkpoint succeeds.
        for log in [points, rows] { try? log.confirm() }
        try? finishRecovery()
    }

    /// Clears away what a crash left behind. A failing disk may put that off, and then no checkpoint is
    /// saved and no side log or dead letter is written until it is done.
    func finishRecovery() throws(FileError) {
        try unfinishedRecovery.withLock { recovery throws(FileError) in
            try recovery?.discardWhatTheCheckpointDoesNotName()
            recovery = nil
        }
    }

    private static func lock(_ directory: String, on disk: any Disk) throws(SpoolError) -> any File {
        do throws(FileError) {
            // The folder's own name needs no sync if it is not new, and a failing disk must not stop a start.
            if try disk.list(directory).isEmpty { try disk.makeFolder(directory) }
            let file = try disk.open("\(directory)/lock", .write)
            if try file.lock() { return file }
        } catch { throw .file(error) }
        throw .inUse(directory: directory)
    }

    func log(of stream: Stream) -> Log { stream == .points ? points : rows }

    func log(named name: LogName) -> Log {
        switch name {
        case .main(let stream): return log(of: stream)
        case .keys: return keysLog
        case .side(let upstream, _, _), .dead(let upstream):
            return state.withLock { state in
                if let log = state.upstreamLogs[name] { return log }
                let tip = Tip(totals: [.upstream(upstream): 0])
                let log = Log(
                    folder: "\(directory)/\(name.folder)", disk: disk, tuning: limits.tuning(of: name),
                    tip: tip,
                    synced: tip)
                state.upstreamLogs[name] = log
                return log
            }
        }
    }

    public func reader(of name: LogName, for consumer: Consumer, from cursor: Cursor) -> LogReader {
        let log = log(named: name)
        // The rollup keeps its cursor elsewhere, so it can outlive the logs that it pointed into.
        let start = consumer == .rollup && cursor.position > log.tip.end ? rollupCursor : cursor
        return LogReader(log, for: consumer, from: start) { self.setAside($0, of: name) }
    }

    /// Has `wake` called, on any thread, when `consumer` has more to read or should make room.
    public func watch(for consumer: Consumer, wake: (@Sendable () -> Void)?) {
        state.withLock { $0.watchers[consumer] = wake }
    }

    func wakeWatchers(where isConcerned: (Consumer) -> Bool = { _ in true }) {
        // Copied, since the dictionary is changed in place.
        for (consumer, wake) in state.withLock({ Array($0.watchers) }) where isConcerned(consumer) { wake() }
    }
}
