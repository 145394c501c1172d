// Turning several digits into their number at once.

extension Span<UInt8> {
    /// The number that the `count` digits before `end` make. Nil for over nineteen, or near an end of the text.
    @inline(always) func innerDigits(count: Int, before end: Int) -> UInt64? {
        guard count <= 19, let block = inner(Bytes16.self, at: end &- 16) else { return nil }
        guard count > 15 else { return block.value(ofLastDigits: count) }
        guard let word = inner(UInt64.self, at: end &- count) else { return nil }
        let high = DigitWord(word.littleEndian, count: count &- 16)
        return high.value &* 10_000_000_000_000_000 &+ block.value(ofLastDigits: 16)
    }

    /// The number that the digits from `start` make, and where they end. Nil if there are none or too many,
    /// or if they are near an end of the text.
    @inline(always) func plainInteger(from start: Int) -> (value: Int64, end: Int)? {
        guard let window = inner(Bytes32.self, at: start) else { return nil }
        let count = (Int(window.lanes { $0.isNotDigit }) | 1 << Bytes32.width).trailingZeroBitCount
        guard count > 0, let value = innerDigits(count: count, before: start &+ count) else { return nil }
        return Int64(exactly: value).map { ($0, start &+ count) }
    }
}

extension Bytes16 {
    @inline(always) static func last(_ count: Int) -> Bytes16Mask {
        Bytes16(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
            .< Bytes16(repeating: Int8(truncatingIfNeeded: count))
    }

    /// Joins neighbouring digits into ever wider lanes.
    @inline(always) func value(ofLastDigits count: Int) -> UInt64 {
        let ones = unsafeBitCast(
            self & 0x0F & unsafeBitCast(Self.last(count), to: Bytes16.self), to: SIMD8<UInt16>.self)
        let twos = unsafeBitCast((ones &* (10 << 8 + 1)) &>> 8, to: SIMD4<UInt32>.self)
        let fours = unsafeBitCast((twos & 0xFFFF) &* 100 &+ twos &>> 16, to: SIMD2<UInt64>.self)
        let eights = (fours & 0xFFFF_FFFF) &* 10_000 &+ fours &>> 32
        return eights.x &* 100_000_000 &+ eights.y
    }
}

/// Eight digits, one in each byte, the first lowest.
struct DigitWord {
    private var bytes: UInt64

    /// The first `count` characters of `word`, with zeros put before them.
    @inline(always) init(_ word: UInt64, count: Int) {
        // In two halves, since one shift cannot drop all 64 bits.
        let shift = 32 &- 4 &* count
        bytes = ((word ^ 0x3030_3030_3030_3030) &<< shift) &<< shift
    }

    /// Zero if all are digits. Otherwise its lowest set bit is in the first byte that is not.
    @inline(always) var nonDigits: UInt64 {
        (bytes | (bytes &+ 0x0606_0606_0606_0606)) & 0xF0F0_F0F0_F0F0_F0F0
    }

    @inline(always) var value: UInt64 {
        let twos = (bytes &* (10 << 8 + 1)) &>> 8 & 0x00FF_00FF_00FF_00FF
        let fours = (twos &* (100 << 16 + 1)) &>> 16 & 0x0000_FFFF_0000_FFFF
        return (fours &* (10_000 << 32 + 1)) &>> 32
    }

    /// The digits before it move up, and a zero comes first.
    @inline(always) func removingByte(_ index: Int) -> DigitWord {
        let before: UInt64 = (1 &<< (8 &* index)) &- 1
        var word = self
        word.bytes = (bytes & before) &<< 8 | bytes & (~before &<< 8)
        return word
    }
}
