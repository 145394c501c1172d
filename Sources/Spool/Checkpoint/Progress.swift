import WeirLineProtocol

/// All that is stored about one upstream. It is saved whole, so its counters always agree with its
/// cursors: after a crash both go back together, and what is sent again is not counted again.
public struct Progress: Equatable, Sendable {
    /// Its place in a main log.
    public struct Feed: Equatable, Sendable {
        /// Everything before this is counted or in a side log, apart from `unsettled`.
        public var cursor = Cursor()
        public var unsettled: [Unsettled] = []

        public init(cursor: Cursor = Cursor(), unsettled: [Unsettled] = []) {
            self.cursor = cursor
            self.unsettled = unsettled
        }

        /// The log is needed from here on.
        public var start: Position { unsettled.map(\.record).min() ?? cursor.position }

        /// Whether a section, given by its record and its index in the `Entry`, is still to be sent.
        public func isPending(_ bucket: Bucket, record: Position, section: Int) -> Bool {
            record >= cursor.position
                || unsettled.contains { $0.bucket == bucket && ($0.record, $0.section) <= (record, section) }
        }
    }

    /// One bucket's sections that were read but are not yet delivered: all from one up to the cursor.
    public struct Unsettled: Equatable, Sendable {
        public var bucket: Bucket
        public var record: Position
        /// The first one's index in that record's `Entry`.
        public var section: Int
        public var points: Int

        public init(bucket: Bucket, record: Position, section: Int, points: Int) {
            self.bucket = bucket
            self.record = record
            self.section = section
            self.points = points
        }
    }

    /// A side log. Its lines are older than any of its bucket's that are still in the main log.
    public struct Side: Equatable, Sendable {
        public var id: Int
        public var stream: Stream
        public var bucket: Bucket
        public var cursor = Cursor()
        /// A start cuts the log back to here, as lines beyond will be moved again.
        public var end = Cursor()

        public init(id: Int, stream: Stream, bucket: Bucket) {
            self.id = id
            self.stream = stream
            self.bucket = bucket
        }
    }

    public struct DeadLetters: Equatable, Sendable {
        public var start = Cursor()
        /// A start cuts the log back to here, as lines beyond will be refused again.
        public var end = Cursor()
        public var nextID = 1
        /// Letters after `start` that were replayed or purged, in order.
        public var removed: [ClosedRange<Int>] = []
        public var removedPoints = 0
        /// Points that went for lack of room, or were damaged.
        public var lostPoints = 0

        public var points: Int { max(end.total - start.total - removedPoints, 0) }
    }

    public var points = Feed()
    public var rows = Feed()
    public var sides: [Side] = []
    public var nextSideID = 1
    public var dead = DeadLetters()
    public var delivered = 0
    public var deadLettered = 0
    public var dropped = 0

    public var settled: Int { delivered + deadLettered + dropped }

    public subscript(stream: Stream) -> Feed {
        get { stream == .points ? points : rows }
        set { if stream == .points { points = newValue } else { rows = newValue } }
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
