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
    private var routesByName: [ArraySlice<UInt8>: BucketRoutes] = [:]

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
    func routes(toBucketNamed name: ArraySlice<UInt8>) throws(RequestError) -> BucketRoutes {
        if let routes = routesByName[name] { return routes }
        guard name.count <= 255, !name.contains(where: { $0 < 32 || $0 == 127 }),
            let text = String(validating: name, as: UTF8.self)
        else { throw .badBucketName }
        let bucket = Bucket(text)
        guard settings.mayWrite(to: bucket) else { throw .forbidden(bucket) }
        let routes = table.routes(for: bucket)
        guard routes.isRoutable else { throw .noUpstream(bucket) }

        if routesByName.count >= Self.maxCachedBuckets { routesByName.removeAll() }
        // A copy, since the slice would keep its whole request head alive.
        routesByName[Array(text.utf8)[...]] = routes
        return routes
    }
}
