import Testing
import WeirPlatform

@testable import WeirHTTP

private let post = "POST /w HTTP/1.1\r\n"
private let chunked = post + "Transfer-Encoding: chunked\r\n\r\n"

private let wellFormed: [(stream: String, requests: [String])] = [
    ("GET /ping HTTP/1.1\r\nHost: a\r\n\r\n", ["/ping:"]),
    ("GET /ping HTTP/1.0\n\n", ["/ping:"]),
    ("OPTIONS * HTTP/1.1\r\n\r\n", ["*:"]),
    ("GET http://host:1/ping?a=b HTTP/1.1\r\n\r\n", ["/ping:"]),
    (post + "Content-Length: 3\r\n\r\nabc", ["/w:abc"]),
    (post + "content-LENGTH:\t003 \r\nContent-Type:\r\n\r\nabc", ["/w:abc"]),
    (post + "Content-Length: 3\r\nContent-Length: 3\r\n\r\nabc", ["/w:abc"]),
    (post + "Content-Length: 4\r\n\r\nabc", []),
    (post + "Content-Length: 2\r\n\r\n\n\n\r\nGET /next HTTP/1.1\r\n\r\n", ["/w:\n\n", "/next:"]),
    (chunked + "3\r\nabc\r\nA\r\n0123456789\r\n0\r\n\r\n", ["/w:abc0123456789"]),
    (chunked + "01 ;a=\"b\"\r\nx\r\n0\r\nSum: 1\r\n\r\nGET /next HTTP/1.1\r\n\r\n", ["/w:x", "/next:"]),
    (chunked + "0\r\n\r\n", ["/w:"]),
]

private let refused: [(stream: String, failure: RequestFailure)] = [
    ("\u{16}\u{3}\u{1}", .unexpectedTLS),
    ("{\"a\": 1}", .notHTTP),
    ("GET /\r\n\r\n", .badRequestLine),
    ("GET  / HTTP/1.1\r\n\r\n", .badRequestLine),
    ("GET ping HTTP/1.1\r\n\r\n", .badRequestLine),
    ("GET http: HTTP/1.1\r\n\r\n", .badRequestLine),
    ("POST /write?db=Home Assistant HTTP/1.1\r\n\r\n", .badRequestLine),
    ("PRI * HTTP/2.0\r\n\r\n", .unsupportedVersion),
    (post + "Content-Length : 3\r\n\r\nabc", .badHeader),
    (post + "A: b\r\n folded\r\n\r\n", .badHeader),
    (post + "A: b\rContent-Length: 3\r\n\r\n", .badHeader),
    (post + "A: \0\r\n\r\n", .badHeader),
    (post + ": b\r\n\r\n", .badHeader),
    (post + "Content-Length: +3\r\n\r\nabc", .badLength),
    (post + "Content-Length: 3, 3\r\n\r\nabc", .badLength),
    (post + "Content-Length:\r\n\r\n", .badLength),
    (post + "Content-Length: 9223372036854775808\r\n\r\n", .badLength),
    (post + "Content-Length: 3\r\nContent-Length: 4\r\n\r\nabcd", .badLength),
    (post + "Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n", .conflictingFraming),
    (post + "Transfer-Encoding: gzip, chunked\r\n\r\n", .badTransferEncoding),
    (post + "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n", .badTransferEncoding),
    ("POST /w HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", .badTransferEncoding),
    (post + "Expect: a pony\r\n\r\n", .unknownExpectation),
    (chunked + "\r\n", .badChunk),
    (chunked + "0x3\r\nabc\r\n", .badChunk),
    (chunked + "3\nabc\r\n", .badChunk),
    (chunked + "3;a\nb\r\nabc\r\n", .badChunk),
    (chunked + "3\r\nabcd\r\n", .badChunk),
    (chunked + "8000000000000000\r\n", .badChunk),
    (chunked + "0\r\n\n", .badChunk),
]

struct RequestParserTests {
    @Test(arguments: wellFormed)
    func `requests are found in a stream`(stream: String, requests: [String]) {
        let parsed = Parsed(stream)
        #expect(parsed.failure == nil)
        #expect(parsed.summary == requests)
    }

