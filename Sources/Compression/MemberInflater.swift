import CWeirDeflate

/// Inflates a gzip member that is all at hand, with libdeflate, which is twice as fast as zlib but cannot
/// stop midway. It keeps its working memory, so make one for a thread and reuse it.
public final class MemberInflater {
    private static let trailerBytes = 8

    private let decompressor = libdeflate_alloc_decompressor()

    public init() {}

    deinit { libdeflate_free_decompressor(decompressor) }

    /// Nil unless `input` is one sound member with at most `limit` bytes of text. An `Inflater` takes the
    /// others, and says what is wrong with them.
    public func text(of input: Span<UInt8>, limit: Int) -> [UInt8]? {
        guard let decompressor, input.count > Self.trailerBytes else { return nil }
        let statedBytes = (1...4).reduce(0) { $0 << 8 | Int(input[input.count - $1]) }
        guard statedBytes > 0, statedBytes <= limit else { return nil }
        var usedBytes = 0
        let text = [UInt8](unsafeUninitializedCapacity: statedBytes) { output, count in
            let result = input.withUnsafeBytes {
                // Given nowhere to put the text's length, it fails unless it fills the output.
                libdeflate_gzip_decompress_ex(
                    decompressor, $0.baseAddress, $0.count, output.baseAddress, statedBytes, &usedBytes, nil)
            }
            if result == LIBDEFLATE_SUCCESS { count = statedBytes }
        }
        return text.count == statedBytes && usedBytes == input.count ? text : nil
    }
}
