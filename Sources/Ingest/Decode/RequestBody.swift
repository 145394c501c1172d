import WeirCompression
import WeirHTTP
import WeirLineProtocol
import WeirPlatform

/// A loop's inflaters. Most bodies inflate in a single step, so one spare is enough.
final class InflaterPool {
    let forMembers = MemberInflater()
    private var spare: Inflater?

    func take(_ format: Inflater.Format) -> Inflater {
        guard let inflater = spare.take() else { return Inflater(format) }
        inflater.reset(format)
        return inflater
    }

    func giveBack(_ inflater: Inflater) { spare = inflater }
}

/// A write's body, from the bytes on the wire to its text, within the limits on its size.
struct WriteBody {
    /// zlib's state and window, and the buffer that it fills.
    private static let inflaterBytes = 104 << 10

    /// Whole once `isInflated`, and all of the body has been appended.
    private(set) var text: [UInt8] = []
    /// How many lines `text` seems to have. It stays 0 unless it was asked for.
    private(set) var lineFeeds = 0

    private let limits: SizeLimits
    private let countsLines: Bool
    private let statedLength: Int?
    /// Nil for plain text, and once it is all inflated.
    private var format: Inflater.Format?
    private var compressed: [UInt8] = []
    private var inflatedUpTo = 0
    private var inflater: Inflater?

    init(_ head: RequestHead, limits: SizeLimits, countsLines: Bool) throws(RequestRefusal) {
        self.limits = limits
        self.countsLines = countsLines
        format = try Self.format(of: head)
        switch head.framing {
        case .unstated:
            throw .unknownLength
        case .chunked:
            statedLength = nil
        case .length(let bytes):
            statedLength = bytes
            try check(received: bytes)
        }
    }

    var isInflated: Bool { format == nil }

    var heldBytes: Int { compressed.count + text.count + (inflater == nil ? 0 : Self.inflaterBytes) }

    /// Takes a last piece that is all of the text, and keeps no copy. False, and nothing changes, for
    /// any other.
    mutating func takeInPlace(_ lastPiece: Span<UInt8>) -> Bool {
        guard format == nil, lastPiece.count == statedLength else { return false }
        if countsLines { lineFeeds = lastPiece.newlineCount }
        return true
    }

    /// Copies what was taken in place, for work that goes on after the loop has reused its buffer.
    mutating func keep(_ whole: Span<UInt8>) { text = Array(whole) }

    mutating func append(_ piece: Span<UInt8>) throws(RequestRefusal) {
        try check(received: heldBytes + piece.count)
        if format == nil {
            Self.append(piece, to: &text, expecting: statedLength)
            if countsLines { lineFeeds += piece.newlineCount }
        } else {
            Self.append(piece, to: &compressed, expecting: statedLength)
        }
    }

    /// Does about `sliceBytes` of work. Call it until `isInflated`.
    mutating func inflate(sliceBytes: Int, using pool: InflaterPool) throws(RequestRefusal) {
        guard let format, !compressed.isEmpty else { return self.format = nil }
        if format == .gzip, inflater == nil, inflateAtOnce(sliceBytes: sliceBytes, using: pool) { return }
        let inflater = inflater ?? pool.take(format)
        self.inflater = inflater
        let (input, start) = (compressed, text.count)
        let slice = inflatedUpTo..<min(input.count, inflatedUpTo + sliceBytes)
        // One byte more than the limit is enough to know that it is passed.
        let room = min(sliceBytes - 1, limits.inflated.bytes - start) + 1
        do {
            inflatedUpTo += try inflater.inflate(input.span.extracting(slice), into: &text, limit: room)
        } catch {
            throw .brokenCompression(format, cause: error.description)
        }
        try limits.inflated.check(text.count)
        if countsLines { lineFeeds += text.span.extracting(droppingFirst: start).newlineCount }

        guard inflatedUpTo == input.count, text.count - start < room else { return }
        guard inflater.isComplete else { throw .brokenCompression(format, cause: "it is cut short") }
        pool.giveBack(inflater)
        (self.format, self.inflater, compressed) = (nil, nil, [])
    }

    mutating func discard() { (text, compressed, inflater) = ([], [], nil) }

    /// False, and nothing changes, unless the body is one sound member of a slice, or four once inflated.
    private mutating func inflateAtOnce(sliceBytes: Int, using pool: InflaterPool) -> Bool {
        let input = compressed
        guard input.count <= sliceBytes,
            let whole = pool.forMembers.text(
                of: input.span, limit: min(sliceBytes * 4, limits.inflated.bytes))
        else { return false }
        (text, format, compressed) = (whole, nil, [])
        if countsLines { lineFeeds = whole.span.newlineCount }
        return true
    }

    private func check(received bytes: Int) throws(RequestRefusal) {
        try limits.onTheWire.check(bytes)
        if format == nil { try limits.inflated.check(bytes) }
    }

    /// Room grows with what has arrived, never with what a client merely announces.
    private static func append(_ piece: Span<UInt8>, to bytes: inout [UInt8], expecting total: Int?) {
        let needed = bytes.count + piece.count
        if needed > bytes.capacity, let total { bytes.reserveCapacity(min(total, needed * 8)) }
        bytes.append(piece)
    }

    private static func format(of head: RequestHead) throws(RequestRefusal) -> Inflater.Format? {
        guard let name = head["content-encoding"], !name.isEmpty, !name.equalsIgnoringCase("identity") else {
            return nil
        }
        if name.equalsIgnoringCase("gzip") || name.equalsIgnoringCase("x-gzip") { return .gzip }
        guard name.equalsIgnoringCase("deflate") else { throw .unknownEncoding }
        return .deflate
    }
}
