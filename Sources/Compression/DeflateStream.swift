import CWeirISAL

/// ISA-L's compressor and its working memory.
final class DeflateStream {
    /// How far back to look, as a power of two of bytes.
    enum Window: UInt16 { case near = 13, far = 15 }

    /// Where the Huffman codes come from.
    enum Codes {
        /// The text itself, which takes a second pass over it.
        case fitted
        /// The last call to `learnCodes`. Any text can be written in them, if not as briefly.
        case learned
    }

    private let stream = UnsafeMutablePointer<isal_zstream>.allocate(capacity: 1)
    private let workspace = UnsafeMutableBufferPointer<UInt8>.allocate(capacity: weir_level_one_bytes)
    private var tables: UnsafeMutablePointer<isal_hufftables>?
    /// Kept from run to run, so that only the compressed bytes are allocated each time.
    private var output: [UInt8] = []

    deinit {
        tables?.deallocate()
        stream.deallocate()
        workspace.deallocate()
    }

    func learnCodes(from sample: Span<UInt8>) {
        let tables = tables ?? .allocate(capacity: 1)
        self.tables = tables
        var histogram = isal_huff_histogram()
        sample.withUnsafeBufferPointer {
            isal_update_histogram(UnsafeMutablePointer(mutating: $0.baseAddress), Int32($0.count), &histogram)
        }
        let status = isal_create_hufftables(tables, &histogram)
        precondition(status == 0, "ISA-L made no codes")
    }

    /// Blocks that end in a full flush. `text` is under 2 GiB.
    func deflate(_ text: Span<UInt8>, window: Window, codes: Codes) -> [UInt8] {
        // Text that does not shrink is stored, at five bytes for each 64 KiB.
        let worstCase = text.count + text.count / 1024 + 1024
        isal_deflate_stateless_init(stream)
        if codes == .learned, let tables {
            stream.pointee.hufftables = tables
        } else {
            stream.pointee.level = 1
            stream.pointee.level_buf = workspace.baseAddress
            stream.pointee.level_buf_size = UInt32(workspace.count)
        }
        stream.pointee.hist_bits = window.rawValue
        stream.pointee.flush = UInt16(FULL_FLUSH)
        stream.pointee.avail_out = UInt32(worstCase)
        if output.count < worstCase { output = [UInt8](repeating: 0, count: worstCase) }
        return output.withUnsafeMutableBufferPointer { buffer in
            stream.pointee.next_out = buffer.baseAddress
            let status = text.withUnsafeBufferPointer { text in
                stream.pointee.next_in = UnsafeMutablePointer(mutating: text.baseAddress)
                stream.pointee.avail_in = UInt32(text.count)
                return isal_deflate_stateless(stream)
            }
            precondition(status == COMP_OK, "ISA-L failed with room for the worst case")
            return Array(UnsafeBufferPointer(rebasing: buffer[..<Int(stream.pointee.total_out)]))
        }
    }
}
