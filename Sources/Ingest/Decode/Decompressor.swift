import WeirCompression

/// Undoes one `Content-Encoding`. A decompressor is a value that holds its position in one body.
protocol Decompressor {
    /// The memory that it holds between slices, which is charged to the token.
    var heldBytes: Int { get }

    /// Does about `sliceBytes` of work on `input`, which is the whole body in every call, and appends to
    /// `output`. Returns whether it has finished. It throws as soon as the output would pass `limit`.
    mutating func decompressSlice(
        of input: Span<UInt8>, into output: inout [UInt8], sliceBytes: Int, limit: SizeLimit,
        pool: InflaterPool
    ) throws(RequestError) -> Bool
}

/// Decompresses gzip and deflate.
struct ZlibDecompressor: Decompressor {
    /// zlib's state and window, and the buffer that it fills.
    private static let inflaterBytes = 104 << 10

    private let format: Inflater.Format
    private var offset = 0
    private var inflater: Inflater?

    init(_ format: Inflater.Format) { self.format = format }

    var heldBytes: Int { inflater == nil ? 0 : Self.inflaterBytes }

    mutating func decompressSlice(
        of input: Span<UInt8>, into output: inout [UInt8], sliceBytes: Int, limit: SizeLimit,
        pool: InflaterPool
    ) throws(RequestError) -> Bool {
        // The usual body is one small gzip member, which libdeflate inflates twice as fast as zlib.
        if format == .gzip, inflater == nil, input.count <= sliceBytes,
            let whole = pool.forMembers.text(of: input, limit: min(sliceBytes * 4, limit.bytes))
        {
            output = whole
            return true
        }
        let inflater = inflater ?? pool.take(format)
        self.inflater = inflater
        let start = output.count
        let slice = offset..<min(input.count, offset + sliceBytes)
        // One byte more than the limit is enough to know that it is exceeded.
        let room = min(sliceBytes - 1, limit.bytes - start) + 1
        do {
            offset += try inflater.inflate(input.extracting(slice), into: &output, limit: room)
        } catch {
            throw .invalidCompression(format, cause: error.description)
        }
        try limit.check(output.count)

        guard offset == input.count, output.count - start < room else { return false }
        guard inflater.isComplete else { throw .invalidCompression(format, cause: "it is cut short") }
        pool.giveBack(inflater)
        self.inflater = nil
        return true
    }
}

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
