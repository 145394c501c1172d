import WeirPlatform

public struct OutgoingRequest: Sendable {
    public var method: String
    public var url: String
    public var headers: [(name: String, value: String)]
    /// In pieces, which are sent one after another without being joined.
    public var body: [[UInt8]]
    /// For the whole exchange. Nil waits for ever, as a stream needs.
    public var timeout: Duration?
    /// If set, only the certificates in this file are trusted.
    public var caFile: String?
    /// For an answer that is expected to be longer than its caller's usual limit.
    public var maxReplyBytes: Int?

    public init(
        method: String = "GET", url: String, headers: [(name: String, value: String)] = [],
        body: [UInt8] = [],
        timeout: Duration? = .seconds(30), caFile: String? = nil
    ) {
        self.method = method
        self.url = url
        self.headers = headers
        self.body = [body]
        self.timeout = timeout
        self.caFile = caFile
    }
}

public struct Reply: Equatable, Sendable {
    public var status: Int
    /// Cut short if it is very long.
    public var body: [UInt8]
    public var contentType: String
    public var retryAfter: Duration?
    /// Where a redirect points. It is never followed.
    public var location: String?

    public init(
        status: Int, body: [UInt8] = [], contentType: String = "", retryAfter: Duration? = nil,
        location: String? = nil
    ) {
        self.status = status
        self.body = body
        self.contentType = contentType
        self.retryAfter = retryAfter
        self.location = location
    }

    public var isSuccess: Bool { (200..<300).contains(status) }
}

/// A request that got no answer.
public struct NoReply: Error, Equatable, Sendable, CustomStringConvertible {
    public enum Cause: Sendable {
        case unreachable, tls, timeout
        /// The connection was lost, or a write to a file upstream failed.
        case interrupted
    }

    public var cause: Cause
    public var description: String
    /// Why `connect` failed, if it did. libcurl's own message leaves this out.
    public var connectError: Errno?

    public init(_ cause: Cause, _ description: String, connectError: Errno? = nil) {
        self.cause = cause
        self.connectError = connectError
        self.description = description
    }
}

/// Escapes all but letters, digits and `-._~`, so the result is safe in a URL and as a file's name.
public func percentEncoded(_ text: String) -> String {
    text.utf8.map { byte in
        let scalar = Unicode.Scalar(byte)
        let isPlain = byte < 0x80 && (scalar.properties.isAlphabetic || "0123456789-._~".utf8.contains(byte))
        return isPlain ? String(scalar) : (byte < 16 ? "%0" : "%") + String(byte, radix: 16, uppercase: true)
    }.joined()
}
