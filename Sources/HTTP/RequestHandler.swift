import WeirPlatform

/// Whose requests a connection carries. When connections run short, the owner with the most loses one.
public typealias Owner = ObjectIdentifier

/// Handles requests. Each loop has its own, and calls it on its thread only.
public protocol RequestHandler: AnyObject {
    /// Called once the head is whole, before any of the body is read.
    func receive(_ head: RequestHead, from peer: IPAddress) -> Reception

    /// Builds the response to a request whose head was refused. `head` has what could be read of it.
    func response(to failure: RequestFailure, of head: RequestHead, from peer: IPAddress) -> Response

    /// Asked of a request that arrives past the connection limit. One with no owner is refused.
    func owner(of head: RequestHead) -> Owner?

    /// The loop is about to end, so any timer on it must be closed.
    func close()
}

extension RequestHandler {
    public func close() {}

    public func owner(of head: RequestHead) -> Owner? { nil }

    public func response(to failure: RequestFailure, of head: RequestHead, from peer: IPAddress) -> Response {
        Response(failure)
    }
}

public enum Reception {
    /// Answers at once. The body, if there is one, is thrown away.
    case answer(Response)
    case accept(any Exchange)
    case proxy(any ProxiedExchange)

    /// Reads a small body whole, then calls `serve`. A body over `limit` bytes gets 413.
    public static func collect(
        upTo limit: Int, then serve: @escaping (_ body: [UInt8], Responder) -> Void
    ) -> Reception {
        .accept(CollectedBody(limit: limit, serve: serve))
    }
}

/// One accepted request. It gets the pieces of its body, then either `finish` or `fail`. If the client
/// goes before the body is whole, it is only released.
public protocol Exchange: AnyObject {
    var owner: Owner? { get }

    /// Whether the finished request waits for the loop's time, and has had no effect yet. While it does, it
    /// may still get `fail`, so that its connection can go to another owner.
    var isWaitingForTurn: Bool { get }

    /// Returns an answer to refuse the request there and then, which ends the calls.
    func receive(_ piece: Span<UInt8>) -> Response?

    /// The body is whole. The connection's next request waits until `responder` is used.
    func finish(_ responder: Responder)

    /// Replaces the last `receive` and `finish` when they would come together. An exchange that
    /// implements it can read a short body in place, with no copy.
    func finish(with lastPiece: Span<UInt8>, _ responder: Responder)

    func fail(_ failure: RequestFailure) -> Response
}

extension Exchange {
    public var owner: Owner? { nil }
    public var isWaitingForTurn: Bool { false }

    public func finish(with lastPiece: Span<UInt8>, _ responder: Responder) {
        receiveThenFinish(lastPiece, responder)
    }

    public func receiveThenFinish(_ lastPiece: Span<UInt8>, _ responder: Responder) {
        guard var refusal = receive(lastPiece) else { return finish(responder) }
        refusal.closesConnection = true
        responder.respond(refusal)
    }
}

/// The way to answer one request: at once or later, from any thread. Only the first answer counts, and
/// it is dropped if the connection has closed.
public struct Responder: Sendable {
    /// What a responder answers to: a connection, or a test.
    public protocol Recipient: AnyObject, Sendable {
        func deliver(_ response: Response, toRequest number: Int)
    }

    private let recipient: any Recipient
    private let requestNumber: Int

    public init(to recipient: any Recipient, requestNumber: Int) {
        self.recipient = recipient
        self.requestNumber = requestNumber
    }

    /// A streamed body moves to the connection's loop, so the calling thread must leave its state alone.
    public func respond(_ response: Response) { recipient.deliver(response, toRequest: requestNumber) }
}

extension Response {
    init(_ failure: RequestFailure) {
        self.init(status: failure.status, contentType: "text/plain", text: failure.message + "\n")
        if status == 503 { addHeader("Retry-After", "1") }
    }
}

private final class CollectedBody: Exchange {
    private let limit: Int
    private let serve: ([UInt8], Responder) -> Void
    private var body: [UInt8] = []

    init(limit: Int, serve: @escaping ([UInt8], Responder) -> Void) {
        self.limit = limit
        self.serve = serve
    }

    func receive(_ piece: Span<UInt8>) -> Response? {
        guard piece.count <= limit - body.count else {
            return fail(RequestFailure(status: 413, message: "the body is larger than \(limit) bytes"))
        }
        body.append(piece)
        return nil
    }

    func finish(_ responder: Responder) { serve(body, responder) }

    func fail(_ failure: RequestFailure) -> Response { Response(failure) }
}
