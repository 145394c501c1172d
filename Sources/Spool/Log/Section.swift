import WeirCompression
import WeirLineProtocol
import WeirPlatform

/// Numbers the sets of rollup rules that have been in force. Later sets have higher numbers.
public struct RuleGeneration: Hashable, Comparable, Sendable {
    public let number: Int

    public init(number: Int) { self.number = number }

    /// For lines that no rule may take.
    public static let unruled = RuleGeneration(number: 0)

    public static func < (left: RuleGeneration, right: RuleGeneration) -> Bool { left.number < right.number }
}

/// Finished lines for one bucket and the same consumers, compressed together.
public struct Section: Sendable {
    /// As the client named it.
    public var bucket: Bucket
    public var consumers: [Consumer] = []
    public var rules = RuleGeneration.unruled
    public var points: Int
    public var hasUnsigned = false
    /// In Unix nanoseconds.
    public var acceptedAt: Int64
    public var run: DeflateRun
    /// Kept for a short while after the write, to spare the rollup from inflating it.
    var recentText: [UInt8]?

    public func text() throws(MalformedBytes) -> [UInt8] {
        if let recentText { return recentText }
        return try run.text()
    }
}

extension Section {
    public init(bucket: Bucket, points: Int, acceptedAt: Int64, run: DeflateRun) {
        self.init(bucket: bucket, consumers: [], points: points, acceptedAt: acceptedAt, run: run)
    }
}
