import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirRouting

/// The transforms that apply to one token, on one loop.
final class TokenTransforms {
    /// One tag of a `max_tag_values`, with the values that the token has used.
    struct ValueLimit {
        let key: [UInt8]
        let limit: Int
        let values: SeriesSet
    }

    private static let maxCachedBuckets = 2048

    /// By position in the configuration. Nil for a transform that names other tokens.
    let transforms: [CompiledTransform?]
    let valueLimits: [[ValueLimit]]
    let choosesUpstreams: Bool
    /// Differs for each token and each reload, so that what is cached under it is never reused by another.
    let seed = UInt64.random(in: .min ... .max)

    private let token: Token
    private let table: RoutingTable
    private var buckets: [UInt64: TargetBucket] = [:]

    /// Nil if no transform applies to the token.
    init?(_ token: Token, from all: [CompiledTransform], table: RoutingTable, shared: SharedLineState) {
        transforms = all.map { $0.settings.applies(to: token) ? $0 : nil }
        guard transforms.contains(where: { $0 != nil }) else { return nil }
        (self.token, self.table) = (token, table)
        choosesUpstreams = transforms.contains { $0?.settings.toUpstreams != nil }
        valueLimits = transforms.map { compiled in
            guard let transform = compiled?.settings else { return [] }
            return transform.maxTagValues.map { key, limit in
                let owner = LimitedTag(token: token.name, transform: transform.name, key: key)
                return ValueLimit(key: Array(key.utf8), limit: limit, values: shared.values(of: owner))
            }
        }
    }

    /// Whether a `to_bucket` may take points out of this bucket, which then needs no upstream of its own.
    func mayMovePoints(from bucket: Bucket) -> Bool {
        transforms.contains {
            $0?.settings.toBucket != nil && $0?.settings.selector.buckets.anyMatches(bucket.name) == true
        }
    }

    /// Nil if no bucket can have this name.
    func bucket(named name: Span<UInt8>) -> TargetBucket? {
        let hash = hash64(name, seed: seed)
        if let known = buckets[hash], known.isNamed(name) { return known }
        guard let bucket = Bucket(validating: Array(name)[...]) else { return nil }
        // Other spellings of an allowed bucket do not count, since its rules would not match them.
        let isAllowed = token.buckets.anyMatches(bucket.name) && bucket.databaseIfExplicitAutogen == nil
        let target = TargetBucket(bucket, hash: hash, isAllowed: isAllowed, table: table)
        if buckets.count >= Self.maxCachedBuckets { buckets.removeAll() }
        buckets[hash] = target
        return target
    }
}

/// A bucket that transformed points are in, with its routes.
final class TargetBucket {
    let name: [UInt8]
    let hash: UInt64
    /// Whether the token could write to it directly.
    let isAllowed: Bool
    let routes: BucketRoutes
    private let table: RoutingTable
    private var routesByTransform: [Int: BucketRoutes] = [:]

    fileprivate init(_ bucket: Bucket, hash: UInt64, isAllowed: Bool, table: RoutingTable) {
        name = Array(bucket.name.utf8)
        (self.hash, self.isAllowed, self.table) = (hash, isAllowed, table)
        routes = table.routes(for: bucket)
    }

    fileprivate func isNamed(_ other: Span<UInt8>) -> Bool {
        let name = name
        return name.span.equals(other)
    }

    /// The routes under the `to_upstreams` of the transform at this position.
    func routes(narrowedBy transform: Int) -> BucketRoutes {
        if let known = routesByTransform[transform] { return known }
        let names = table.configuration.transforms[transform].toUpstreams
        let narrowed = table.routes(for: routes.bucket, rawOnlyTo: names)
        routesByTransform[transform] = narrowed
        return narrowed
    }
}

/// Names the values that one `max_tag_values` entry counts for one token.
struct LimitedTag: Hashable {
    let token: String
    let transform: String
    let key: String

    static func all(in configuration: Configuration) -> Set<LimitedTag> {
        Set(
            configuration.transforms.flatMap { transform in
                configuration.tokens.filter(transform.applies).flatMap { token in
                    transform.maxTagValues.keys.map {
                        LimitedTag(token: token.name, transform: transform.name, key: $0)
                    }
                }
            })
    }
}
