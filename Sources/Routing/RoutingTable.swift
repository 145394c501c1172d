import WeirConfig
import WeirLineProtocol
import WeirPlatform

/// Answers who a request is from and where its points go. It never changes: a reload swaps it whole.
public final class RoutingTable: Sendable {
    public let configuration: Configuration
    /// The position in `configuration.tokens` of the token that takes requests with no known secret.
    public let anonymousTokenIndex: Int?

    // Both are looked up by a hash whose seed is chosen at startup, so the duration of a lookup does not
    // reveal how close a guessed secret was.
    private let secretsByHash: [Int: [(secret: Secret, token: Int)]]
    private let tokensByDigest: [[UInt8]: Int]
    private let upstreams: [UpstreamRoute]
    private let rollups: RollupRouting
    private let schemas: RuleMatcher
    private let transforms: RuleMatcher
    private let alerts: RuleMatcher

    public init(_ configuration: Configuration) {
        var secretsByHash: [Int: [(secret: Secret, token: Int)]] = [:]
        var tokensByDigest: [[UInt8]: Int] = [:]
        for (index, token) in configuration.tokens.enumerated() {
            for secret in token.secrets {
                let bytes = Array(secret.reveal().utf8)
                secretsByHash[Self.hash(bytes.span), default: []].append((secret, index))
            }
            for digest in token.secretDigests { tokensByDigest[digest] = index }
        }
        self.configuration = configuration
        self.secretsByHash = secretsByHash
        self.tokensByDigest = tokensByDigest
        anonymousTokenIndex = configuration.tokens.firstIndex(where: \.isAnonymous)
        upstreams = configuration.upstreams.map(UpstreamRoute.init)
        rollups = RollupRouting(configuration.rollups, upstreams: upstreams)
        schemas = RuleMatcher(configuration.schemas)
        transforms = RuleMatcher(configuration.transforms)
        alerts = RuleMatcher(configuration.alerts)
    }

    /// The position in `configuration.tokens` of the token with this secret. It does not fall back to
    /// the anonymous token, so that a caller can try each of a request's credentials first.
    public func tokenIndex(forSecret secret: Span<UInt8>) -> Int? {
        guard !secret.isEmpty else { return nil }
        for entry in secretsByHash[Self.hash(secret)] ?? [] where entry.secret.matches(secret) {
            return entry.token
        }
        return tokensByDigest.isEmpty ? nil : tokensByDigest[sha256(secret)]
    }

    /// The names of the upstreams that take a bucket's points, or its rows, in the file's order.
    public func upstreams(taking stream: Upstream.Stream, of bucket: Bucket) -> [String] {
        upstreams.names(taking: stream, of: bucket)
    }

    /// Allocates, so keep the result for as long as this table is in use. `rawOnlyTo` is a transform's
    /// `to_upstreams`: of the upstreams that take the bucket, only those named get its raw points.
    public func routes(for bucket: Bucket, rawOnlyTo names: [String]? = nil) -> BucketRoutes {
        BucketRoutes(
            bucket: bucket, upstreams: upstreams, rawOnlyTo: names, rollups: rollups, schemas: schemas,
            transforms: transforms, alerts: alerts)
    }

    private static func hash(_ bytes: Span<UInt8>) -> Int {
        var hasher = Hasher()
        bytes.withUnsafeBytes { hasher.combine(bytes: $0) }
        return hasher.finalize()
    }
}
