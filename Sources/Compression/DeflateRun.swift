import CWeirISAL
import CWeirZlib
import WeirPlatform

/// Text compressed so that it can be joined to others without compressing again.
///
/// A run is deflate blocks that refer to nothing before them, end on a byte boundary, and are not
/// marked final. The spool stores runs, and each upstream's request is a row of them in one gzip
/// member, so a line is compressed once however many upstreams get it.
public struct DeflateRun: Sendable {
    public let bytes: [UInt8]
    public let textBytes: Int
    /// The CRC-32 of the text. 0 means that none was stored: spool format 1 has none for a section that
    /// only the rollup reads.
    public let checksum: UInt32

    public init(bytes: [UInt8], textBytes: Int, checksum: UInt32) {
        self.bytes = bytes
        self.textBytes = textBytes
        self.checksum = checksum
    }

    /// Text as it is, in stored blocks, for when there is too little to be worth a compressor.
    public init(storing text: [UInt8]) {
        var writer = ByteWriter(capacity: text.count + 5)
        for start in stride(from: 0, to: text.count, by: Int(UInt16.max)) {
            let block = text[start...].prefix(Int(UInt16.max))
            writer.bytes.append(0)
            writer.fixed(UInt16(block.count))
            writer.fixed(~UInt16(block.count))
            writer.bytes += block
        }
        self.init(bytes: writer.bytes, textBytes: text.count, checksum: crc32(of: text.span))
    }

    /// An empty final block, which turns a row of runs into a whole deflate stream.
    fileprivate static let finalBlock: [UInt8] = [0x03, 0x00]

    /// Throws unless the text has the stored length and CRC, so that damage is never sent on with a new CRC.
    public func text() throws(MalformedBytes) -> [UInt8] {
        // Deflate cannot shrink text more than 1,032 times, so a larger claim is false.
        guard textBytes <= min(bytes.count * 1032, Int(Int32.max)) else { throw MalformedBytes() }
        var input = bytes + Self.finalBlock
        let state = UnsafeMutablePointer<inflate_state>.allocate(capacity: 1)
        defer { state.deallocate() }
        var status = ISAL_DECOMP_OK
        let text = [UInt8](unsafeUninitializedCapacity: textBytes) { output, count in
            input.withUnsafeMutableBufferPointer { input in
                isal_inflate_init(state)
                state.pointee.next_in = input.baseAddress
                state.pointee.avail_in = UInt32(clamping: input.count)
                state.pointee.next_out = output.baseAddress
                state.pointee.avail_out = UInt32(textBytes)
                status = isal_inflate_stateless(state)
                count = min(Int(state.pointee.total_out), textBytes)
            }
        }
        guard status == ISAL_DECOMP_OK, text.count == textBytes else { throw MalformedBytes() }
        guard checksum == 0 || crc32(of: text.span) == checksum else { throw MalformedBytes() }
        return text
    }
}

/// The CRC-32 that gzip uses.
func crc32(of text: Span<UInt8>) -> UInt32 {
    text.withUnsafeBufferPointer { crc32_gzip_refl(0, $0.baseAddress, UInt64($0.count)) }
}

/// The pieces of one gzip member, most of which are the runs' own bytes.
public func gzipPieces(joining runs: [DeflateRun]) -> [[UInt8]] {
    var checksum: uLong = 0
    var textBytes = 0
    for run in runs {
        checksum = crc32_combine(checksum, uLong(run.checksum), run.textBytes)
        textBytes += run.textBytes
    }
    var ending = ByteWriter(capacity: 10)
    ending.bytes += DeflateRun.finalBlock
    ending.fixed(UInt32(truncatingIfNeeded: checksum))
    ending.fixed(UInt32(truncatingIfNeeded: textBytes))
    return [[0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 0xFF]] + runs.map(\.bytes) + [ending.bytes]
}
