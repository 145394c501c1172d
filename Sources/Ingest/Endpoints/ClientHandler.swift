import WeirCompression
import WeirHTTP
import WeirPlatform

/// The routes of the client port, on one loop.
final class ClientHandler: RequestHandler {
    let intake: Intake
    let loop: any RequestLoop
    let outbox: Outbox
    let inflaters = InflaterPool()
    /// Made once, since nearly every answer is this.
    let noContent = Response.influx(status: 204)

    private let loopIndex: Int
    private let strangers: Recorder
    private var lastRouting: LoopRouting
    private var recentTargets = RecentTargets()

    init(intake: Intake, loop: any RequestLoop) {
        (self.intake, self.loop) = (intake, loop)
        loopIndex = intake.takeLoopIndex()
        outbox = Outbox(store: intake.store, loop: loop)
        strangers = Recorder(for: intake.strangers, loopIndex: loopIndex, intake: intake)
        lastRouting = LoopRouting(intake, loopIndex: loopIndex)
    }

    var routing: LoopRouting {
        if lastRouting.version != intake.routingVersion {
            lastRouting = LoopRouting(intake, loopIndex: loopIndex)
            recentTargets = RecentTargets()
        }
        return lastRouting
    }

    func receive(_ head: RequestHead, from peer: IPAddress) -> Reception {
        let routing = routing
        if head.method == .post, let target = recentTargets.target(of: head) {
            return receiveWrite(head, to: target, from: peer)
        }
        let route = ClientRoute(path: head.path)
        let style = AnswerStyle(dialect: route.dialect, allowedOrigin: routing.cors.allowedOrigin(of: head))
        guard head.method != .options else { return .answer(CORS.answerPreflight(head, in: style)) }
        guard route.allows(head.method) else { return .answer(style.wrongMethod(allowed: route.methods)) }

        switch route {
        case .write:
            return receiveFirstWrite(head, from: peer, in: style, routing)
        case .query:
            do {
                let writer = try routing.writer(for: head)
                return .accept(QueryExchange(head, by: writer, in: routing.table, style: style))
            } catch {
                return .answer(style.response(refusing: error))
            }
        case .ping: return .answer(style.finished(Probes.ping(head)))
        case .health: return .answer(style.finished(Probes.health(obstacle: obstacle)))
        case .ready: return .answer(style.finished(Probes.ready(obstacle: obstacle)))
        case .otherQuery: return .answer(style.response(refusing: .notADatabase))
        case .unknown: return .answer(style.response(refusing: .unknownPath))
        }
    }

    func response(to failure: RequestFailure, of head: RequestHead, from peer: IPAddress) -> Response {
        let refusal = RequestRefusal(failure)
        strangers.record(refusal, from: peer, startedAt: nil)
        let origin = routing.cors.allowedOrigin(of: head)
        return AnswerStyle(dialect: ClientRoute(path: head.path).dialect, allowedOrigin: origin)
            .response(refusing: refusal)
    }

    /// Why writes cannot be taken now.
    private var obstacle: String? {
        intake.isDraining ? RequestRefusal.draining.message : intake.store.refusal?.message
    }

    /// A write whose URL and credentials have not been seen lately.
    private func receiveFirstWrite(
        _ head: RequestHead, from peer: IPAddress, in style: AnswerStyle, _ routing: LoopRouting
    ) -> Reception {
        var recorder = strangers
        do throws(RequestRefusal) {
            let writer = try routing.writer(for: head)
            recorder = writer.recorder
            let parameters = try WriteParameters(head, dialect: style.dialect)
            let routes = try writer.routes(toBucketNamed: WriteParameters.bucketName(in: head, style.dialect))
            let target = WriteTarget(routing: routing, writer: writer, routes: routes, parameters: parameters)
            recentTargets.remember(target, for: head)
            return receiveWrite(head, to: target, from: peer)
        } catch {
            let client = routing.trustedProxies.client(of: head, from: peer)
            recorder.record(error, from: client, startedAt: intake.time.now)
            return refuse(head, with: error, in: style)
        }
    }

    /// Whatever the head is enough to refuse is refused here, before the client sends its body.
    private func receiveWrite(_ head: RequestHead, to target: WriteTarget, from peer: IPAddress) -> Reception
    {
        let (routing, writer, now) = (target.routing, target.writer, intake.time.now)
        let client = routing.trustedProxies.client(of: head, from: peer)
        let style = AnswerStyle(
            dialect: target.parameters.dialect, allowedOrigin: routing.cors.allowedOrigin(of: head))
        do throws(RequestRefusal) {
            var options = try WriteOptions(head)
            options.headerTags = routing.trustedProxies.tags(writer.token.headerTags, of: head, from: peer)
            let body = try WriteBody(head, limits: writer.sizes, countsLines: writer.rates != nil)
            guard !intake.isDraining else { throw .draining }
            if let rates = writer.rates,
                let debt = writer.account.limiter.withLock({ $0.debt(of: client, under: rates, at: now) })
            {
                throw .throttled(debt)
            }
            return .accept(
                WriteExchange(body, to: target, options, from: client, style: style, at: now, handler: self))
        } catch {
            writer.recorder.record(error, from: client, startedAt: now)
            return refuse(head, with: error, in: style)
        }
    }

    private func refuse(_ head: RequestHead, with refusal: RequestRefusal, in style: AnswerStyle) -> Reception
    {
        var response = style.response(refusing: refusal)
        // A body of unknown length would otherwise be read as the next request.
        response.closesConnection = head.framing == .unstated
        return .answer(response)
    }
}
