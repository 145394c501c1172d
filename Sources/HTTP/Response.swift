/// An answer. The server adds `Date`, `Connection`, and the header that frames the body.
public struct Response {
    /// What a streamed body has to give when it is asked.
    public enum Piece {
        case bytes([UInt8])
        /// Nothing now. It is asked again in a tenth of a second, or when a `ProxiedExchange` wakes it.
        case later
        case end
        /// Cuts the connection, so that the client can tell that the body is incomplete.
        case failed
    }

    public let status: Int
    public private(set) var body: [UInt8]
    /// Already as they are sent, so that an answer made once costs one copy each time it is used.
    private(set) var headerLines: [UInt8] = []
    private(set) var nextPiece: (() -> Piece)?

    /// Ends the connection after this answer.
    public var closesConnection = false

    public init(status: Int, headers: KeyValuePairs<String, String> = [:], body: [UInt8] = []) {
        self.status = status
        self.body = body
        for (name, value) in headers { addHeader(name, value) }
    }

    public init(status: Int, contentType: String, text: String) {
        self.init(status: status, headers: ["Content-Type": contentType], body: Array(text.utf8))
    }

    /// `next` is called on the loop, and only as fast as the client reads. It is released when the body
    /// ends, the client goes, or the server stops.
    public init(status: Int, headers: KeyValuePairs<String, String>, streaming next: @escaping () -> Piece) {
        self.init(status: status, headers: headers)
        nextPiece = next
    }

    /// Sends a long body in pieces, and keeps `owner` alive until the client has read it. The connection
    /// then holds one piece, and `owner` can account for the rest.
    public mutating func streamBodyIfLong(keepingAlive owner: AnyObject) {
        let pieceBytes = 64 << 10
        guard body.count > pieceBytes else { return }
        var rest = body[...]
        body = []
        nextPiece = {
            withExtendedLifetime(owner) {
                defer { rest = rest.dropFirst(pieceBytes) }
                return rest.isEmpty ? .end : .bytes(Array(rest.prefix(pieceBytes)))
            }
        }
    }

    /// Bytes outside printable ASCII become `?`, so that no value can start another header.
    public mutating func addHeader(_ name: String, _ value: String) {
        headerLines += name.utf8
        headerLines += ": ".utf8
        headerLines += value.utf8.lazy.map { (32..<127).contains($0) ? $0 : UInt8(ascii: "?") }
        headerLines += "\r\n".utf8
    }

    /// The value of a header that was added under exactly this name.
    public func header(_ name: String) -> String? {
        let prefix = Array("\(name): ".utf8)
        let line = headerLines.split(separator: .lineFeed).first { $0.starts(with: prefix) }
        return line?.dropFirst(prefix.count).dropLast().text
    }
}
