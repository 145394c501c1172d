/// Packs bits into a buffer, lowest first, as deflate does. The buffer must have eight bytes to spare.
struct BitWriter: ~Copyable {
    private let start: UnsafeMutableRawPointer
    private let lastStart: UnsafeMutableRawPointer
    private var next: UnsafeMutableRawPointer
    private var pending: UInt64 = 0
    private var pendingCount = 0

    @inline(always) init(_ buffer: UnsafeMutableBufferPointer<UInt8>) {
        guard let first = buffer.baseAddress, buffer.count >= 8 else { preconditionFailure("no room") }
        start = UnsafeMutableRawPointer(first)
        (next, lastStart) = (start, start + buffer.count - 8)
    }

    var wholeBytes: Int { next - start }

    /// Appends the lowest `count` bits, at most 56, whatever lies above them. It always stores eight bytes, to
    /// spare a branch.
    @inline(always) mutating func add(_ bits: UInt64, count: Int) {
        precondition(next <= lastStart)
        pending |= (bits & (1 &<< count &- 1)) &<< pendingCount
        pendingCount &+= count
        next.storeBytes(of: pending.littleEndian, as: UInt64.self)
        next += (pendingCount & 56) &>> 3
        pending &>>= UInt64(pendingCount & 56)
        pendingCount &= 7
    }

    @inline(always) mutating func add(_ code: NumberCodes.Code) {
        add(UInt64(code.bits), count: Int(code.count))
    }

    @inline(always) mutating func fillByte() { add(0, count: (8 &- pendingCount) & 7) }
}
