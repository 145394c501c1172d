import WeirPlatform
import WeirSpool

/// A reader of the points log, with a memtable and flush cycles of its own.
///
/// The main lane takes every token's points, except those of the tokens that cause much work. Each of those
/// has a side lane, so that its backlog and its flushes delay nobody else.
final class Lane {
    /// Nil for the main lane.
    let token: String?
    var reader: PointsReader
    var memtable: Memtable
    var schedule: FlushSchedule
    var cycle: FlushCycle?
    /// Its next cycle must start at once, and write every changed row.
    var mustWriteEverything = false
    /// Its next cycle must start at once, because other lanes need the memory.
    var mustFreeMemory = false
    /// The rules that must be put in force before it can read on.
    var awaitedRules: (generation: RuleGeneration, plans: RulePlans)?
    /// Since when it has not reached the end of the log.
    var behindSince: Instant?
    /// As of the last commit: when one of its tokens' rows is next due, or a window is to be forgotten.
    var storedDeadline: Int64?

    init(token: String?, from progress: LaneProgress, spool: RollupHandle, limits: RollupLimits, seed: UInt64)
    {
        self.token = token
        reader = PointsReader(spool, from: progress)
        memtable = Memtable(seed: seed)
        schedule = FlushSchedule(commitInterval: limits.commitInterval)
    }

    /// The earliest wall time at which a row may be due, or a window may expire.
    var nextDeadline: Int64? { [memtable.earliestDueTime, storedDeadline].compactMap { $0 }.min() }

    /// Everything that it has read is in the stored windows.
    var isIdle: Bool { cycle == nil && memtable.isEmpty && !reader.isReplaying }
}
