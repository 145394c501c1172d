import WeirConfig

/// What the rollup may use. A small limit slows the work but never stops it.
public struct RollupLimits: Sendable {
    /// `rollup_memory`. When the memtable reaches it, the memtable is flushed.
    public var memoryBytes: Int
    /// `rollup_state_size`. Above it, the earliest windows are forgotten.
    public var stateBytes: Int
    /// The longest that points stay uncommitted, and so in the spool.
    public var commitInterval = Duration.seconds(10)
    /// A window's rows are stored in chunks of one to two times this.
    public var chunkBytes = 32 << 10
    /// The most rows, as text, in one append to the spool, unless a single row is larger.
    public var rowBatchBytes = 512 << 10
    /// With this much in rows that the spool has not taken, all other work waits.
    public var waitingRowBytes = 32 << 20
    /// The most forgotten ranges for one destination. Beyond it, the two closest ranges are merged.
    public var forgottenRanges = 65_536
    /// The most stored bytes for all forgotten ranges together.
    public var forgottenBytes = 64 << 20
    /// About how much of the log, or of the state, one step goes through.
    public var stepBytes = 1 << 20

    public init(memoryBytes: Int = 256 << 20, stateBytes: Int = 2 << 30) {
        self.memoryBytes = memoryBytes
        self.stateBytes = stateBytes
    }

    public init(_ settings: SpoolSettings) {
        self.init(memoryBytes: settings.rollupMemory, stateBytes: settings.rollupStateSize)
    }
}
