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

/// Who wrote some lines, and to which bucket.
public struct Source: Hashable, Comparable, Sendable {
    /// As the client named it.
    public var bucket: Bucket
    /// The token's name. It is empty for lines that format 1 stored.
    public var token: String

    public init(bucket: Bucket, token: String) {
        self.bucket = bucket
        self.token = token
    }

    public static func < (left: Source, right: Source) -> Bool {
        (left.bucket, left.token) < (right.bucket, right.token)
    }
}

/// Finished lines from one token, for one bucket and the same consumers, compressed together.
public struct Section: Sendable {
    /// As the client named it.
    public var bucket: Bucket
    public var token: String
    public var consumers: [Consumer] = []
    public var rules = RuleGeneration.unruled
    public var points: Int
    public var hasUnsigned = false
    /// In Unix nanoseconds.
    public var acceptedAt: Int64
    public var run: DeflateRun
    /// The others follow it by number. Nil in a dead letter, and for lines that no upstream gets.
    public internal(set) var firstLine: LineID?
    /// Kept for a short while after the write, to spare the rollup and the alerts from inflating it.
    var recentText: [UInt8]?

    public var source: Source { Source(bucket: bucket, token: token) }

    public func text() throws(MalformedBytes) -> [UInt8] {
        if let recentText { return recentText }
        return try run.text()
    }
}

extension Section {
    public init(source: Source, points: Int, acceptedAt: Int64, run: DeflateRun) {
        self.init(
            bucket: source.bucket, token: source.token, consumers: [], points: points, acceptedAt: acceptedAt,
            run: run)
    }
}
