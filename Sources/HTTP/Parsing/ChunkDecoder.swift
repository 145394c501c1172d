/// Takes the framing off a chunked body. Extensions and trailers are checked and dropped. Unlike a
/// head's, its lines must end in CRLF: parsers that differ on this can be made to split a body differently.
struct ChunkDecoder {
    private enum State: Equatable {
        case sizeStart, size, afterSize, chunkExtension, sizeLineFeed
        case data, dataReturn, dataLineFeed
        case trailerStart, trailer, trailerLineFeed, lastLineFeed, done
    }

    private var state = State.sizeStart
    /// The size read so far, then what is left of the chunk.
    private var size = 0
    /// How many more bytes of framing are allowed, since they do not count towards the body's limit. Each
    /// byte of data raises the allowance, so a body of any length passes if its chunks are ordinary.
    private var framingAllowance = RequestParser.maxHeadBytes

    mutating func next(in input: Span<UInt8>, at offset: inout Int) throws(RequestFailure)
        -> RequestParser.Event
    {
        while offset < input.count {
            if state == .data {
                let piece = offset..<offset + min(size, input.count - offset)
                offset = piece.upperBound
                size -= piece.count
                framingAllowance = min(framingAllowance + 32 * piece.count, RequestParser.maxHeadBytes)
                if size == 0 { state = .dataReturn }
                return .body(piece)
            }
            guard framingAllowance > 0, let next = state(after: input[offset]) else { throw .badChunk }
            framingAllowance -= 1
            offset += 1
            state = next
            if state == .done { return .end }
        }
        return .needMore
    }

    /// Nil where the byte cannot come next.
    private mutating func state(after byte: UInt8) -> State? {
        switch state {
        case .sizeStart, .size:
            guard let digit = byte.hexadecimalValue else {
                return state == .size ? Self.state(afterSize: byte) : nil
            }
            guard size <= Int.max >> 4 else { return nil }
            size = size << 4 | Int(digit)
            return .size
        case .afterSize:
            return Self.state(afterSize: byte)
        case .chunkExtension:
            return byte == .carriageReturn ? .sizeLineFeed : byte.isControl ? nil : .chunkExtension
        case .sizeLineFeed:
            return byte != .lineFeed ? nil : size == 0 ? .trailerStart : .data
        case .dataReturn:
            return byte == .carriageReturn ? .dataLineFeed : nil
        case .dataLineFeed:
            return byte == .lineFeed ? .sizeStart : nil
        case .trailerStart:
            return byte == .carriageReturn ? .lastLineFeed : byte.isTokenCharacter ? .trailer : nil
        case .trailer:
            return byte == .carriageReturn ? .trailerLineFeed : byte.isControl ? nil : .trailer
        case .trailerLineFeed:
            return byte == .lineFeed ? .trailerStart : nil
        case .lastLineFeed:
            return byte == .lineFeed ? .done : nil
        case .data, .done:
            return nil
        }
    }

    private static func state(afterSize byte: UInt8) -> State? {
        if byte == .carriageReturn { return .sizeLineFeed }
        if byte == UInt8(ascii: ";") { return .chunkExtension }
        return byte.isBlank ? .afterSize : nil
    }
}
