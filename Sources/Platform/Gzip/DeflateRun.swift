import CISAL
import CZlib

/// Text compressed by ISA-L so that it can be joined to others without compressing again.
///
/// A run is deflate blocks that refer to nothing before them, end on a byte boundary, and are not
/// marked final. The spool stores runs, and each upstream's request is a row of them in one gzip
/// member, so a line is compressed once however many upstreams get it.
public struct DeflateRun: Sendable {
    public let bytes: [UInt8]
    public let textBytes: Int
    /// The CRC-32 of the text, which only gzip needs. It is 0 in a run that is not for sending.
    public let checksum: UInt32

    public init(bytes: [UInt8], textBytes: Int, checksum: UInt32) {
        self.bytes = bytes
        self.textBytes = textBytes
        self.checksum = checksum
    }

    /// An empty final block, which turns a row of runs into a whole deflate stream.
    fileprivate static let finalBlock: [UInt8] = [0x03, 0x00]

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
        return text
    }
}

/// Makes `DeflateRun`s. It keeps its working memory, so make one for a thread and reuse it.
public final class Deflater {
    private let stream = UnsafeMutablePointer<isal_zstream>.allocate(capacity: 1)
    private let workspace = UnsafeMutableBufferPointer<UInt8>.allocate(capacity: weir_level_one_bytes)
    private var output = UnsafeMutableBufferPointer<UInt8>.allocate(capacity: 0)

    public init() {}

    deinit {
        output.deallocate()
        stream.deallocate()
        workspace.deallocate()
    }

    /// `text` is under 2 GiB.
    public func compress(_ text: Span<UInt8>, isForSending: Bool = true) -> DeflateRun {
        // Text that does not shrink is stored, at five bytes for each 64 KiB.
        let worstCase = text.count + text.count / 1024 + 1024
        if output.count < worstCase {
            output.deallocate()
            output = .allocate(capacity: worstCase)
        }
        return text.withUnsafeBufferPointer { text in
            isal_deflate_stateless_init(stream)
            stream.pointee.level = 1
            // Half the usual window: what lies further back is mostly digits that match by chance.
            stream.pointee.hist_bits = 14
            stream.pointee.level_buf = workspace.baseAddress
            stream.pointee.level_buf_size = UInt32(workspace.count)
            stream.pointee.flush = UInt16(FULL_FLUSH)
            stream.pointee.next_in = UnsafeMutablePointer(mutating: text.baseAddress)
            stream.pointee.avail_in = UInt32(text.count)
            stream.pointee.next_out = output.baseAddress
            stream.pointee.avail_out = UInt32(worstCase)
            let status = isal_deflate_stateless(stream)
            precondition(status == COMP_OK, "ISA-L failed with room for the worst case")
            return DeflateRun(
                bytes: Array(UnsafeBufferPointer(rebasing: output[..<Int(stream.pointee.total_out)])),
                textBytes: text.count,
                checksum: isForSending ? crc32_gzip_refl(0, text.baseAddress, UInt64(text.count)) : 0)
        }
    }
}

/// Joins runs into one gzip member.
public func gzip(joining runs: [DeflateRun]) -> [UInt8] {
    var member = ByteWriter(capacity: runs.reduce(20) { $0 + $1.bytes.count })
    member.bytes += [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 0xFF]
    var checksum: uLong = 0
    var textBytes = 0
    for run in runs {
        member.bytes += run.bytes
        checksum = crc32_combine(checksum, uLong(run.checksum), run.textBytes)
        textBytes += run.textBytes
    }
    member.bytes += DeflateRun.finalBlock
    member.fixed(UInt32(truncatingIfNeeded: checksum))
    member.fixed(UInt32(truncatingIfNeeded: textBytes))
    return member.bytes
}

public func gzip(_ text: Span<UInt8>) -> [UInt8] { gzip(joining: [Deflater().compress(text)]) }
