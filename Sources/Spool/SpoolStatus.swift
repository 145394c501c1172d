import WeirPlatform

public struct SpoolStatus: Equatable, Sendable {
    /// What counts against `max_size`.
    public var bytes = 0
    public var maxBytes = 0
    /// The part of `bytes` that is in side logs.
    public var heldBytes = 0
    public var deadLetterBytes = 0
    public var diskFreeBytes = 0
    /// Nil unless the backlog is growing.
    public var secondsUntilFull: Double?
    public var corruptRecords = 0
    /// Why no token can write.
    public var refusal: SpoolRefusal?
    /// Tokens that have used up their share of something, while others can still write.
    public var refusedTokens: [String: SpoolRefusal] = [:]
    /// The disk's last error, until it next succeeds.
    public var diskError: String?
    /// Nothing that is written now would be there after a restart.
    public var isFolderDeleted = false
    /// How many of its edges' senders a hub remembers, for each token that has any.
    public var senders: [String: Int] = [:]
    public var syncTimes = LatencyHistogram()

    public init() {}
}
