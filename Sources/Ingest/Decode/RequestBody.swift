import WeirHPKE
import WeirHTTP
import WeirPlatform

/// A write's body, from the bytes on the wire to those that its decoder reads, within the size limits.
///
/// A sender compresses before it encrypts, so the order here is: receive, decrypt, decompress.
struct RequestBody: ~Copyable {
    /// What the decoder reads. It is complete once `prepareSlice` has returned true.
    private(set) var bytes: [UInt8] = []

    private let limits: SizeLimits
    private let contentLength: Int?
    /// Nil for a body that is not sealed, or no longer is.
    private var opener: Opener?
    /// Nil for a body that is not compressed, or no longer is.
    private var decompressor: (any Decompressor)?
    private var decompressorBytes = 0
    /// The body while it is sealed or compressed.
    private var encoded: [UInt8] = []

    init(framing: RequestHead.Framing, opener: Opener?, decompressor: (any Decompressor)?, limits: SizeLimits)
        throws(RequestError)
    {
        let length: Int? =
            switch framing {
            case .unstated: throw .unknownLength
            case .chunked: nil
            case .length(let length): length
            }
        if let length {
            try Self.check(
                length, against: limits, isCompressed: decompressor != nil, isSealed: opener != nil)
        }
        self.limits = limits
        self.opener = opener
        self.decompressor = decompressor
        contentLength = length
    }

    var heldBytes: Int { encoded.count + bytes.count + decompressorBytes }

    /// Whether `piece` is the whole body and needs no preparing, so that it can be decoded without a copy.
    func canDecodeInPlace(_ piece: Span<UInt8>) -> Bool {
        isPrepared && piece.count == contentLength
    }

    mutating func append(_ piece: Span<UInt8>) throws(RequestError) {
        try Self.check(
            heldBytes + piece.count, against: limits, isCompressed: decompressor != nil, isSealed: isSealed)
        if isPrepared {
            Self.append(piece, to: &bytes, expecting: contentLength)
        } else {
            Self.append(piece, to: &encoded, expecting: contentLength)
        }
    }

    /// Whether `bytes` is all that has been received, with nothing left to undo.
    var isPrepared: Bool { decompressor == nil && !isSealed }

    var isSealed: Bool { opener != nil }

    /// Does about `sliceBytes` of work on the received body. Returns whether it is now ready to decode.
    mutating func prepareSlice(sliceBytes: Int, pool: InflaterPool) throws(RequestError) -> Bool {
        guard try openSlice(sliceBytes: sliceBytes) else { return false }
        guard var decompressor = decompressor.take(), !encoded.isEmpty else { return true }
        let input = encoded
        let isFinished = try decompressor.decompressSlice(
            of: input.span, into: &bytes, sliceBytes: sliceBytes, limit: limits.inflated, pool: pool)
        decompressorBytes = isFinished ? 0 : decompressor.heldBytes
        if isFinished { encoded = [] } else { self.decompressor = decompressor }
        return isFinished
    }

    mutating func discard() {
        (bytes, encoded, opener, decompressor, decompressorBytes) = ([], [], nil, nil, 0)
    }

    /// Returns whether the body is open.
    private mutating func openSlice(sliceBytes: Int) throws(RequestError) -> Bool {
        guard isSealed else { return true }
        do {
            guard try opener?.openSlice(of: &encoded, sliceBytes: sliceBytes) == true else { return false }
        } catch {
            throw .badSeal
        }
        opener = nil
        if decompressor == nil { swap(&bytes, &encoded) }
        return true
    }

    private static func check(
        _ receivedBytes: Int, against limits: SizeLimits, isCompressed: Bool, isSealed: Bool
    ) throws(RequestError) {
        try limits.received.check(receivedBytes)
        guard !isCompressed else { return }
        try limits.inflated.check(receivedBytes - (isSealed ? HPKE.overheadBytes : 0))
    }

    /// The buffer grows with what has arrived, never with what a client merely announces.
    private static func append(_ piece: Span<UInt8>, to bytes: inout [UInt8], expecting total: Int?) {
        let needed = bytes.count + piece.count
        if needed > bytes.capacity, let total { bytes.reserveCapacity(min(total, needed * 8)) }
        bytes.append(piece)
    }
}
