import WeirConfig

/// What the rollup may use. A small limit slows the work but never stops it.
public struct RollupLimits: Sendable {
    /// `rollup_memory`. When the memtables reach it, the largest is flushed.
    public var memoryBytes: Int
    /// `rollup_state_size`. Above it, the largest token's earliest windows are forgotten.
    public var stateBytes: Int
    /// The longest that points stay uncommitted, and so in the spool.
    public var commitInterval = Duration.seconds(10)
    /// A window's rows are stored in chunks of one to two times this.
    public var chunkBytes = 32 << 10
    /// Once a field of a series has this many new samples, they move to a block, which may grow to four times this.
    public var blockSamples = 128
    /// The most rows, as text, in one append to the spool, unless a single row is larger.
    public var rowBatchBytes = 512 << 10
    /// With this much in rows that the spool has not taken, all other work waits.
    public var waitingRowBytes = 32 << 20
    /// The most rows, as text, that wait for their tokens' shares of the spool. Further rows push the oldest in.
    public var deferredRowBytes: Int
    /// The most forgotten ranges for one destination. Beyond it, the closest ranges are merged.
    public var forgottenRanges = 65_536
    /// The most stored bytes for all forgotten ranges together.
    public var forgottenBytes: Int
    /// About how much of the log, or of the state, one step goes through.
    public var stepBytes = 1 << 20
    /// A token that causes this much work between two flushes of the main lane gets a lane of its own.
    public var sideLaneBytes = 8 << 20

    /// How long a lane works before the next has its turn.
    static var stepsPerTurn: Int { 16 }
    /// The most for one memtable, whose offsets are 32 bits wide.
    var memtableBytes: Int { min(memoryBytes, 3 << 30) }
    /// About how much of a window one pass goes through.
    var passBytes: Int { max(stepBytes, 1) * 4 }
    /// The most for the journal of small changes, on disk and again in memory.
    var journalBytes: Int { min(memoryBytes / 16, stateBytes / 16, 64 << 20) }
    /// How far the state may exceed its limit until a merge is over.
    var stateSlackBytes: Int { max(stateBytes / 4, passBytes) }

    public init(memoryBytes: Int = 256 << 20, stateBytes: Int = 2 << 30) {
        self.memoryBytes = memoryBytes
        self.stateBytes = stateBytes
        deferredRowBytes = max(stateBytes, 64 << 20)
        forgottenBytes = min(max(stateBytes / 4, 1 << 20), 64 << 20)
    }

    public init(_ settings: SpoolSettings) {
        self.init(memoryBytes: settings.rollupMemory, stateBytes: settings.rollupStateSize)
    }
}
