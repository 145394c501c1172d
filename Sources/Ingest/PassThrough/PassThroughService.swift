import WeirConfig
import WeirHTTP
import WeirHTTPClient
import WeirPlatform

/// Sends tokens' queries and management calls on to their `pass_through` upstreams, on a thread of its own.
///
/// Of an upstream's settings it uses only the address, the certificates and the timeout. A request carries
/// the credentials that its client sent, and no others.
final class PassThroughService: Sendable {
    private struct Call {
        let request: OutgoingRequest
        let body: StreamedTransfer.BodyLength?
        let relay: Relay
    }

    private struct State {
        var waiting: [Call] = []
        var callsByToken: [String: Int] = [:]
        var isStopping = false
    }

    /// Counts against a token's limit for as long as it exists.
    private final class Slot: Sendable {
        let state: Locked<State>
        let token: String

        init(in state: Locked<State>, token: String) { (self.state, self.token) = (state, token) }
        deinit { state.withLock { $0.callsByToken[token, default: 1] -= 1 } }
    }

    /// Each call needs a file descriptor, from those that `ConnectionLimiter` keeps from clients.
    private static let maxCalls = 256
    /// A slow client's connection holds a piece of its answer, in `max_in_flight`. This leaves nine tenths to writes.
    private static let requestMemoryForEachCall = 1 << 20
    private static let callsForEachToken = 4...64
    private static let stallTimeout = Duration.seconds(600)

    private let pool = TransferPool()
    private let state = Locked(State())

    func accept(
        _ head: RequestHead, of token: TokenContext, to upstream: Upstream, client: IPAddress,
        style: ResponseStyle,
        in configuration: Configuration
    ) throws(RequestError) -> any ProxiedExchange {
        let request = OutgoingRequest(
            method: try Self.name(of: head.method), url: upstream.url + (try Self.target(of: head)),
            headers: forwardedHeaders(of: head, client: "\(client)"), timeout: upstream.timeout,
            caFile: upstream.caFile)
        let body: StreamedTransfer.BodyLength? =
            switch head.framing {
            case .unstated: nil
            case .length(let bytes): .known(bytes)
            case .chunked: .unknown
            }
        let slot = try takeSlot(for: token.settings, in: configuration)
        let relay = Relay { [pool] in withExtendedLifetime(slot) { pool.wake() } }
        return PassThroughExchange(relay, owner: Owner(token.account), style: style) { [state, pool] in
            state.withLock { $0.waiting.append(Call(request: request, body: body, relay: relay)) }
            pool.wake()
        }
    }

    /// The thread's body. Returns after `stop`.
    func run() {
        var running: [Int: (transfer: StreamedTransfer, relay: Relay)] = [:]
        var nextID = 0
        while let calls = state.withLock({ $0.isStopping ? nil : exchange(&$0.waiting, with: []) }) {
            for call in calls {
                let transfer = StreamedTransfer(
                    call.request, body: call.body, stallTimeout: Self.stallTimeout, ends: call.relay)
                nextID += 1
                running[nextID] = (transfer, call.relay)
                pool.start(transfer.transfer, id: nextID)
            }
            for (id, call) in running {
                switch call.relay.takeInstruction() {
                case .resume:
                    call.transfer.resume()
                case .cancel:
                    pool.cancel(call.transfer.transfer)
                    running[id] = nil
                case nil:
                    break
                }
                call.relay.wakeClientIfReady()
            }
            for (id, result) in pool.poll(upTo: .seconds(60)) {
                guard let relay = running.removeValue(forKey: id)?.relay else { continue }
                relay.end(with: result.map { _ in })
                relay.wakeClientIfReady()
            }
        }
        for call in running.values { pool.cancel(call.transfer.transfer) }
    }

    func stop() {
        state.withLock { $0.isStopping = true }
        pool.wake()
    }

    private func takeSlot(for token: Token, in configuration: Configuration) throws(RequestError) -> Slot {
        let calls = min(Self.maxCalls, configuration.server.maxInFlight / Self.requestMemoryForEachCall)
        let share = calls / max(1, configuration.tokens.count { $0.passThrough != nil })
        let limit = min(max(share, Self.callsForEachToken.lowerBound), Self.callsForEachToken.upperBound)
        let isTaken = state.withLock { state in
            guard state.callsByToken[token.name, default: 0] < limit else { return false }
            state.callsByToken[token.name, default: 0] += 1
            return true
        }
        guard isTaken else {
            throw RequestError(
                503, .overloaded,
                "this token has \(limit) pass_through requests under way, which is its limit",
                retryAfterSeconds: 1)
        }
        return Slot(in: state, token: token.name)
    }

    private static func name(of method: RequestHead.Method) throws(RequestError) -> String {
        switch method {
        case .get: "GET"
        case .head: "HEAD"
        case .post: "POST"
        case .put: "PUT"
        case .patch: "PATCH"
        case .delete: "DELETE"
        case .options, .other: throw RequestError(405, .malformed, "pass_through does not take this method")
        }
    }

    /// The path and the query as they were sent, but with one leading slash and only ASCII.
    private static func target(of head: RequestHead) throws(RequestError) -> String {
        let target = Array(head.target).drop { $0 == UInt8(ascii: "/") }
        // libcurl would cut the URL there, and so send another than the one that was checked.
        guard !target.contains(UInt8(ascii: "#")) else {
            throw .badParameter("a # in the URL must be written %23")
        }
        let characters = target.map {
            $0 < 0x7F ? String(Unicode.Scalar($0)) : "%" + String($0, radix: 16, uppercase: true)
        }
        return "/" + characters.joined()
    }
}
