import WeirConfig
import WeirHTTP
import WeirLineProtocol
import WeirPlatform
import WeirRouting
import WeirSpool

/// One routing table, made ready for one loop.
final class LoopRouting {
    let version: Int
    let table: RoutingTable
    let rules: RuleGeneration
    let processor: LineProcessor
    let trustedProxies: TrustedProxies
    let cors: CORS
    private let writers: [Writer]

    init(_ intake: Intake, loopIndex: Int) {
        let routing = intake.routing
        (version, table, rules) = (routing.version, routing.table, routing.rules)
        let configuration = table.configuration
        processor = LineProcessor(table: table, shared: intake.lines)
        trustedProxies = TrustedProxies(networks: configuration.server.trustedProxies)
        cors = CORS(origins: configuration.server.corsOrigins)
        writers = configuration.tokens.enumerated().map { index, token in
            let recorder = Recorder(for: intake.account(of: token.name), loopIndex: loopIndex, intake: intake)
            return Writer(token, at: index, in: routing.table, recorder: recorder)
        }
    }

    func writer(for head: RequestHead) throws(RequestRefusal) -> Writer {
        let credentials = Credentials(head)
        let known = credentials.firstMatch { table.tokenIndex(forSecret: $0.span) }
        guard let index = known ?? table.anonymousTokenIndex else {
            throw credentials.isEmpty ? .noSecret : .unknownSecret
        }
        return writers[index]
    }

    func writer(named name: String) -> Writer? { writers.first { $0.token.name == name } }
}

/// A token as one loop sees it under one routing table.
final class Writer {
    private static let rememberedBuckets = 256

    let token: Token
    let index: Int
    let recorder: Recorder
    /// Nil for a token with none, whose requests then take no shared lock.
    let rates: RateLimits?
    let sizes: SizeLimits
    private let table: RoutingTable
    private var routesByName: [ArraySlice<UInt8>: BucketRoutes] = [:]

    init(_ token: Token, at index: Int, in table: RoutingTable, recorder: Recorder) {
        (self.token, self.index, self.table, self.recorder) = (token, index, table, recorder)
        rates = RateLimits(token)
        sizes = SizeLimits(server: table.configuration.server, token: token)
    }

    var account: TokenAccount { recorder.account }

    func routes(toBucketNamed name: ArraySlice<UInt8>) throws(RequestRefusal) -> BucketRoutes {
        if let routes = routesByName[name] { return routes }
        guard name.count <= 255, !name.contains(where: { $0 < 32 || $0 == 127 }),
            let text = String(validating: name, as: UTF8.self)
        else { throw .badBucketName }
        let bucket = Bucket(text)
        guard token.mayWrite(to: bucket) else { throw .forbidden(bucket) }
        let routes = table.routes(for: bucket)
        guard routes.isRoutable else { throw .noUpstream(bucket) }

        if routesByName.count >= Self.rememberedBuckets { routesByName.removeAll() }
        // A copy, since the slice would keep its whole request head alive.
        routesByName[Array(text.utf8)[...]] = routes
        return routes
    }
}
