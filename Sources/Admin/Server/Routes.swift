import WeirAlerts
import WeirConfig
import WeirHTTP
import WeirIngest
import WeirPlatform

/// Finds a request's route, checks that the client may use the route, and serves it.
final class Routes: RequestHandler {
    private enum Route: String {
        case health = "/health"
        case metrics = "/metrics"
        case page = "/"
        case style = "/status.css"
        case script = "/status.js"
        case stats = "/stats"
        case history = "/history"
        case tap = "/tap"
        case top = "/top"
        case alerts = "/alerts"
        case dead = "/dead"
        case deadLines = "/dead/lines"
        case replay = "/dead/replay"
        case purge = "/dead/purge"
        case flush = "/flush"
        case reload = "/reload"
        case drain = "/drain"
        case forget = "/forget"
        case pause = "/pause"
        case resume = "/resume"
        case drop = "/drop"

        var isPublic: Bool { self == .health || self == .metrics }
        var isMutating: Bool {
            [.replay, .purge, .flush, .reload, .drain, .forget, .pause, .resume, .drop].contains(self)
        }
    }

    private let gateway: any GatewayControl
    private let time: any TimeSource
    private let blockingWork = BlockingWork()
    private let deadLetters: DeadLetterRoutes
    private let started: (instant: Instant, wallSeconds: Int)
    private var history = History()
    private var sampler: LoopTimer?

    init(gateway: any GatewayControl, loop: EventLoop, time: any TimeSource, logger: Logger) {
        self.gateway = gateway
        self.time = time
        deadLetters = DeadLetterRoutes(delivery: gateway.delivery, blockingWork: blockingWork, logger: logger)
        started = (time.now, time.wallSeconds)
        sampler = LoopTimer(on: loop) { [weak self] in self?.sample() }
        sampler?.start(after: History.interval, repeating: true)
        sample()
    }

    func close() { sampler = nil }

    func receive(_ head: RequestHead, from peer: IPAddress) -> Reception {
        do {
            guard let route = Route(rawValue: String(decoding: head.path, as: UTF8.self)) else {
                let hint = head.method == .post ? "; this is the admin port, and writes go to `listen`" : ""
                throw RouteError(404, "no such route" + hint)
            }
            if !route.isPublic { try authorize(head, from: peer, to: route) }
            guard route.isMutating ? head.method == .post : head.method == .get || head.method == .head
            else {
                let allowed = route.isMutating ? "POST" : "GET, HEAD"
                var response = Response(RouteError(405, "this route takes \(allowed)"))
                response.addHeader("Allow", allowed)
                return .answer(response.withSecurityHeaders)
            }
            let reception = try serve(route, head.query)
            if case .answer(let response) = reception { return .answer(response.withSecurityHeaders) }
            return reception
        } catch {
            return .answer(Response(error).withSecurityHeaders)
        }
    }

    private func authorize(_ head: RequestHead, from peer: IPAddress, to route: Route) throws(RouteError) {
        var access = Access(isFromLoopback: peer.isLoopback, headers: [:], isForPage: route == .page)
        for name in Access.headerNames {
            access.headers[name] = head.headers(named: name).first.map { String(decoding: $0, as: UTF8.self) }
        }
        switch access.decide(secret: gateway.configuration.server.adminSecret) {
        case .allowed: return
        case .needsSecret:
            throw RouteError(401, "this route needs admin_secret, as a bearer token or a Basic password")
        case .forbidden(let cause): throw RouteError(403, cause)
        }
    }

