import WeirConfig
import WeirHTTP
import WeirPlatform
import WeirRouting
import WeirSpool

/// One version of the configuration, prepared for one loop. A reload replaces it, with all that it caches.
final class LoopConfiguration {
    let version: Int
    let table: RoutingTable
    let trustedProxies: TrustedProxies
    let cors: CORS
    var targets = WriteTargetCache()
    private let tokens: [TokenContext]

    init(_ shared: IngestShared, loopIndex: Int) {
        let current = shared.configuration
        let settings = current.table.configuration
        let schemas = settings.schemas.map(SchemaRules.init)
        let transforms = settings.transforms.map(CompiledTransform.init)
        (version, table) = (current.version, current.table)
        trustedProxies = TrustedProxies(networks: settings.server.trustedProxies)
        cors = CORS(origins: settings.server.corsOrigins)
        tokens = settings.tokens.map { token in
            let account = shared.account(of: token.name)
            account.memory.guaranteeShare(among: settings.tokens.count)
            let rules = TokenRules(
                token,
                transforms: TokenTransforms(
                    token, from: transforms, table: current.table, shared: shared.lines),
                schemas: schemas, shared: shared.lines)
            return TokenContext(
                token, in: current, rules: rules,
                account: account, recorder: shared.recorder(for: account, loopIndex: loopIndex))
        }
    }

    func authenticate(_ head: RequestHead) throws(RequestError) -> TokenContext {
        let credentials = Credentials(head)
        let known = credentials.firstMatch { table.tokenIndex(forSecret: $0.span) }
        guard let index = known ?? table.anonymousTokenIndex else {
            throw credentials.isEmpty ? .noSecret : .unknownSecret
        }
        return tokens[index]
    }

    func token(named name: String) -> TokenContext? { tokens.first { $0.settings.name == name } }
}
