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
    /// Nil for a token with no rate limit, whose requests then take no shared lock.
    let rates: RateLimits?
    let sizes: SizeLimits
    let account: TokenAccount
    let recorder: RequestRecorder
    private let table: RoutingTable
    private var destinationsByName: [ArraySlice<UInt8>: Destination] = [:]

    init(
        _ token: Token, in configuration: IngestShared.VersionedConfiguration, rules: TokenRules,
        account: TokenAccount, recorder: RequestRecorder
    ) {
        (settings, self.rules, self.account, self.recorder) = (token, rules, account, recorder)
        (configurationVersion, ruleGeneration) = (configuration.version, configuration.rules)
        table = configuration.table
        rates = RateLimits(token)
        sizes = SizeLimits(server: table.configuration.server, token: token)
    }

    /// Throws unless the name is valid, the token may write to it, and an upstream takes it.
    func destination(named name: ArraySlice<UInt8>) throws(RequestError) -> Destination {
        if let destination = destinationsByName[name] { return destination }
        guard !name.contains(where: { $0 < 32 || $0 == 127 }),
            let text = String(validating: name, as: UTF8.self)
        else { throw .badBucketName }
        let destination = try destination(for: Bucket(text))

        if destinationsByName.count >= Self.maxCachedBuckets { destinationsByName.removeAll() }
        // A copy, since the slice would keep its whole request head alive.
        destinationsByName[Array(text.utf8)[...]] = destination
        return destination
    }

    private func destination(for stored: Bucket) throws(RequestError) -> Destination {
        let bucket = stored.withoutExplicitAutogen
        guard bucket.name.utf8.count <= 255 else { throw .badBucketName }
        guard settings.mayWrite(to: bucket) else { throw .forbidden(bucket) }
        let routes = table.routes(for: bucket)
        if routes.isRoutable, settings.buckets.anyMatches(bucket.name) {
            return Destination(routes: routes, explicitAutogen: stored == bucket ? nil : stored)
        }
        // `db/autogen` that is allowed only as a spelling of `db` must not escape the rules for `db`.
        guard let database = bucket.databaseIfAutogen, settings.mayWrite(to: database) else {
            throw .noUpstream(bucket)
        }
        return try destination(for: database.withExplicitAutogen)
    }
}

/// Where a token's writes to one bucket name go.
struct Destination {
    let routes: BucketRoutes
    /// The name that the points are stored under, if the write asked for `autogen`. See `Bucket`.
    let explicitAutogen: Bucket?
}
