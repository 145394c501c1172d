import WeirLineProtocol

/// Where lines go. It is fixed when they are accepted.
public struct Route: Hashable, Sendable {
    public var bucket: Bucket
    /// The name of the token whose share of the spool they use.
    public var token: String
    /// Those that get the lines raw. None, for lines that are only rolled up.
    public var upstreams: [String]
    public var rules: RuleGeneration
    /// Whether alerts read the lines.
    public var isWatched: Bool

    public init(
        bucket: Bucket, token: String, upstreams: [String], rules: RuleGeneration, isWatched: Bool = false
    ) {
        self.token = token
        self.bucket = bucket
        self.upstreams = upstreams
        self.rules = rules
        self.isWatched = isWatched
    }
}

/// One request. It goes into one record, so it is stored whole or not at all.
public struct Submission: Sendable {
    public var parts: [PendingSection]
    public var key: IdempotencyKey?
    /// For an edge's write: the lines that the hub had not had when it began to read them.
    public var receipts: [Receipt] = []
    /// More than one where short requests were joined.
    public var requests = 1

    public init(parts: [Lines], key: IdempotencyKey? = nil) {
        self.init(sections: parts.map { PendingSection($0) }, key: key)
    }

    public init(sections: [PendingSection], key: IdempotencyKey? = nil) {
        parts = sections
        self.key = key
    }

    var textBytes: Int { parts.reduce(0) { $0 + $1.textBytes } }
}

/// Finished rollup rows for one bucket.
public struct Rows: Sendable {
    public var bucket: Bucket
    /// The token whose share of the spool and of delivery they use.
    public var token: String
    public var text: [UInt8]
    public var count: Int

    public init(bucket: Bucket, token: String = "", text: [UInt8], count: Int) {
        self.token = token
        self.bucket = bucket
        self.text = text
        self.count = count
    }
}

public enum WriteOutcome: Equatable, Sendable {
    /// It is on disk.
    case stored
    /// The same request is on disk already, and was answered with `status`.
    case repeated(status: Int)
    /// Its key came earlier with another bucket or body.
    case keyConflict
    /// Another request has brought lines of the same sender in the meantime, so this one must be read again.
    case overtaken
    case refused(SpoolRefusal)
}

/// Why the spool did not take a write.
public enum SpoolRefusal: String, CaseIterable, Sendable {
    case spoolFull = "spool_full"
    case diskLow = "disk_low"
    case diskFailing = "disk_failing"
    case bucketHeld = "bucket_held"
    case overShare = "spool_share"
    case tooManyBuckets = "too_many_buckets"
    case rollupBehind = "rollup_behind"
    case tooLarge = "too_large"
    case unroutable
    case stopping

    /// For clients. It avoids the phrases that make some of them drop a batch.
    public var message: String {
        switch self {
        case .spoolFull: "the spool is full"
        case .diskLow: "the spool's disk has less room than min_free"
        case .diskFailing: "the spool's disk is failing"
        case .bucketHeld: "an upstream is not taking this bucket, and there is no more room to hold it"
        case .overShare: "the spool is nearly full, and this token holds more than its share of max_size"
        case .tooManyBuckets:
            "this token already has \(SpoolLimits.maxWaitingBuckets) buckets waiting for an upstream, which is the limit"
        case .rollupBehind: "this token is writing faster than its points can be rolled up"
        case .tooLarge: "the request is larger than the spool's max_size allows"
        case .unroutable: "the upstreams of this bucket have just been removed"
        case .stopping: "weir is stopping"
        }
    }
}
