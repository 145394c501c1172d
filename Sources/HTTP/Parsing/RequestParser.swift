/// Finds the requests in a connection's bytes. It does no I/O and keeps no bytes, and gives the same
/// requests however the bytes are cut.
public struct RequestParser: Sendable {
    public enum Event: Equatable, Sendable {
        /// Call again with the bytes from `offset` on, and more after them.
        case needMore
        case head
        /// A piece of the body, as a range of the input.
        case body(Range<Int>)
        case end
    }

    private enum State {
        /// The first `searched` bytes of the head hold no blank line.
        case head(searched: Int)
        case body(remaining: Int)
        case chunked(ChunkDecoder)
    }

    public static let maxHeadBytes = 32 << 10

    private var state = State.head(searched: 0)

    public init() {}

    /// Whether the next event is `end`, whatever the input.
    var isAtEndOfBody: Bool { if case .body(remaining: 0) = state { true } else { false } }

    /// Moves `offset` past what the event used. After a failure the parser must not be used again.
    public mutating func next(
        in input: Span<UInt8>, at offset: inout Int, head: inout RequestHead
    ) throws(RequestFailure) -> Event {
        switch state {
        case .head(let searched):
            return try readHead(in: input, at: &offset, searched: searched, into: &head)
        case .body(remaining: 0):
            state = .head(searched: 0)
            return .end
        case .body(let remaining):
            guard offset < input.count else { return .needMore }
            let piece = offset..<offset + min(remaining, input.count - offset)
            offset = piece.upperBound
            state = .body(remaining: remaining - piece.count)
            return .body(piece)
        case .chunked(var decoder):
            let event = try decoder.next(in: input, at: &offset)
            state = event == .end ? .head(searched: 0) : .chunked(decoder)
            return event
        }
    }

    private mutating func readHead(
        in input: Span<UInt8>, at offset: inout Int, searched: Int, into head: inout RequestHead
    ) throws(RequestFailure) -> Event {
        // Devices that print a body as a line leave its line end before the next request.
        offset = input.skipping(from: offset) { $0 == .carriageReturn || $0 == .lineFeed }
        guard offset < input.count else { return .needMore }
        let text = input.extracting(offset..<min(input.count, offset + Self.maxHeadBytes))

        // Another protocol might wait for an answer and never send a blank line.
        guard text[0].isTokenCharacter else {
            head = RequestHead()
            let tlsHandshake: UInt8 = 22
            throw text[0] == tlsHandshake ? .unexpectedTLS : .notHTTP
        }
        guard let length = Self.endOfHead(in: text, from: searched) else {
            guard text.count < Self.maxHeadBytes else {
                head.parsePartially(text)
                throw .headTooLarge
            }
            // The last two bytes may be the start of the blank line.
            state = .head(searched: max(0, text.count - 2))
            return .needMore
        }
        try head.parse(text.extracting(0..<length))
        offset += length
        state =
            switch head.framing {
            case .unstated: .body(remaining: 0)
            case .length(let bytes): .body(remaining: bytes)
            case .chunked: .chunked(ChunkDecoder())
            }
        return .head
    }

    /// The position after the first blank line.
    static func endOfHead(in text: Span<UInt8>, from start: Int) -> Int? {
        var offset = start
        while let feed = text.nextLineFeed(from: offset) {
            offset = feed + 1
            if let end = text.endOfLine(at: offset) { return end }
        }
        return nil
    }
}
