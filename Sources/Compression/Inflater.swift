import CWeirZlib

/// Inflates what clients send, a piece at a time, with zlib.
public final class Inflater {
    public enum Format: Sendable {
        /// One or more gzip members.
        case gzip
        /// HTTP's `deflate`: a zlib stream or, as some clients send it, a bare deflate stream.
        case deflate
    }

    public struct Corrupt: Error, Equatable, CustomStringConvertible {
        public let description: String
    }

    /// zlib keeps a pointer to its stream, so the stream must stay put.
    private let stream = UnsafeMutablePointer<z_stream>.allocate(capacity: 1)
    private let scratch = UnsafeMutableBufferPointer<UInt8>.allocate(capacity: 64 << 10)
    private var format: Format
    private var hasStarted = false

    /// True when the input so far ends where a stream ends. False at the end of input means torn.
    public private(set) var isComplete = false

    public init(_ format: Format) {
        self.format = format
        stream.initialize(to: z_stream())
        guard weir_inflate_init(stream, MAX_WBITS) == Z_OK else { fatalError("zlib is out of memory") }
    }

    deinit {
        inflateEnd(stream)
        stream.deallocate()
        scratch.deallocate()
    }

    /// Readies it for another body, which is much cheaper than making a new one.
    public func reset(_ format: Format) {
        self.format = format
        hasStarted = false
        isComplete = false
    }

    /// Appends at most `limit` inflated bytes to `output`, and returns how much input that took.
    ///
    /// Fewer than `limit` new bytes means that all of `input` is used. Otherwise call again with the
    /// rest of it, even if that is empty.
    public func inflate(
        _ input: Span<UInt8>, into output: inout [UInt8], limit: Int
    ) throws(Corrupt) -> Int {
        var consumed = 0
        var room = limit
        while room > 0 {
            if isComplete || !hasStarted {
                guard consumed < input.count else { break }
                try startStream(firstByte: input[consumed])
            }
            let capacity = min(room, scratch.count)
            let (status, taken, produced) = run(input.extracting(consumed..<input.count), capacity)
            output.append(contentsOf: scratch[..<produced])
            consumed += taken
            room -= produced
            switch status {
            case Z_STREAM_END:
                isComplete = true
            case Z_OK, Z_BUF_ERROR:
                if produced < capacity, consumed == input.count { return consumed }
            default:
                throw Corrupt(description: stream.pointee.msg.map { String(cString: $0) } ?? "invalid data")
            }
        }
        return consumed
    }

    private func startStream(firstByte: UInt8) throws(Corrupt) {
        switch format {
        case .gzip:
            inflateReset2(stream, MAX_WBITS + 16)
        case .deflate:
            guard !hasStarted else { throw Corrupt(description: "data after the end of the stream") }
            let hasZlibHeader = firstByte & 0x8F == Z_DEFLATED
            inflateReset2(stream, hasZlibHeader ? MAX_WBITS : -MAX_WBITS)
        }
        hasStarted = true
        isComplete = false
    }

    private func run(_ input: Span<UInt8>, _ capacity: Int) -> (status: Int32, taken: Int, produced: Int) {
        input.withUnsafeBufferPointer { input in
            let offered = uInt(clamping: input.count)
            stream.pointee.next_in = UnsafeMutablePointer(mutating: input.baseAddress)
            stream.pointee.avail_in = offered
            stream.pointee.next_out = scratch.baseAddress
            stream.pointee.avail_out = uInt(capacity)
            // With Z_FINISH, a stream that ends in this call is not also copied to zlib's window.
            let status = CWeirZlib.inflate(stream, Z_FINISH)
            return (status, Int(offered - stream.pointee.avail_in), capacity - Int(stream.pointee.avail_out))
        }
    }
}
