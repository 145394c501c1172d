import WeirConfig
import WeirLineProtocol
import WeirRouting
import WeirSpool

/// One token of a `LoopConfiguration`: where it may write, and the rules and limits for its writes.
final class TokenContext {
    private static let maxCachedBuckets = 256

    let settings: Token
    let configurationVersion: Int
    let ruleGeneration: RuleGeneration
    let rules: TokenRules
    /// Nil for a token with no `header_tags` or `geo_tags`.
    let requestTags: RequestTags?
    /// Nil for a token with no rate limit, whose requests then take no shared lock.
    let rates: RateLimits?
    let sizes: SizeLimits
    let forwardsToHub: Bool
    let account: TokenAccount
    let recorder: RequestRecorder
    let store: any WriteStore
    private let table: RoutingTable
    private var destinationsByName: [ArraySlice<UInt8>: Destination] = [:]

    init(
        _ token: Token, in configuration: IngestShared.VersionedConfiguration, rules: TokenRules,
        account: TokenAccount, recorder: RequestRecorder, store: any WriteStore
    ) {
        self.store = store
        (settings, self.rules, self.account, self.recorder) = (token, rules, account, recorder)
        (configurationVersion, ruleGeneration) = (configuration.version, configuration.rules)
        table = configuration.table
        requestTags = RequestTags(token, database: configuration.geoIP, sightings: account.tagSightings)
        rates = RateLimits(token)
        forwardsToHub = table.configuration.upstreams.contains { $0.api == .weir }
        sizes = SizeLimits(server: table.configuration.server, token: token)
    }

    func destination(named name: ArraySlice<UInt8>) throws(RequestError) -> Destination {
        if let destination = destinationsByName[name] { return destination }
        let destination = try Destination(named: name, for: settings, rules: rules, in: table)
        if destinationsByName.count >= Self.maxCachedBuckets { destinationsByName.removeAll() }
        // A copy, since the slice would keep its whole request head alive.
        destinationsByName[Array(name)[...]] = destination
        return destination
    }
}

/// Where a token's writes to one bucket name go.
struct Destination {
    let routes: BucketRoutes
    /// The name that the points are stored under, if the write asked for `autogen`. See `Bucket`.
    let explicitAutogen: Bucket?

    /// Throws unless the name is valid, the token may write to it, and its points have somewhere to go.
    init(named name: ArraySlice<UInt8>, for token: Token, rules: TokenRules, in table: RoutingTable)
        throws(RequestError)
    {
        guard let stored = Bucket(validating: name) else { throw .badBucketName }
        let bucket = stored.withoutExplicitAutogen
        guard token.mayWrite(to: bucket) else { throw .forbidden(bucket) }
        let routes = table.routes(for: bucket)
        let isRoutable = routes.isRoutable || rules.transforms?.mayMovePoints(from: bucket) == true
        if isRoutable, token.buckets.anyMatches(bucket.name) {
            (self.routes, explicitAutogen) = (routes, stored == bucket ? nil : stored)
            return
        }
        // `db/autogen` that is allowed only as a spelling of `db` must not escape the rules for `db`.
        guard let database = bucket.databaseIfAutogen, token.mayWrite(to: database) else {
            throw .noUpstream(bucket)
        }
        self = try Destination(
            named: Array(database.withExplicitAutogen.name.utf8)[...], for: token, rules: rules, in: table)
    }
}
