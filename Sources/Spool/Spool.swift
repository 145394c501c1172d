import WeirLineProtocol
import WeirPlatform

/// The folder where accepted points wait: their logs, and one checkpoint of every consumer's progress.
///
/// This type opens the folder and connects the parts, each of which owns its state and its lock. It starts no
/// thread: `SpoolService` drives `writer` and `checkpointer` from two, and a simulation in any order.
///
/// Locks that are held across disk work are taken in this order: writer, rollup, checkpointer.
public final class Spool: Sendable {
    public let writer: SpoolWriter
    public let rollup: RollupHandle
    public let alerts: AlertsHandle
    public let checkpointer: Checkpointer
    let progress: ProgressStore
    private let logs: LogSet
    private let space: SpaceMonitor
    private let watchers = Watchers()
    private let damage: DamageReporter
    private let folder: SpoolFolder

    /// Locks the folder, and recovers what it holds. Call `configure` next.
    ///
    /// `seed` makes the ids of new lines. No two starts of any spool may have the same.
    public init(
        directory: String, limits: SpoolLimits, disk: any Disk, time: any TimeSource, logger: Logger,
        seed: UInt64 = .random(in: .min ... .max)
    ) throws(SpoolError) {
        folder = try SpoolFolder(locking: directory, on: disk)
        let recovery = try Recovery(directory: directory, limits: limits, disk: disk)
        var checkpoint = recovery.checkpoint
        let keys = try SpoolError.wrap { () throws(FileError) in
            try KeyStore(
                log: recovery.keysLog, start: checkpoint.keys.lowerBound,
                points: recovery.points.includingUnsynced, uncopiedFrom: checkpoint.keysSavedBefore,
                capacity: limits.idempotencyKeys)
        }
        let damaged = recovery.files.brokenCopies + keys.damagedRecords
        if damaged > 0 {
            logger.error("the spool's checkpoint or keys were damaged", ["count": "\(damaged)"])
        }
        if recovery.isRebuilt {
            logger.error("no checkpoint is left, so all that the logs hold will be sent again")
        }
        checkpoint.corruptRecords += damaged

        logs = LogSet(recovery, in: folder, limits: limits)
        progress = ProgressStore(checkpoint, logs: logs)
        damage = DamageReporter(logs: logs, progress: progress, folder: folder, logger: logger)
        space = SpaceMonitor(logs: logs, progress: progress, folder: folder, time: time)
        checkpointer = Checkpointer(
            files: recovery.files, logs: logs, keys: keys, progress: progress, space: space,
            watchers: watchers, time: time, logger: logger)
        var random = SeededRandom(seed: seed)
        writer = SpoolWriter(
            log: logs.points, keys: keys, progress: progress, space: space, checkpointer: checkpointer,
            watchers: watchers, folder: folder, time: time, logger: logger, seed: random.next())
        rollup = RollupHandle(
            logs: logs, progress: progress, space: space, checkpointer: checkpointer, watchers: watchers,
            damage: damage, time: time, logger: logger, seed: random.next())
        alerts = AlertsHandle(points: logs.points, checkpointer: checkpointer, watchers: watchers)

        // If the disk refuses, the last record stays unread until an append or a checkpoint succeeds.
        for log in [logs.points, logs.rows] { try? log.confirm() }
        try? logs.finishRecovery()
    }

    /// Also works for an upstream that has left the configuration but still has dead letters.
    public func upstream(_ name: String) -> UpstreamHandle {
        UpstreamHandle(
            name: name, logs: logs, store: progress, space: space, checkpointer: checkpointer,
            watchers: watchers, damage: damage)
    }

    /// Every upstream that the spool keeps anything for, configured or not.
    public var upstreamNames: [String] { progress.snapshot.upstreams.keys.sorted() }

    /// Applies a configuration, and returns the generation of its rollup rules.
    ///
    /// A new upstream starts at the end of the logs. One that is left out with points pending makes
    /// this throw and change nothing, unless it is the one to forget.
    @discardableResult
    public func configure(_ configuration: SpoolConfiguration, forgetting forgotten: String? = nil)
        throws(SpoolError) -> RuleGeneration
    {
        // The change is made between records and between checkpoints, and is saved before the next record.
        try writer.pausing { () throws(SpoolError) in
            try rollup.pausing { () throws(SpoolError) in
                try checkpointer.save { () throws(SpoolError) in
                    try progress.configure(configuration, forgetting: forgotten)
                    if let maxBytes = configuration.maxBytes { logs.resize(to: maxBytes) }
                }
            }
        }
        watchers.wake()
        return rollup.ruleGeneration
    }

    /// Discards all that is kept for an upstream, in a spool that no gateway is using. Returns how
    /// many points were pending.
    public func forget(_ name: String) throws(SpoolError) -> Int {
        let (pending, current) = (upstream(name).ledger.pending, progress.snapshot)
        let others = current.upstreams.keys.filter { $0 != name && current.isActive($0) }
        let rules = current.rules.last?.encoded ?? []
        try configure(
            SpoolConfiguration(upstreams: others.map { SpoolUpstream(name: $0) }, rules: rules),
            forgetting: name)
        if let error = checkpointer.lastError { throw .file(error) }
        return pending
    }

    public var status: SpoolStatus {
        var status = SpoolStatus()
        status.refusal = writer.refusal
        status.maxBytes = logs.limits.maxBytes
        (status.bytes, status.heldBytes) = (logs.usedBytes, logs.sideBytes)
        status.deadLetterBytes = logs.deadLetterBytes
        status.diskFreeBytes = space.diskFreeBytes
        status.corruptRecords = progress.corruptRecords
        status.diskError = (writer.lastError ?? checkpointer.lastError)?.description
        status.isFolderDeleted = folder.deletionError != nil
        status.senders = writer.senderCounts
        status.syncTimes = writer.syncTimes
        status.refusedTokens = space.refusedTokens
        let isFull = status.refusal == .spoolFull || status.refusal == .diskLow
        status.secondsUntilFull = isFull ? 0 : space.secondsUntilFull
        return status
    }
}
