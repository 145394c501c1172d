import WeirLineProtocol

/// What the spool needs to know of an upstream.
public struct SpoolUpstream: Sendable {
    public var name: String
    public var dropsOldest: Bool
    /// A hub has no use for a resent body, and would count it again.
    public var isHub: Bool

    public init(name: String, dropsOldest: Bool = false, isHub: Bool = false) {
        self.name = name
        self.dropsOldest = dropsOldest
        self.isHub = isHub
    }
}

/// The settings that a reload can change.
public struct SpoolConfiguration: Sendable {
    public var upstreams: [SpoolUpstream]
    /// The rollup rules, which the spool stores without reading them.
    public var rules: [UInt8]
    /// How many tokens share the spool.
    public var tokenCount: Int
    /// Nil keeps the present `max_size`.
    public var maxBytes: Int?
    /// The upstreams that get a bucket's rollup rows.
    public var routeRows: @Sendable (Bucket) -> [String]
    public var hasAlerts = false

    /// Without `routeRows`, every upstream gets all rows.
    public init(
        upstreams: [SpoolUpstream], rules: [UInt8], tokenCount: Int = 1, maxBytes: Int? = nil,
        routeRows: (@Sendable (Bucket) -> [String])? = nil
    ) {
        self.upstreams = upstreams
        self.rules = rules
        self.tokenCount = max(tokenCount, 1)
        self.maxBytes = maxBytes
        self.routeRows = routeRows ?? { _ in upstreams.map(\.name) }
    }
}
