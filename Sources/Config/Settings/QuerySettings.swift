import WeirLineProtocol

/// The part of a configuration that says what rollup rows hold, and where they go.
public struct QuerySettings: Sendable {
    public let rules: [RollupRule]
    /// Whether `instance` is set, so that each replica writes rows of its own.
    public let hasReplicas: Bool
    /// The `buckets` of every token.
    public let writableBuckets: [Glob]
    /// They have addresses and credentials only if those were asked for.
    public let upstreams: [Upstream]
}

extension Upstream {
    /// How InfluxQL names a bucket of this upstream. In InfluxDB 3, a slash is part of the database's name.
    public func queryTarget(for bucket: Bucket) -> (database: String, policy: String?) {
        api == .v3 ? (bucket.name, nil) : bucket.databaseAndPolicy
    }
}
