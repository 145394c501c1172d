import WeirLineProtocol

/// An `[[upstream]]`: a database, a folder or another weir to deliver to.
public struct Upstream: Equatable, Sendable {
    public enum API: String, CaseIterable, Sendable { case v1, v2, v3, file, weir }
    public enum Stream: String, CaseIterable, Sendable { case raw, rollups }
    public enum Compression: String, CaseIterable, Sendable { case gzip, none }

    public enum WhenFull: String, CaseIterable, Sendable {
        case reject
        case dropOldest = "drop_oldest"
    }

    /// The upstream's backlog is stored under this name, which is safe to use as a file name.
    public var name: String
    /// Without a trailing slash or credentials. For `.file`, a folder's path.
    public var url: String
    public var api: API
    public var token: Secret?
    public var org: String?
    public var username: String?
    public var password: Secret?
    public var caFile: String?
    /// The buckets that it takes, by the names that clients use.
    public var buckets: [Glob]
    public var bucketMap: [Bucket: Bucket]
    public var send: Set<Stream>
    public var createBuckets: Bool
    public var retention = Retention()
    public var compression: Compression
    public var batchPoints: Int
    public var flushInterval: Duration
    /// Measured before compression.
    public var batchBytes: Int
    public var timeout: Duration
    public var maxBackoff: Duration
    public var whenFull: WhenFull
    /// Nil sends as fast as the upstream answers.
    public var maxPointsPerSecond: Int?

    public init(
        name: String,
        url: String,
        api: API,
        token: Secret? = nil,
        org: String? = nil,
        username: String? = nil,
        password: Secret? = nil,
        caFile: String? = nil,
        buckets: [Glob] = ["*"],
        bucketMap: [Bucket: Bucket] = [:],
        send: Set<Stream> = [.raw, .rollups],
        createBuckets: Bool = false,
        compression: Compression = .gzip,
        batchPoints: Int = 5000,
        flushInterval: Duration = .milliseconds(200),
        batchBytes: Int = 8 << 20,
        timeout: Duration = .seconds(30),
        maxBackoff: Duration = .seconds(30),
        whenFull: WhenFull = .reject
    ) {
        self.name = name
        self.url = url
        self.api = api
        self.token = token
        self.org = org
        self.username = username
        self.password = password
        self.caFile = caFile
        self.buckets = buckets
        self.bucketMap = bucketMap
        self.send = send
        self.createBuckets = createBuckets
        self.compression = compression
        self.batchPoints = batchPoints
        self.flushInterval = flushInterval
        self.batchBytes = batchBytes
        self.timeout = timeout
        self.maxBackoff = maxBackoff
        self.whenFull = whenFull
    }
}
