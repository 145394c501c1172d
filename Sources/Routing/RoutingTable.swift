import WeirConfig
import WeirLineProtocol
import WeirPlatform

/// Answers who a request is from and where its points go. It never changes: a reload swaps it whole.
public final class RoutingTable: Sendable {
    public let configuration: Configuration
    /// The position in `configuration.tokens` of the token that takes requests with no known secret.
    public let anonymousTokenIndex: Int?

    // Both are looked up by a hash whose seed is chosen at start, so the time that a lookup takes
    // says nothing of how near a guess was.
    private let secretsByHash: [Int: [(secret: Secret, token: Int)]]
    private let tokensByDigest: [[UInt8]: Int]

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
    }

    /// The position in `configuration.tokens` of the token with this secret. The anonymous token is
    /// no fallback here, so that a caller can try each of a request's credentials first.
    public func tokenIndex(forSecret secret: Span<UInt8>) -> Int? {
        guard !secret.isEmpty else { return nil }
        for entry in secretsByHash[Self.hash(secret)] ?? [] where entry.secret.matches(secret) {
            return entry.token
        }
        return tokensByDigest.isEmpty ? nil : tokensByDigest[sha256(secret)]
    }

    /// The names of the upstreams that take a bucket's points, or its rows, in the file's order.
    public func upstreams(taking stream: Upstream.Stream, of bucket: Bucket) -> [String] {
        configuration.upstreams.filter { $0.takes(stream, of: bucket) }.map(\.name)
    }

    public func upstream(named name: String) -> Upstream? {
        configuration.upstreams.first { $0.name == name }
    }

    /// Allocates, so keep the result for as long as this table is in use.
    public func routes(for bucket: Bucket) -> BucketRoutes {
        let rules = configuration.rollups.filter { $0.bucket.matches(bucket.name) }.map { rule in
            BucketRoutes.Rule(
                measurement: rule.measurement, keepsRaw: rule.keepRaw,
                hasUpstream: !upstreams(taking: .rollups, of: rule.toBucket ?? bucket).isEmpty)
        }
        let schemas = configuration.schemas.enumerated().filter { $1.bucket.matches(bucket.name) }
        return BucketRoutes(
            bucket: bucket, rawUpstreams: upstreams(taking: .raw, of: bucket), rules: rules,
            schemas: schemas.map { ($1.measurement, $0) })
    }

    private static func hash(_ bytes: Span<UInt8>) -> Int {
        var hasher = Hasher()
        bytes.withUnsafeBytes { hasher.combine(bytes: $0) }
        return hasher.finalize()
    }
}

/// The part of the routing table that concerns one bucket. Measurements are given without escapes.
public final class BucketRoutes: Sendable {
    /// What becomes of a point.
    public struct Fate: Equatable, Sendable {
        /// It goes on to `rawUpstreams`.
        public var goesRaw: Bool
        /// Some rule takes it.
        public var isRolledUp: Bool
        /// False where it would reach no upstream in any form, which refuses the line.
        public var hasDestination: Bool
    }

    struct Rule {
        let measurement: Glob
        let keepsRaw: Bool
        let hasUpstream: Bool
    }

    public let bucket: Bucket
    public let rawUpstreams: [String]
    let rules: [Rule]
    let schemas: [(measurement: Glob, index: Int)]

    init(bucket: Bucket, rawUpstreams: [String], rules: [Rule], schemas: [(measurement: Glob, index: Int)]) {
        (self.bucket, self.rawUpstreams, self.rules, self.schemas) = (bucket, rawUpstreams, rules, schemas)
    }

    /// False where no upstream takes the bucket, raw or rolled up.
    public var isRoutable: Bool { !rawUpstreams.isEmpty || rules.contains(where: \.hasUpstream) }
    public var hasRules: Bool { !rules.isEmpty }
    public var hasSchemas: Bool { !schemas.isEmpty }

    public func fate(of measurement: Span<UInt8>) -> Fate {
        var fate = Fate(goesRaw: !rawUpstreams.isEmpty, isRolledUp: false, hasDestination: false)
        for rule in rules where rule.measurement.matches(measurement) {
            fate.isRolledUp = true
            if !rule.keepsRaw { fate.goesRaw = false }
            if rule.hasUpstream { fate.hasDestination = true }
        }
        if fate.goesRaw { fate.hasDestination = true }
        return fate
    }

    /// The position in `configuration.schemas` of the first that applies.
    public func schemaIndex(for measurement: Span<UInt8>) -> Int? {
        for schema in schemas where schema.measurement.matches(measurement) { return schema.index }
        return nil
    }
}
