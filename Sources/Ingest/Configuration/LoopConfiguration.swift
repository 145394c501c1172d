import WeirConfig
import WeirHPKE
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
    /// By identifier.
    let bodyKeys: [String: PrivateKey]
    var targets = WriteTargetCache()
    private let tokens: [TokenContext]
    private let hasClientPolicies: Bool

    init(_ shared: IngestShared, loopIndex: Int) {
        let current = shared.configuration
        let settings = current.table.configuration
        let schemas = settings.schemas.map(SchemaRules.init)
        let transforms = settings.transforms.map(CompiledTransform.init)
        (version, table) = (current.version, current.table)
        trustedProxies = TrustedProxies(networks: settings.server.trustedProxies)
        cors = CORS(origins: settings.server.corsOrigins)
        bodyKeys = Dictionary(settings.server.bodyKeys.map { ($0.identifier, $0) }) { first, _ in first }
        hasClientPolicies = settings.tokens.contains { $0.clientPolicy != nil }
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
                account: account, recorder: shared.recorder(for: account, loopIndex: loopIndex),
                store: shared.store)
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

    /// The secret by which `authenticate` finds the token. For the anonymous token, it is the first on offer.
    func secret(of head: RequestHead) -> ArraySlice<UInt8> {
        let credentials = Credentials(head)
        return credentials.firstMatch { table.tokenIndex(forSecret: $0.span) == nil ? nil : $0 }
            ?? credentials.firstMatch { $0.isEmpty ? nil : $0 } ?? []
    }

    func style(of head: RequestHead, _ errorFormat: any ErrorFormat) -> ResponseStyle {
        ResponseStyle(
            errorFormat: errorFormat, allowedOrigin: cors.allowedOrigin(of: head),
            policy: hasClientPolicies ? (try? authenticate(head))?.settings.clientPolicy?.header : nil)
    }

    func token(named name: String) -> TokenContext? { tokens.first { $0.settings.name == name } }
}
