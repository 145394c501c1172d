import WeirHTTP
import WeirHTTPClient

/// The client's side of a passed-through request. Releasing it cancels the request.
final class PassThroughExchange: ProxiedExchange {
    let owner: Owner?
    private let relay: Relay
    private let style: ResponseStyle
    private let begin: () -> Void

    /// `begin` hands the request to the pass-through thread.
    init(_ relay: Relay, owner: Owner, style: ResponseStyle, begin: @escaping () -> Void) {
        (self.relay, self.owner, self.style, self.begin) = (relay, owner, style, begin)
    }

    deinit { relay.cancel() }

    func start(wake: @escaping @Sendable () -> Void) {
        relay.setWakeClient(wake)
        begin()
    }

    var isFull: Bool { relay.isFull }

    func receive(_ piece: Span<UInt8>) -> Response? {
        relay.send(piece)
        return nil
    }

    func finish(_ responder: Responder) { relay.endRequest() }

    func fail(_ failure: RequestFailure) -> Response { style.response(for: RequestError(failure)) }

    func takeResponse() -> Response? {
        switch relay.takeAnswer() {
        case nil:
            nil
        case .failed(let failure):
            style.response(for: .noAnswer(failure))
        case .whole(let head, let body):
            finished(Response(status: head.status, body: body), with: head)
        case .begun(let head):
            finished(
                Response(status: head.status, headers: [:]) { self.relay.nextPieceOfAnswer() }, with: head)
        }
    }

    private func finished(_ response: consuming Response, with head: AnswerHead) -> Response {
        for (name, value) in head.forwarded { response.addHeader(name, value) }
        return style.finished(response)
    }
}

extension RequestError {
    /// libcurl's own message would give away the upstream's address.
    fileprivate static func noAnswer(_ failure: NoReply) -> Self {
        let problem =
            switch failure.cause {
            case .unreachable: "cannot be reached"
            case .tls: "failed its TLS handshake"
            case .timeout: "did not answer in time"
            case .interrupted: "gave no complete answer"
            }
        return Self(
            failure.cause == .timeout ? 504 : 502, .noUpstream, "the pass_through upstream \(problem)")
    }
}
