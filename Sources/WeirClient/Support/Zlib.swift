import CWeirZlib

func checksum(_ bytes: ArraySlice<UInt8>) -> UInt32 {
    bytes.withUnsafeBufferPointer { UInt32(truncatingIfNeeded: crc32(0, $0.baseAddress, uInt($0.count))) }
}

/// One gzip member, or nil if zlib has no memory.
func gzip(_ bytes: [UInt8]) -> [UInt8]? {
    let gzipWindowBits: Int32 = 15 + 16
    var stream = z_stream()
    // zlib keeps the stream's address, so it must not move between the calls.
    return withUnsafeMutablePointer(to: &stream) { stream in
        guard weir_deflate_init(stream, Z_DEFAULT_COMPRESSION, gzipWindowBits) == Z_OK else { return nil }
        defer { deflateEnd(stream) }
        var output = [UInt8](repeating: 0, count: Int(deflateBound(stream, uLong(bytes.count))))
        let status = bytes.withUnsafeBufferPointer { input in
            output.withUnsafeMutableBufferPointer { output in
                stream.pointee.next_in = UnsafeMutablePointer(mutating: input.baseAddress)
                stream.pointee.avail_in = uInt(input.count)
                stream.pointee.next_out = output.baseAddress
                stream.pointee.avail_out = uInt(output.count)
                return deflate(stream, Z_FINISH)
            }
        }
        return status == Z_STREAM_END ? Array(output.prefix(Int(stream.pointee.total_out))) : nil
    }
}
