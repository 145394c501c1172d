import WeirLineProtocol

/// A `[[token]]`: who may write what, and how fast. A limit that is nil does not apply.
public struct Token: Equatable, Sendable {
    /// The only thing about a token that logs and metrics show.
    public var name: String
    public var secrets: [Secret]
    /// SHA-256 digests of further secrets, 32 bytes each.
    public var secretDigests: [[UInt8]]
    /// Takes requests with no secret or an unknown one.
    public var isAnonymous: Bool
    public var buckets: [Glob]
    /// For a request that names no bucket.
    public var defaultBucket: Bucket?
    /// The attributes of an OpenTelemetry resource that become tags.
    public var resourceTags: [Glob] = [
        "service.name", "service.namespace", "service.instance.id", "service.version",
        "deployment.environment*", "host.name", "container.name", "cloud.region", "k8s.*.name",
    ]
    public var measurements: [Glob]
    /// Measured after decompression.
    public var maxBody: Int?
    public var pointsPerSecond: Double?
    /// Set whenever `pointsPerSecond` is: ten seconds' worth unless given.
    public var burstPoints: Double?
    /// Measured after decompression.
    public var bytesPerSecond: Int?
    public var clientPointsPerSecond: Double?
    public var maxSeries: Int?
    public var maxAge: Duration?
    public var maxFuture: Duration?
    /// Set on every point. Keys and values are not escaped.
    public var tags: [String: String]
    /// From a tag's key to the header that gives its value.
    public var headerTags: [String: String]
    /// The name of the upstream that gets the token's queries and management calls.
    public var passThrough: String?
    /// From a tag's key to a path in the client's GeoIP record.
    public var geoTags: [String: String] = [:]
    /// Refuses a write whose body is not sealed.
    public var isSealed = false
    public var clientPolicy: ClientPolicy?

    public init(
        name: String,
        secrets: [Secret] = [],
        secretDigests: [[UInt8]] = [],
        isAnonymous: Bool = false,
        buckets: [Glob],
        measurements: [Glob] = ["*"],
        maxBody: Int? = nil,
        pointsPerSecond: Double? = nil,
        burstPoints: Double? = nil,
        bytesPerSecond: Int? = nil,
        clientPointsPerSecond: Double? = nil,
        maxSeries: Int? = nil,
        maxAge: Duration? = nil,
        maxFuture: Duration? = nil,
        tags: [String: String] = [:],
        headerTags: [String: String] = [:]
    ) {
        self.name = name
        self.secrets = secrets
        self.secretDigests = secretDigests
        self.isAnonymous = isAnonymous
        self.buckets = buckets
        self.measurements = measurements
        self.maxBody = maxBody
        self.pointsPerSecond = pointsPerSecond
        self.burstPoints = burstPoints ?? pointsPerSecond.map { $0 * 10 }
        self.bytesPerSecond = bytesPerSecond
        self.clientPointsPerSecond = clientPointsPerSecond
        self.maxSeries = maxSeries
        self.maxAge = maxAge
        self.maxFuture = maxFuture
        self.tags = tags
        self.headerTags = headerTags
    }

    /// The keys of `header_tags` and `geo_tags`, whose values differ between requests.
    public var requestTagKeys: [String] {
        Set(headerTags.keys).union(geoTags.keys).subtracting(tags.keys).sorted()
    }

    /// The keys of all the tags that the token sets. A client cannot set these.
    public var ownTagKeys: [String] { requestTagKeys + tags.keys }

    /// Permission for a database covers its policy `autogen`, which many clients name by default.
    public func mayWrite(to bucket: Bucket) -> Bool {
        buckets.anyMatches(bucket.name)
            || bucket.databaseIfAutogen.map { buckets.anyMatches($0.name) } == true
    }
}