    @Test(arguments: refused)
    func `what is malformed or ambiguous is refused with its cause`(stream: String, failure: RequestFailure) {
        #expect(Parsed(stream).failure == failure)
    }

    @Test(arguments: [
        ("1.1", "", true), ("1.1", "Close", false), ("1.1", "TE, close", false), ("1.0", "", false),
        ("1.0", "Keep-Alive", true), ("1.0", "keep-alive, close", false),
    ])
    func `the version and Connection decide whether it stays open`(
        version: String, header: String, open: Bool
    ) {
        let head = Parsed("GET / HTTP/\(version)\r\nConnection: \(header)\r\n\r\n").requests.first?.head
        #expect(head?.keepsAlive == open)
    }

    @Test func `a head may be 32 KiB and no more`() {
        func head(bytes: Int) -> String {
            post + "A: " + String(repeating: "a", count: bytes - post.utf8.count - 7) + "\r\n\r\n"
        }
        #expect(Parsed(head(bytes: 32_768)).summary == ["/w:"])
        #expect(Parsed(head(bytes: 32_769)).failure == .headTooLarge)
    }

    @Test func `chunk framing is bounded, but not the number of chunks`() {
        let filler = String(repeating: "0", count: 40_000)
        for endless in [filler, "1;" + filler, "0\r\nA: " + filler] {
            #expect(Parsed(chunked + endless).failure == .badChunk)
        }
        let tiny = String(repeating: "1\r\n0\r\n", count: 40_000)
        #expect(Parsed(chunked + tiny + "0\r\n\r\n").summary == ["/w:" + filler])
    }

    @Test func `token characters are those of RFC 9110`() {
        let expected = "!#$%&'*+-.0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ^_`abcdefghijklmnopqrstuvwxyz|~"
        #expect((0...UInt8.max).filter(\.isTokenCharacter) == Array(expected.utf8))
    }

    @Test(arguments: [
        ("db=a", "a"), ("adb=x&dbs=y&db=a&db=b", "a"), ("db=Home+Assistant", "Home Assistant"),
        ("db=a%2Fb%c3%a9", "a/bé"), ("db=100%&x", "100%"), ("db=%zz%4", "%zz%4"), ("db=a=b;c", "a=b;c"),
        ("&&db", ""), ("db=", ""), ("d", nil), ("", nil),
    ])
    func `a parameter is found and decoded`(query: String, value: String?) {
        #expect(Parameters(Array(query.utf8)[...])["db"]?.text == value)
    }

    @Test(arguments: 0..<UInt64(4))
    func `a stream parses the same however it is cut`(seed: UInt64) {
        var random = SeededRandom(seed: seed)
        let samples = wellFormed.map(\.stream) + wellFormed.map(\.stream) + refused.map(\.stream)
        let troublesome = Array("\r\n :;0f\t\0".utf8)
        for _ in 0..<1000 {
            var stream = Array(samples.shuffled(using: &random).prefix(3).joined().utf8)
            for _ in 0..<Int.random(in: 0...2, using: &random) {
                stream[.random(in: stream.indices, using: &random)] = troublesome.shuffled(using: &random)[0]
            }
            let longest = [1, 3, 40].shuffled(using: &random)[0]
            var (pieces, rest) = ([ArraySlice<UInt8>](), stream[...])
            while !rest.isEmpty {
                let piece = rest.prefix(.random(in: 1...longest, using: &random))
                pieces.append(piece)
                rest = rest.dropFirst(piece.count)
            }
            #expect(Parsed(pieces: pieces) == Parsed(pieces: [stream[...]]), "\(pieces.map(\.text))")
        }
    }
}

@Test(arguments: 0..<11)
func `a control character is found wherever it stands`(position: Int) {
    let wrong = (UInt8.min ... .max).filter { byte in
        var text = [UInt8](repeating: 0xFF, count: 11)
        text[position] = byte
        return text.span.nextControl(from: 0) != (byte.isControl ? position : 11)
            || text.span.endOfWord(from: 0) != (byte.isControl || byte.isBlank ? position : 11)
    }
    #expect(wrong.isEmpty)
}
