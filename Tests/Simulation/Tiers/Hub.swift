import WeirConfig
import WeirHTTP
import WeirHTTPClient
import WeirIngest
import WeirLineProtocol
import WeirPlatform
import WeirRouting
import WeirSimulated
import WeirSpool

/// A hub with its real client port, on two loops, in front of a database of its own.
final class Hub {
    /// A request that has reached the hub.
    final class Call: Responder.Recipient, @unchecked Sendable {
        unowned let node: Node
        fileprivate(set) var result: Result<Reply, NoReply>?

        fileprivate init(on node: Node) { self.node = node }

        func deliver(_ response: Response, toRequest number: Int) {
            guard !node.isDead else { return }
            let retryAfter = response.header("Retry-After").flatMap { Int($0) }.map { Duration.seconds($0) }
            result = .success(Reply(status: response.status, body: response.body, retryAfter: retryAfter))
        }
    }

    static let secret = Secret("of-the-edges")
    static let maxAgeSeconds = 86_400

    let node: Node
    let database = Database()
    /// The ids of the points in every request that has reached it.
    private(set) var offeredIDs: Set<Int> = []
    /// Those that it has told an edge are stored.
    var answeredIDs: Set<Int> = []
    /// A restart applies it.
    var token: Token
    private var loops: [ManualLoop] = []
    private var unanswered: [Call] = []

    init(token: Token, time: SimulatedTime, logger: Logger, seed: UInt64) {
        let rule = RollupRule(
            measurement: Glob(EdgePoint.Kind.counted.rawValue), window: .seconds(10), by: [], fields: ["v"],
            stats: [.count, .sum], name: "hub_rows", grace: .seconds(1), reviseEvery: .seconds(3),
            reviseFor: .seconds(86_400))
        let settings = Node.Settings(
            limits: SpoolLimits(maxBytes: seed % 3 == 0 ? 12_000 : 64 << 20, minFreeBytes: 0),
            upstreams: [Upstream(name: "db", url: "", api: .v1, compression: .none, maxBackoff: .seconds(5))],
            rollups: [rule])
        node = Node(settings, time: time, logger: logger, seed: seed)
        self.token = token
    }

    func ensureRunning() throws {
        // A write that is under way keeps its loop and the whole spool in memory, until it has failed.
        for _ in 0..<8 where node.isDead {
            for loop in loops { loop.iterate() }
            node.process?.spool.writer.commitWaiting()
        }
        guard try node.ensureRunning(), let process = node.running else { return }
        for call in unanswered where call.result == nil {
            call.result = .failure(NoReply(.interrupted, "reset"))
        }
        unanswered = []
        var filter = Transform(name: "filter")
        (filter.selector.measurements, filter.drops) = ([Glob(EdgePoint.Kind.filtered.rawValue)], true)
        let configuration = Configuration(
            tokens: [token], transforms: [filter], rollups: node.settings.rollups,
            upstreams: node.settings.upstreams)
        loops = ManualLoop.port(
            loops: 2, table: RoutingTable(configuration), rules: process.generation,
            spool: process.spool.writer,
            time: node.time, logger: node.logger)
    }

    func receive(_ request: OutgoingRequest, holding ids: [Int]) throws -> Call {
        let (call, body) = (Call(on: node), Array(request.body.joined()))
        unanswered.append(call)
        offeredIDs.formUnion(ids)
        let lines =
            ["\(request.method) \(request.url) HTTP/1.1", "Content-Length: \(body.count)"]
            + request.headers.map { "\($0.name): \($0.value)" } + ["", ""]
        let bytes = Array(lines.joined(separator: "\r\n").utf8)
        var (parser, head, offset) = (RequestParser(), RequestHead(), 0)
        _ = try parser.next(in: bytes.span, at: &offset, head: &head)
        let responder = Responder(to: call, requestNumber: 1)
        switch node.random.pick(loops).handler.receive(head, from: IPAddress(bits: 1)) {
        case .answer(let response): responder.respond(response)
        case .accept(let exchange): exchange.finish(with: body.span, responder)
        case .proxy: throw BrokenPromise(description: "a write was passed through")
        }
        return call
    }

    func iterateOneLoop() { node.random.pick(loops).iterate() }

    func turn() throws { try deliver(node.turn()) }

    func work() throws {
        for loop in loops { loop.iterate() }
        try deliver(node.work())
        for loop in loops { loop.iterate() }
    }

    private func deliver(_ requests: [SentRequest]) throws {
        for sent in requests {
            let verdict = try sent.step.run { try database.answer($0, using: &node.random) }
            if !node.isDead { sent.sender.finish(sent.request.id, with: verdict) }
        }
    }
}
