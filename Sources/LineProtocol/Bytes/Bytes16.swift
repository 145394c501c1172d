#if arch(x86_64)
    public import _Builtin_intrinsics.intel.sse2
#endif

/// Sixteen bytes of text. They are signed, so one `<` finds control bytes and non-ASCII bytes together.
public typealias Bytes16 = SIMD16<Int8>
public typealias Bytes16Mask = SIMDMask<Bytes16>

extension SIMDMask<Bytes16> {
    /// Bit n is set where lane n is true.
    @inline(always) public var bits: UInt32 {
        #if arch(x86_64)
            UInt32(truncatingIfNeeded: _mm_movemask_epi8(unsafeBitCast(self, to: __m128i.self)))
        #else
            portableBits
        #endif
    }

    /// `bits` for processors with no instruction for it: a multiplication gathers each half's lanes.
    @inline(always) public var portableBits: UInt32 {
        let halves = unsafeBitCast(self, to: SIMD2<UInt64>.self) & 0x8040_2010_0804_0201
        let low = (halves.x &* 0x0101_0101_0101_0101) &>> 56
        let high = (halves.y &* 0x0101_0101_0101_0101) &>> 56
        return UInt32(truncatingIfNeeded: low | high &<< 8)
    }
}

extension SIMD16<Int8> {
    @inline(always) public func matches(_ byte: UInt8) -> Bytes16Mask {
        self .== Bytes16(repeating: Int8(bitPattern: byte))
    }

    /// The lanes below an ASCII byte, and those that are not ASCII.
    @inline(always) public func isBelowOrNotASCII(_ byte: UInt8) -> Bytes16Mask {
        self .< Bytes16(repeating: Int8(bitPattern: byte))
    }

    /// Moves the digits to the ten highest signed values, so one comparison finds the rest.
    @inline(always) public var isNotDigit: Bytes16Mask {
        (self &+ Bytes16(repeating: 70)) .< Bytes16(repeating: 118)
    }
}
