import WeirHTTP
import WeirPlatform

/// A write's body, from the bytes on the wire to those that its decoder reads, within the size limits.
///
/// A sender compresses before it encrypts, so the order here is: receive, decrypt, decompress. weir takes
/// no encrypted bodies yet; that step belongs at the start of `prepareSlice`.
struct RequestBody: ~Copyable {
    /// What the decoder reads. It is complete once `prepareSlice` has returned true.
    private(set) var bytes: [UInt8] = []

    private let limits: SizeLimits
    private let contentLength: Int?
    /// Nil for a body that is not compressed, or no longer is.
    private var decompressor: (any Decompressor)?
    private var decompressorBytes = 0
    private var compressed: [UInt8] = []

    init(framing: RequestHead.Framing, decompressor: (any Decompressor)?, limits: SizeLimits)
        throws(RequestError)
    {
        let length: Int? =
            switch framing {
            case .unstated: throw .unknownLength
            case .chunked: nil
            case .length(let length): length
            }
        if let length { try Self.check(length, against: limits, isCompressed: decompressor != nil) }
        self.limits = limits
        self.decompressor = decompressor
        contentLength = length
    }

    var heldBytes: Int { compressed.count + bytes.count + decompressorBytes }

    /// Whether `piece` is the whole body and needs no preparing, so that it can be decoded without a copy.
    func canDecodeInPlace(_ piece: Span<UInt8>) -> Bool {
        decompressor == nil && piece.count == contentLength
    }

    mutating func append(_ piece: Span<UInt8>) throws(RequestError) {
        try Self.check(heldBytes + piece.count, against: limits, isCompressed: decompressor != nil)
        if decompressor == nil {
            Self.append(piece, to: &bytes, expecting: contentLength)
        } else {
            Self.append(piece, to: &compressed, expecting: contentLength)
        }
    }

    /// Whether `bytes` is all that has been received, with nothing left to undo.
    var isPrepared: Bool { decompressor == nil }

    /// Does about `sliceBytes` of work on the received body. Returns whether it is now ready to decode.
    mutating func prepareSlice(sliceBytes: Int, pool: InflaterPool) throws(RequestError) -> Bool {
        guard var decompressor = decompressor.take(), !compressed.isEmpty else { return true }
        let input = compressed
        let isFinished = try decompressor.decompressSlice(
            of: input.span, into: &bytes, sliceBytes: sliceBytes, limit: limits.inflated, pool: pool)
        decompressorBytes = isFinished ? 0 : decompressor.heldBytes
        if isFinished { compressed = [] } else { self.decompressor = decompressor }
        return isFinished
    }

    mutating func discard() { (bytes, compressed, decompressor, decompressorBytes) = ([], [], nil, 0) }

    private static func check(_ receivedBytes: Int, against limits: SizeLimits, isCompressed: Bool)
        throws(RequestError)
    {
        try limits.received.check(receivedBytes)
        if !isCompressed { try limits.inflated.check(receivedBytes) }
    }

    /// The buffer grows with what has arrived, never with what a client merely announces.
    private static func append(_ piece: Span<UInt8>, to bytes: inout [UInt8], expecting total: Int?) {
        let needed = bytes.count + piece.count
        if needed > bytes.capacity, let total { bytes.reserveCapacity(min(total, needed * 8)) }
        bytes.append(piece)
    }
}
