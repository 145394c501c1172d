/// The `[spool]` table.
public struct SpoolSettings: Equatable, Sendable {
    public var directory: String
    public var maxSize: Int
    public var minFree: Int
    public var deadLetterSize: Int
    public var rollupMemory: Int
    public var rollupStateSize: Int

    public init(
        directory: String = "weir-data",
        maxSize: Int = 10 << 30,
        minFree: Int = 256 << 20,
        deadLetterSize: Int = 1 << 30,
        rollupMemory: Int = 256 << 20,
        rollupStateSize: Int = 2 << 30
    ) {
        self.directory = directory
        self.maxSize = maxSize
        self.minFree = minFree
        self.deadLetterSize = deadLetterSize
        self.rollupMemory = rollupMemory
        self.rollupStateSize = rollupStateSize
    }
}
