import CISAL
import CZlib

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

    /// Checks a gzip member against its trailer. zlib's own CRC-32 would add a tenth to the cost of inflating.
    private struct MemberCheck {
        private var checksum: UInt32 = 0
        private var length: UInt32 = 0
        /// The last eight bytes of input, the first of them lowest.
        private var trailer: UInt64 = 0

        mutating func add(input: Span<UInt8>, text: UnsafeBufferPointer<UInt8>) {
            for index in input.indices.suffix(8) { trailer = trailer >> 8 | UInt64(input[index]) << 56 }
            checksum = crc32_gzip_refl(checksum, text.baseAddress, UInt64(text.count))
            length &+= UInt32(text.count)
        }

        func verify() throws(Corrupt) {
            guard UInt32(truncatingIfNeeded: trailer) == checksum else {
                throw Corrupt(description: "incorrect data check")
            }
            guard UInt32(trailer >> 32) == length else {
                throw Corrupt(description: "incorrect length check")
            }
        }
    }

    /// zlib keeps a pointer to its stream, so the stream must stay put.
    private let stream = UnsafeMutablePointer<z_stream>.allocate(capacity: 1)
    private let scratch = UnsafeMutableBufferPointer<UInt8>.allocate(capacity: 64 << 10)
    private var format: Format
    private var hasStarted = false
    /// Nil for `deflate`, which zlib checks.
    private var member: MemberCheck?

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
            let text = UnsafeBufferPointer(rebasing: scratch[..<produced])
            output.append(contentsOf: text)
            member?.add(input: input.extracting(consumed..<consumed + taken), text: text)
            consumed += taken
            room -= produced
            switch status {
            case Z_STREAM_END:
                try member?.verify()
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
            inflateValidate(stream, 0)
            member = MemberCheck()
        case .deflate:
            guard !hasStarted else { throw Corrupt(description: "data after the end of the stream") }
            let hasZlibHeader = firstByte & 0x8F == Z_DEFLATED
            inflateReset2(stream, hasZlibHeader ? MAX_WBITS : -MAX_WBITS)
            member = nil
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
            let status = CZlib.inflate(stream, Z_FINISH)
            return (status, Int(offered - stream.pointee.avail_in), capacity - Int(stream.pointee.avail_out))
        }
    }
}
