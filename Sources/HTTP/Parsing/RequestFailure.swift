/// Why the server refused a request. The connection closes after the answer. A message never quotes
/// the request, which may hold a secret.
public struct RequestFailure: Error, Equatable, Sendable {
    public let status: Int
    public let message: String

    static func malformed(_ message: String) -> Self { Self(status: 400, message: message) }

    static let notHTTP = malformed("this is not an HTTP/1.1 request")
    static let unexpectedTLS = malformed("this port speaks plain HTTP; use http:// and not https://")
    static let badRequestLine = malformed(
        "the request line is not METHOD /path HTTP/1.1; a space in the URL must be written %20")
    static let badHeader = malformed("a header is not Name: value on one line")
    static let badLength = malformed("Content-Length is not one whole number")
    static let conflictingFraming = malformed("Content-Length and Transfer-Encoding conflict; send one")
    static let badTransferEncoding = malformed("Transfer-Encoding can only be chunked, and needs HTTP/1.1")
    static let badChunk = malformed("the chunked body is malformed")

    static let headTooSlow = Self(status: 408, message: "the request's head took longer than read_timeout")
    static let bodyTooSlow = Self(status: 408, message: "the body came too slowly for read_timeout")
    static let unknownExpectation = Self(status: 417, message: "Expect can only be 100-continue")
    static let headTooLarge = Self(status: 431, message: "the request's head is larger than 32KiB")
    static let outOfMemory = Self(status: 503, message: "request memory (max_in_flight) is used up")
    static let tooManyConnections = Self(status: 503, message: "too many connections (max_connections)")
    static let unsupportedVersion = Self(status: 505, message: "only HTTP/1.0 and HTTP/1.1 are spoken here")
}
