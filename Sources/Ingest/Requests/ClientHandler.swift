import HTTP
import Platform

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
        }
        return lastRouting
    }

    func receive(_ head: RequestHead, from peer: IPAddress) -> Reception {
        let (route, routing) = (ClientRoute(path: head.path), routing)
        let style = AnswerStyle(dialect: route.dialect, allowedOrigin: routing.cors.allowedOrigin(of: head))
        guard head.method != .options else { return .answer(CORS.answerPreflight(head, in: style)) }
        guard route.allows(head.method) else { return .answer(style.wrongMethod(allowed: route.methods)) }

        switch route {
        case .write:
            return receiveWrite(head, from: peer, in: style, routing)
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

    /// Whatever the head is enough to refuse is refused here, before the client sends its body.
    private func receiveWrite(
        _ head: RequestHead, from peer: IPAddress, in style: AnswerStyle, _ routing: LoopRouting
    ) -> Reception {
        let now = intake.time.now
        let client = routing.trustedProxies.client(of: head, from: peer)
        var recorder = strangers
        do throws(RequestRefusal) {
            let writer = try routing.writer(for: head)
            recorder = writer.recorder
            var options = try WriteOptions(head, dialect: style.dialect)
            let routes = try writer.routes(toBucketNamed: WriteOptions.bucketName(in: head, style.dialect))
            options.headerTags = routing.trustedProxies.tags(writer.token.headerTags, of: head, from: peer)
            let body = try WriteBody(head, limits: writer.sizes, countsLines: writer.rates != nil)
            guard !intake.isDraining else { throw .draining }
            if let rates = writer.rates,
                let debt = writer.account.limiter.withLock({ $0.debt(of: client, under: rates, at: now) })
            {
                throw .throttled(debt)
            }
            let target = WriteTarget(routing: routing, writer: writer, routes: routes)
            return .accept(
                WriteExchange(body, to: target, options, from: client, style: style, at: now, handler: self))
        } catch {
            recorder.record(error, from: client, startedAt: now)
            var response = style.response(refusing: error)
            // A body of unknown length would otherwise be read as the next request.
            response.closesConnection = head.framing == .unstated
            return .answer(response)
        }
    }
}
