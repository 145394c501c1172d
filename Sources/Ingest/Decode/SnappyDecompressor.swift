import WeirCompression

/// Decompresses a snappy block. A block states its size first, so one that is too large costs nothing.
struct SnappyDecompressor: Decompressor {
    private static let invalid = RequestError(
        400, .encoding, "the body is not valid snappy, in its block format")

    private(set) var heldBytes = 0

    mutating func decompressSlice(
        of input: Span<UInt8>, into output: inout [UInt8], sliceBytes: Int, limit: SizeLimit,
        pool: InflaterPool
    ) throws(RequestError) -> Bool {
        guard let size = Snappy.inflatedSize(of: input) else { throw Self.invalid }
        try limit.check(size)
        // The block is inflated in one step, so a large one is first charged to the token's memory.
        guard size <= 16 * sliceBytes || heldBytes == size else {
            heldBytes = size
            return false
        }
        guard let text = Snappy.inflate(input) else { throw Self.invalid }
        (output, heldBytes) = (text, 0)
        return true
    }
}
