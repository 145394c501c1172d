import WeirLineProtocol

/// All that is stored about one upstream. It is saved whole, so its counters always agree with its
/// cursors: after a crash both go back together, and what is sent again is not counted again.
public struct Progress: Equatable, Sendable {
    /// The upstream's place in a main log.
    public struct Feed: Equatable, Sendable {
        /// Everything before this is counted or in a side log, apart from `unsettled`.
        public var cursor = Cursor()
        public var unsettled: [Unsettled] = []

        public init(cursor: Cursor = Cursor(), unsettled: [Unsettled] = []) {
            self.cursor = cursor
            self.unsettled = unsettled
        }

        /// The record that holds the oldest unsettled section.
        var oldestUnsettled: Position? { unsettled.lazy.map(\.first.record).min() }
    }

    /// What one token has pending for one bucket: every such section from `first` up to the feed's cursor.
    public struct Unsettled: Equatable, Sendable {
        public var source: Source
        public var first: SectionPosition
        public var points: Int
        /// What those sections take on disk.
        public var bytes: Int
        /// When the oldest was accepted, in Unix nanoseconds. Format 1 does not store it.
        public var acceptedAt: Int64?

        public init(source: Source, first: SectionPosition, points: Int, bytes: Int, acceptedAt: Int64?) {
            self.source = source
            self.first = first
            self.points = points
            self.bytes = bytes
            self.acceptedAt = acceptedAt
        }
    }

    /// A side log. Its lines are older than any of its bucket's that are still in the main log.
    public struct Side: Equatable, Sendable {
        public var id: Int
        public var stream: Stream
        public var bucket: Bucket
        public var cursor = Cursor()
        /// Startup truncates the log here, because lines beyond it will be moved again.
        public var end = Cursor()
        /// How much of it each token wrote, as compressed text. Format 1 does not say.
        public var bytesByToken: [String: Int] = [:]
        /// The upstream is not taking this bucket. Otherwise the lines were moved only to free a main log.
        public var isHeld = true

        public init(id: Int, stream: Stream, bucket: Bucket) {
            self.id = id
            self.stream = stream
            self.bucket = bucket
        }

        public var bytes: Int { end.position - cursor.position }

        /// What format 1 stored belongs to the token with the empty name.
        public func holdsLines(of token: String) -> Bool {
            bytesByToken.isEmpty ? token.isEmpty : bytesByToken[token] != nil
        }
    }

    /// One log of dead letters. Each token has its own, so that one's letters never evict another's.
    public struct DeadLetterLog: Equatable, Sendable {
        public var id: Int
        public var token: String
        /// Nil for the log that a token's further buckets share.
        public var bucket: Bucket?
        public var start = Cursor()
        /// Startup truncates the log here, because lines beyond it will be rejected again.
        public var end = Cursor()
        /// The numbers of letters after `start` that were replayed or purged, in order.
        public var removed: [ClosedRange<Int>] = []
        public var removedPoints = 0

        public init(id: Int, token: String, bucket: Bucket?) {
            self.id = id
            self.token = token
            self.bucket = bucket
        }

        public var points: Int { max(end.total - start.total - removedPoints, 0) }
        public var bytes: Int { end.position - start.position }
    }

    public struct DeadLetters: Equatable, Sendable {
        public var logs: [DeadLetterLog] = []
        public var nextNumber = 1
        /// Points in letters that were evicted or damaged.
        public var lostPoints = 0

        public var points: Int { logs.reduce(0) { $0 + $1.points } }
    }

    public var points = Feed()
    public var rows = Feed()
    public var sides: [Side] = []
    /// For the next side log or dead-letter log.
    public var nextLogID = 1
    public var dead = DeadLetters()
    public var delivered = 0
    public var deadLettered = 0
    public var dropped = 0
    public var isPaused = false
    /// Buckets that the upstream has lately taken from each token. They stay open to a token that may add
    /// no more held or waiting buckets.
    public var provenBuckets: [String: Set<Bucket>] = [:]

    public var settled: Int { delivered + deadLettered + dropped }

    public subscript(stream: Stream) -> Feed {
        get { stream == .points ? points : rows }
        set { if stream == .points { points = newValue } else { rows = newValue } }
    }

    /// The upstream's own logs, and the part of each that is needed.
    func logs(of upstream: String) -> [(name: LogName, start: Cursor, end: Cursor)] {
        sides.map { (.side(upstream: upstream, $0.stream, id: $0.id), $0.cursor, $0.end) }
            + dead.logs.map { (.dead(upstream: upstream, id: $0.id), $0.start, $0.end) }
    }
}

/// An upstream's points. Every term is on disk, so none but `pending` ever falls, even in a crash.
public struct Ledger: Equatable, Sendable {
    public var enqueued = 0
    public var delivered = 0
    public var deadLettered = 0
    public var dropped = 0

    public init(enqueued: Int = 0, delivered: Int = 0, deadLettered: Int = 0, dropped: Int = 0) {
        self.enqueued = enqueued
        self.delivered = delivered
        self.deadLettered = deadLettered
        self.dropped = dropped
    }

    init(of upstream: String, _ progress: Progress, tips: [Tip]) {
        let logged = tips.reduce(0) { $0 + $1.cursor(of: .upstream(upstream)).total }
        self.init(
            enqueued: max(logged, progress.settled), delivered: progress.delivered,
            deadLettered: progress.deadLettered, dropped: progress.dropped)
    }

    public var pending: Int { enqueued - delivered - deadLettered - dropped }
}
