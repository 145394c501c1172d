import WeirConfig
import WeirHTTP
import WeirPlatform
import WeirRouting
import WeirSimulated
import WeirSpool

@testable import WeirIngest

/// The client port with no socket, thread or disk: requests go in as text, and time stands still.
final class ClientPort {
    final class Store: WriteStore, @unchecked Sendable {
        var refusal: SpoolRefusal?
        let groupTextBytes = 2 << 10
        var outcome = WriteOutcome.stored
        var batches: [[Submission]] = []

        func submit(_ submissions: [Submission], completion: @escaping @Sendable ([WriteOutcome]) -> Void) {
            batches.append(submissions)
            completion(submissions.map { _ in outcome })
        }

        func recall(_: Range<Int>, of _: UInt64, token _: String, acceptedAtSeconds _: UInt32) -> Recollection
        {
            Recollection()
        }
    }

    final class Loop: RequestLoop, @unchecked Sendable {
        var tasks: [() -> Void] = []

        func execute(_ task: @escaping @Sendable () -> Void) { tasks.append(task) }
        func yield(to task: @escaping () -> Void) { tasks.append(task) }
    }

    final class Call: Responder.Recipient, @unchecked Sendable {
        var exchange: (any Exchange)?
        var response: Response?

        var status: Int? { response?.status }
        var text: String { response?.body[...].text ?? "" }

        func deliver(_ response: Response, toRequest number: Int) { self.response = response }

        func send(_ piece: [UInt8]) {
            guard let refusal = exchange?.receive(piece.span) else { return }
            (response, exchange) = (refusal, nil)
        }

        func finish() { exchange.take()?.finish(Responder(to: self, requestNumber: 1)) }

        func finish(with piece: [UInt8]) {
            exchange.take()?.finish(with: piece.span, Responder(to: self, requestNumber: 1))
        }
    }

    static let app = Token(name: "app", secrets: [Secret("s3cret")], buckets: ["a*", "elsewhere"])
    static let authorized = "Authorization: Token s3cret"

    let time = SimulatedTime()
    let store = Store()
    let loop = Loop()
    let shared: IngestShared
    private let coalescer: WriteCoalescer
    private let handler: ClientHandler

    init(server: ServerSettings = ServerSettings(), tokens: [Token] = [app]) {
        shared = IngestShared(
            table: Self.table(server, tokens), rules: .unruled, loops: 1, store: store, time: time,
            logger: .silent)
        let state = IngestLoop(shared: shared, events: loop)
        (coalescer, handler) = (state.coalescer, ClientHandler(loop: state))
    }

    convenience init(server: ServerSettings = ServerSettings(), changing change: (inout Token) -> Void) {
        var token = Self.app
        change(&token)
        self.init(server: server, tokens: [token])
    }

    var parts: [PendingSection] { store.batches.joined().flatMap(\.parts) }
    var stored: String { parts.map { ($0.text ?? [])[...].text }.joined() }

    func reload(tokens: [Token], rules: RuleGeneration = .unruled) {
        shared.update(table: Self.table(ServerSettings(), tokens), rules: rules)
    }

    /// Sends a head, whose body is chunked unless it has a `length`.
    func begin(
        _ line: String = "POST /api/v2/write?bucket=a", headers: [String] = [authorized],
        from peer: String = "192.0.2.1", length: Int? = nil
    ) throws -> Call {
        let framing = length.map { "Content-Length: \($0)" } ?? "Transfer-Encoding: chunked"
        let lines = ["\(line) HTTP/1.1", framing] + headers + ["", ""]
        let bytes = Array(lines.joined(separator: "\r\n").utf8)
        var (parser, head, offset) = (RequestParser(), RequestHead(), 0)
        _ = try parser.next(in: bytes.span, at: &offset, head: &head)
        let call = Call()
        switch handler.receive(head, from: try SocketAddress(host: peer, port: 0).address) {
        case .answer(let response): call.response = response
        case .accept(let exchange): call.exchange = exchange
        case .proxy(let exchange): call.exchange = exchange
        }
        return call
    }

    @discardableResult
    func request(
        _ line: String = "POST /api/v2/write?bucket=a", headers: [String] = [authorized],
        body: some Sequence<UInt8> = "t v=1 1".utf8, from peer: String = "192.0.2.1"
    ) throws -> Call {
        let call = try begin(line, headers: headers, from: peer)
        call.send(Array(body))
        call.finish()
        runUntilIdle()
        return call
    }

    func runUntilIdle() {
        coalescer.flush()
        while !loop.tasks.isEmpty {
            loop.tasks.removeFirst()()
            coalescer.flush()
        }
    }

    private static func table(_ server: ServerSettings, _ tokens: [Token]) -> RoutingTable {
        let upstream = Upstream(name: "main", url: "out", api: .file, buckets: ["a*", "b"])
        return RoutingTable(Configuration(server: server, tokens: tokens, upstreams: [upstream]))
    }
}

func points(_ count: Int) -> String.UTF8View { String(repeating: "t v=1 1\n", count: count).utf8 }
