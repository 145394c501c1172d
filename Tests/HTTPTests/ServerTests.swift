import Glibc
import Testing
import WeirHTTP
import WeirPlatform

/// What the client port cannot show. The end-to-end tests have the rest of the server.
struct ServerTests {
    @Test func `an answer may come later from another thread, and only the first counts`() throws {
        let (responders, arrived) = (Locked<[Responder]>([]), Signal())
        let text = try exchange("GET /a HTTP/1.1\r\n\r\nGET /b HTTP/1.1\r\nConnection: close\r\n\r\n") { _ in
            .collect(upTo: 0) { _, responder in
                responders.withLock { $0.append(responder) }
                arrived.notify()
            }
        } meanwhile: {
            for status in [200, 202] {
                _ = arrived.wait(upTo: .seconds(30))
                // The first request's responder is used again while the second is waiting.
                for responder in responders.withLock({ $0 }) { responder.respond(Response(status: status)) }
            }
        }
        #expect(
            text.split(separator: "\r\n").filter { $0.hasPrefix("HTTP/") } == [ok, "HTTP/1.1 202 Accepted"])
    }

    @Test(arguments: [
        ("1.1", false, "\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n"),
        ("1.1", true, "\r\n\r\n2\r\nab\r\n1\r\nc\r\n"),
        ("1.0", false, "\r\n\r\nabc"),
    ])
    func `a streamed body is framed for its client, and left open if it fails`(
        version: String, fails: Bool, ending: String
    ) throws {
        let text = try exchange("GET / HTTP/\(version)\r\n\r\n") { _ in
            var pieces: [Response.Piece] = [.bytes([97, 98]), .later, .bytes([]), .bytes([99])]
            return .answer(
                Response(status: 200, headers: [:]) {
                    pieces.isEmpty ? (fails ? .failed : .end) : pieces.removeFirst()
                })
        }
        #expect(text.hasSuffix(ending))
    }

    @Test func `an answer larger than the socket's buffers arrives whole`() throws {
        let body = String(repeating: "0123456789", count: 700_000)
        let text = try exchange("GET / HTTP/1.0\r\n\r\n") { _ in
            .answer(Response(status: 200, body: Array(body.utf8)))
        }
        let isWhole = text.utf8.suffix(body.utf8.count + 1).elementsEqual("\n\(body)".utf8)
        #expect(isWhole)
    }

    @Test func `a header's value cannot start another header`() {
        #expect(Response(status: 200, headers: ["A": "b\r\nSet-Cookie: c"]).header("A") == "b??Set-Cookie: c")
    }

    @Test func `a port cannot be shared`() throws {
        let first = try Listener(on: SocketAddress(host: "127.0.0.1", port: 0))
        let error = #expect(throws: NetworkError.self) { try Listener(on: first.address) }
        #expect(error?.description == "cannot listen on \(first.address): Address already in use")
    }
}

private let ok: Substring = "HTTP/1.1 200 OK"

private final class Handler: RequestHandler {
    let route: (RequestHead) -> Reception

    init(route: @escaping (RequestHead) -> Reception) { self.route = route }

    func receive(_ head: RequestHead, from peer: IPAddress) -> Reception { route(head) }
}

/// Sends `request` to a new server, and returns all that comes back until the connection closes.
private func exchange(
    _ request: String, route: @escaping @Sendable (RequestHead) -> Reception, meanwhile: () -> Void = {}
) throws -> String {
    let anyPort = try SocketAddress(host: "127.0.0.1", port: 0)
    let server = try HTTPServer(name: "test", listener: Listener(on: anyPort), logger: .silent) { _ in
        Handler(route: route)
    }
    defer { server.stop(within: .zero) }

    let client = socket(AF_INET, CInt(SOCK_STREAM.rawValue), 0)
    defer { close(client) }
    var timeout = timeval(tv_sec: 30, tv_usec: 0)
    setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &timeout, socklen_t(MemoryLayout<timeval>.size))
    var address = sockaddr_in()
    (address.sin_family, address.sin_port) = (sa_family_t(AF_INET), server.address.port.bigEndian)
    address.sin_addr.s_addr = inet_addr("127.0.0.1")
    let connected = withUnsafeBytes(of: address) { bytes in
        connect(client, bytes.assumingMemoryBound(to: sockaddr.self).baseAddress, socklen_t(bytes.count))
    }
    try #require(connected == 0 && send(client, request, request.utf8.count, 0) == request.utf8.count)
    meanwhile()

    var (received, buffer) = ([UInt8](), [UInt8](repeating: 0, count: 1 << 16))
    while case let count = recv(client, &buffer, buffer.count, 0), count != 0 {
        try #require(count > 0)
        received += buffer[..<count]
    }
    return received[...].text
}
