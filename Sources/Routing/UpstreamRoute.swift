import WeirConfig
import WeirLineProtocol

/// Which buckets one upstream takes, and under what names: its `buckets`, `send` and `bucket_map`.
public struct UpstreamRoute: Equatable, Sendable {
    public let name: String
    private let buckets: [Glob]
    private let streams: Set<Upstream.Stream>
    private let bucketMap: [Bucket: Bucket]
    private let hasRetentionPolicies: Bool

    public init(_ upstream: Upstream) {
        name = upstream.name
        buckets = upstream.buckets
        streams = upstream.send
        bucketMap = upstream.bucketMap
        hasRetentionPolicies = upstream.api == .v1 || upstream.api == .weir
    }

    /// Whether the upstream takes a bucket's raw points, or its rollup rows. `bucket` is the client's name.
    public func takes(_ stream: Upstream.Stream, of bucket: Bucket) -> Bool {
        streams.contains(stream) && buckets.anyMatches(bucket.name)
    }

    /// The upstream's own name for a bucket.
    public func mapped(_ bucket: Bucket) -> Bucket {
        guard let database = bucket.databaseIfExplicitAutogen else { return bucketMap[bucket] ?? bucket }
        let name = bucketMap[database] ?? database
        return hasRetentionPolicies ? name.withExplicitAutogen : name
    }

    /// The upstream's names, old and new, for the buckets that `bucket_map` sent elsewhere under `earlier`.
    public func remappedBuckets(since earlier: UpstreamRoute) -> Set<Bucket> {
        guard bucketMap != earlier.bucketMap else { return [] }
        let named = Set(bucketMap.keys).union(earlier.bucketMap.keys)
        let moved = named.union(named.map(\.withExplicitAutogen)).filter { mapped($0) != earlier.mapped($0) }
        return Set(moved.flatMap { [mapped($0), earlier.mapped($0)] })
    }
}

extension [UpstreamRoute] {
    /// The names of the upstreams that take a bucket's raw points, or its rollup rows, in this list's order.
    public func names(taking stream: Upstream.Stream, of bucket: Bucket) -> [String] {
        filter { $0.takes(stream, of: bucket) }.map(\.name)
    }
}
