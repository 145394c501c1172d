import WeirSpool

/// A snapshot of the rollup. Its counters start from zero with the process.
public struct RollupStatus: Equatable, Sendable {
    /// Points that are accepted and not yet in a window.
    public var backlog = 0
    /// Windows on disk, as of the last commit. One window holds all of its groups.
    public var liveWindows = 0
    /// Rows put in the spool: first rows, corrections and supplements.
    public var rows = 0
    public var supplements = 0
    /// Points that are missing from their windows because their spool records were damaged.
    public var lostPoints = 0
    /// How often the state was found unreadable, and replaced by an empty one.
    public var stateLosses = 0
    /// What counts against `rollup_memory`.
    public var memoryBytes = 0
    /// What counts against `rollup_state_size`.
    public var stateBytes = 0
    /// The error that is blocking the rollup. It is cleared when the operation succeeds.
    public var lastError: String?

    /// Where the backlog starts.
    var counted = Cursor()

    public init() {}

    /// The same, with the backlog as it is now.
    func updated(from spool: RollupHandle) -> RollupStatus {
        var status = self
        status.backlog = spool.reader(from: counted).backlog
        return status
    }
}
