import WeirConfig
import WeirHTTP
import WeirPlatform

/// Passes an `InfluxCall` through if its token has `pass_through`. Otherwise it answers the calls that clients
/// make before they write, and refuses the rest.
struct InfluxCallHandler {
    let shared: IngestShared
    let configuration: LoopConfiguration
    let style: ResponseStyle

    func receive(_ call: InfluxCall, _ head: RequestHead, from peer: IPAddress) throws(RequestError)
        -> Reception
    {
        let settings = configuration.table.configuration
        let token: TokenContext
        do {
            token = try configuration.authenticate(head)
        } catch {
            // Unless some token could make this call, a better secret is not the remedy.
            throw settings.passThroughUpstreams.isEmpty ? Self.refusal(of: call) ?? error : error
        }
        if let upstream = settings.passThroughUpstream(of: token.settings) {
            let client = configuration.trustedProxies.client(of: head, from: peer)
            return .proxy(
                try shared.passThrough.accept(
                    head, of: token, to: upstream, client: client, style: style, in: settings))
        }
        if let refusal = Self.refusal(of: call) { throw refusal }

        let startUpCall: any StartUpCall
        if case .influxQL = call {
            startUpCall = InfluxQLCall(head, logger: shared.logger)
        } else if head.method != .get, head.method != .head {
            throw RequestError(
                403, .forbidden, "weir changes nothing in InfluxDB for a client; \(passThroughAdvice)")
        } else if case .buckets = call {
            startUpCall = BucketsCall(head.query)
        } else {
            return .answer(style.finished(Organization(head.query).response))
        }
        return .accept(
            try StartUpExchange(startUpCall, by: token, in: settings, catalog: shared.catalog, style: style))
    }

    /// Nil for the calls that weir can answer itself.
    private static func refusal(of call: InfluxCall) -> RequestError? {
        switch call {
        case .influxQL, .organizations, .buckets: nil
        case .otherQuery: .unsupportedQuery
        case .management: RequestError(404, .malformed, "no such route in weir; \(passThroughAdvice)")
        }
    }
}

private let passThroughAdvice = "send this call to InfluxDB, or give the token pass_through"
