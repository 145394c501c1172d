import Vectors

/// Writes one deflate block in `NumberCodes`.
struct NumberWriter: PieceSink, ~Copyable {
    private let codes: NumberCodes
    private var output: BitWriter

    /// The room that any text needs, since no code is longer than two bytes for each that it stands for.
    static func worstCase(textBytes: Int) -> Int { 2 * textBytes + 1024 }

    @inline(always) init(_ codes: NumberCodes, into buffer: UnsafeMutableBufferPointer<UInt8>) {
        self.codes = codes
        output = BitWriter(buffer)
        for code in codes.header { output.add(code) }
    }

    @inline(always) mutating func take(byte: UInt8) { output.add(codes.literals[Int(byte)]) }

    @inline(always) mutating func take(number: Window, count: Int) {
        let first = number.low.nibbles
        guard count > 14 else { return output.add(first, count: count &* 4) }
        output.add(first, count: 56)
        output.add(first &>> 56 | number.high.nibbles &<< 8, count: (count &- 14) &* 4)
    }

    @inline(always) mutating func take(repeatOf length: Int, distance: Int) {
        let symbol = DeflateSymbol(distance &- 1, leadingBits: 1)
        let (first, second) = (codes.lengths[length &- 3], codes.distanceSymbols[symbol.number])
        let rest = UInt64(second.bits) | UInt64(truncatingIfNeeded: distance &- 1) &<< second.count
        output.add(
            UInt64(first.bits) | rest &<< first.count,
            count: Int(first.count &+ second.count) &+ symbol.extraBits)
    }

    /// Ends the block, and then the byte, with an empty stored block. Returns how many bytes there are.
    @inline(always) consuming func finish() -> Int {
        output.add(codes.literals[256])
        output.add(0, count: 3)
        output.fillByte()
        output.add(0xFFFF_0000, count: 32)
        return output.wholeBytes
    }
}

extension Block {
    /// The codes of its numerals.
    @inline(always) fileprivate var nibbles: UInt64 {
        let isDot = unsafeBitCast(matches(UInt8(ascii: ".")), to: Block.self)
        var pairs = unsafeBitCast((self &+ 1) & ~isDot & 15, to: SIMD8<UInt16>.self)
        pairs |= pairs &>> 4
        // Huffman codes are written from their highest bit.
        pairs = (pairs & 0x55) &<< 1 | (pairs &>> 1) & 0x55
        pairs = (pairs & 0x33) &<< 2 | (pairs &>> 2) & 0x33
        return unsafeBitCast(SIMD8<UInt8>(truncatingIfNeeded: pairs), to: UInt64.self)
    }
}
