import CWeirSnappy

/// Snappy's block format, which Prometheus uses. libsnappy inflates a block in one call.
public enum Snappy {
    /// The densest element is a copy of 64 bytes, written in three.
    private static let maxRatio = 22

    /// The size that `block` states for its text. Nil if it states none, or more than it could hold.
    public static func inflatedSize(of block: Span<UInt8>) -> Int? {
        var size = 0
        let status = block.withUnsafeBytes { snappy_uncompressed_length($0.characters, $0.count, &size) }
        return status == SNAPPY_OK && size <= block.count * maxRatio ? size : nil
    }

    /// Nil if the block is damaged. Check `inflatedSize` first, since this allocates that much.
    public static func inflate(_ block: Span<UInt8>) -> [UInt8]? {
        guard let size = inflatedSize(of: block) else { return nil }
        var status = SNAPPY_OK
        let text = [UInt8](unsafeUninitializedCapacity: size) { text, count in
            var written = size
            let output = UnsafeMutableRawPointer(text.baseAddress)?.assumingMemoryBound(to: CChar.self)
            status = block.withUnsafeBytes { snappy_uncompress($0.characters, $0.count, output, &written) }
            if status == SNAPPY_OK { count = written }
        }
        return status == SNAPPY_OK ? text : nil
    }
}

extension UnsafeRawBufferPointer {
    fileprivate var characters: UnsafePointer<CChar>? { baseAddress?.assumingMemoryBound(to: CChar.self) }
}
