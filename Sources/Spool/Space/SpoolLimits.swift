import WeirCompression

public struct SpoolLimits: Equatable, Sendable {
    /// A token that has this many buckets waiting at one upstream can write to no further ones.
    public static let maxWaitingBuckets = 20_000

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
    /// Above this, only tokens that hold less than an equal share may write.
    var unsharedBytes: Int { writableBytes / 10 * 9 }
    /// Above this, the tokens that hold most of the held buckets' lines can add no more.
    var heldBytes: Int { maxBytes / 2 }
    public var segmentBytes: Int { min(maxBytes / 32, 16 << 20) }
    /// What a side log is charged for its folder and its file's last block. A small spool charges less, so that
    /// one token's waiting buckets never take over a sixteenth of it in this way.
    public var sideLogOverheadBytes: Int { min(maxBytes / 16 / Self.maxWaitingBuckets, 8192) }

    /// The most that a new section can come to take, which is in a side log of its own.
    func bytesOnceMoved(of run: DeflateRun) -> Int {
        run.bytes.count + Record.minOverheadBytes + FileHeader.size + sideLogOverheadBytes
    }

    func tuning(of log: LogName) -> Log.Tuning {
        switch log {
        case .main(.points):
            Log.Tuning(
                segmentBytes: segmentBytes, cacheBytes: 12 << 20, keepsFileOpen: true, preallocates: true)
        case .main(.rows): Log.Tuning(segmentBytes: segmentBytes, keepsFileOpen: true)
        case .side: Log.Tuning(segmentBytes: segmentBytes)
        case .dead: Log.Tuning(segmentBytes: min(deadLetterBytes / 256, 4 << 20))
        case .keys: Log.Tuning(segmentBytes: 4 << 20)
        }
    }
}