    private func serve(_ route: Route, _ query: Parameters) throws -> Reception {
        let gateway = gateway
        switch route {
        case .health:
            let health = stats(of: gateway.snapshot()).health
            return .answer(try Response(status: health.status == .fail ? 503 : 200, json: health))
        case .metrics:
            let snapshot = gateway.snapshot()
            let text = Exposition(
                snapshot, health: stats(of: snapshot).health, startSeconds: started.wallSeconds,
                usage: .current
            ).text
            return .answer(
                Response(status: 200, contentType: "text/plain; version=0.0.4; charset=utf-8", text: text))
        case .page: return .answer(StatusPage.html)
        case .style: return .answer(StatusPage.styleSheet)
        case .script: return .answer(StatusPage.script)
        case .stats: return .answer(try Response(json: stats(of: gateway.snapshot())))
        case .history: return .answer(try Response(json: history.samples(now: time.now)))
        case .tap: return .answer(try tap(token: query.required("token")))
        case .top: return .answer(try TopRoute.response(to: query, gateway: gateway, time: time))
        case .alerts: return try alerts(limit: query.text("limit"))
        case .dead: return try deadLetters.list(query)
        case .deadLines: return deadLetters.lines(query)
        case .replay: return try deadLetters.replay(query)
        case .purge: return try deadLetters.purge(query)
        case .flush:
            return blockingWork.answer {
                try gateway.flush()
                return Response(status: 204)
            }
        case .reload:
            return blockingWork.answer {
                switch gateway.reload() {
                case .applied(let needsRestart):
                    return try Response(json: ReloadResponse(needsRestart: needsRestart))
                case .refused(let cause): throw RouteError(400, cause)
                }
            }
        case .drain:
            return blockingWork.answer {
                gateway.startDraining()
                return Response(status: 204)
            }
        case .pause, .resume:
            let (name, isPaused) = (try query.required("upstream"), route == .pause)
            return blockingWork.answer {
                try gateway.delivery.setPaused(isPaused, upstream: name)
                return Response(status: 204)
            }
        case .drop:
            let (name, buckets) = (try query.required("upstream"), Glob(try query.required("bucket")))
            return blockingWork.answer {
                try Response(
                    json: PointCount(points: gateway.delivery.drop(buckets: buckets, upstream: name)))
            }
        case .forget:
            let name = try query.required("upstream")
            return blockingWork.answer {
                do {
                    return try Response(json: PointCount(points: gateway.forget(upstream: name)))
                } catch {
                    throw RouteError(400, "\(error)")
                }
            }
        }
    }

    private func alerts(limit text: String?) throws(RouteError) -> Reception {
        guard let limit = text.map({ Int($0) }) ?? .max, limit >= 0 else {
            throw RouteError(400, "limit must be a whole number, 0 or more")
        }
        return blockingWork.answer { [gateway] in
            guard let report = gateway.alerts.report(limit: limit) else {
                throw RouteError(503, "weir is stopping")
            }
            return try Response(json: report)
        }
    }

    private func tap(token: String) throws(RouteError) -> Response {
        guard let tap = gateway.tap(token: token) else {
            let names = gateway.configuration.tokens.map(\.name)
            // The name is not repeated, in case a secret was given in its place.
            throw RouteError(404, "no token has that name; the tokens are: \(names.joined(separator: ", "))")
        }
        var stream = TapStream(tap)
        let headers: KeyValuePairs = ["Content-Type": "text/event-stream", "X-Accel-Buffering": "no"]
        return Response(status: 200, headers: headers) { [time] in stream.next(now: time.now) }
    }

    private func stats(of snapshot: Snapshot) -> Stats {
        let now = time.now
        let rates = history.rates(upTo: History.Reading(snapshot, at: now))
        return Stats(
            snapshot, health: Health(snapshot, rates: rates, wallSeconds: time.wallSeconds), rates: rates,
            instance: gateway.configuration.server.instance, uptime: now - started.instant)
    }

    private func sample() { history.record(History.Reading(gateway.snapshot(), at: time.now)) }
}

extension TimeSource {
    fileprivate var wallSeconds: Int { Int(wallNanoseconds / 1_000_000_000) }
}

extension Parameters {
    func text(_ name: StaticString) -> String? { self[name].map { String(decoding: $0, as: UTF8.self) } }

    func required(_ name: StaticString) throws(RouteError) -> String {
        guard let value = text(name) else { throw RouteError(400, "this route needs ?\(name)=NAME") }
        return value
    }
}
