import WeirHTTP
import WeirPlatform

/// Routes the requests of one loop of the client port, and refuses those whose head is enough to refuse.
final class ClientHandler: RequestHandler {
    private let loop: IngestLoop
    private let shared: IngestShared

    init(loop: IngestLoop) { (self.loop, shared) = (loop, loop.shared) }

    func receive(_ head: RequestHead, from peer: IPAddress) -> Reception {
        let configuration = loop.configuration
        if head.method == .post, let target = configuration.targets.target(of: head) {
            return beginWrite(head, to: target, from: peer, configuration)
        }
        let route = ClientRoute(head)
        let style = configuration.style(of: head, route.errorFormat)
        guard head.method != .options else { return .answer(CORS.answerPreflight(head, in: style)) }
        guard route.allows(head.method) else {
            loop.recordMisdirected(head, from: peer, as: .wrongMethod(allowed: route.methods))
            return .answer(style.wrongMethod(allowed: route.methods))
        }

        switch route {
        case .write(let endpoint):
            return resolveWrite(head, to: endpoint, from: peer, configuration)
        case .influx(let call):
            do {
                let handler = InfluxCallHandler(shared: shared, configuration: configuration, style: style)
                return try handler.receive(call, head, from: peer)
            } catch {
                return .answer(style.response(for: error))
            }
        case .ping: return .answer(style.finished(Probes.ping(head)))
        case .health: return .answer(style.finished(Probes.health(failure: shared.reasonWritesFail)))
        case .ready: return .answer(style.finished(Probes.ready(failure: shared.reasonWritesFail)))
        case .hubPing:
            do {
                try HubAPI.admit(configuration.authenticate(head).settings)
                return .answer(style.finished(HubAPI().success))
            } catch {
                return .answer(style.response(for: error))
            }
        case .dotSegment: return .answer(style.response(for: .dotSegment))
        case .unknown:
            loop.recordMisdirected(head, from: peer, as: .unknownPath)
            return .answer(style.response(for: .unknownPath))
        }
    }

    func response(to failure: RequestFailure, of head: RequestHead, from peer: IPAddress) -> Response {
        let error = RequestError(failure)
        loop.unauthenticated.record(error, from: peer, startedAt: nil)
        return loop.configuration.style(of: head, ClientRoute(head).errorFormat).response(for: error)
    }

    func owner(of head: RequestHead) -> Owner? {
        (try? loop.configuration.authenticate(head)).map { Owner($0.account) }
    }

    /// Finds and caches the target of a write, and then begins it.
    private func resolveWrite(
        _ head: RequestHead, to endpoint: any WriteEndpoint, from peer: IPAddress,
        _ configuration: LoopConfiguration
    ) -> Reception {
        var recorder = loop.unauthenticated
        do throws(RequestError) {
            let token = try configuration.authenticate(head)
            recorder = token.recorder
            let parameters = try endpoint.parameters(in: head.query)
            let bucketName = try endpoint.bucketName(in: head.query, for: token.settings)
            let target = try WriteTarget(
                endpoint: endpoint, token: token, bucketName: bucketName, parameters: parameters)
            configuration.targets.insert(target, for: head)
            return beginWrite(head, to: target, from: peer, configuration)
        } catch {
            let client = configuration.trustedProxies.client(of: head, from: peer)
            recorder.record(error, from: client, startedAt: shared.time.now)
            return refuse(head, with: error, in: configuration.style(of: head, endpoint))
        }
    }

    private func beginWrite(
        _ head: RequestHead, to target: WriteTarget, from peer: IPAddress, _ configuration: LoopConfiguration
    ) -> Reception {
        let (token, proxies, now) = (target.token, configuration.trustedProxies, shared.time.now)
        let client = proxies.client(of: head, from: peer)
        let origin = configuration.cors.allowedOrigin(of: head)
        let style =
            origin.map {
                ResponseStyle(errorFormat: target.endpoint, allowedOrigin: $0, policy: target.style.policy)
            } ?? target.style
        do throws(RequestError) {
            var options = try WriteOptions(head)
            options.headerTags = proxies.tags(token.settings.headerTags, of: head, from: peer)
            token.requestTags?.complete(&options.headerTags, for: client)
            let envelope = try Envelope(head, to: target, in: configuration)
            guard envelope != nil || !token.settings.isSealed else { throw .unsealed }
            options.bodyKey = envelope?.keyIdentifier
            let encoding = if let envelope { envelope.innerEncoding } else { head["content-encoding"] }
            let body = try RequestBody(
                framing: head.framing, opener: envelope?.opener,
                decompressor: target.endpoint.decompressor(for: encoding), limits: token.sizes)
            guard !shared.isDraining else { throw .draining }
            let quota = WriteQuota(of: token.account, rates: token.rates, client: client)
            try quota.checkRateLimits(at: now)
            return .accept(
                WriteExchange(body, to: target, options, quota: quota, style: style, at: now, on: loop))
        } catch {
            token.recorder.record(error, from: client, startedAt: now)
            return refuse(head, with: error, in: style)
        }
    }

    private func refuse(_ head: RequestHead, with error: RequestError, in style: ResponseStyle) -> Reception {
        var response = style.response(for: error)
        // A body of unknown length would otherwise be read as the next request.
        response.closesConnection = head.framing == .unstated
        return .answer(response)
    }
}
