#if arch(x86_64)
    internal import _Builtin_intrinsics.intel.sse2
#endif

/// Sixteen bytes of text. They are signed, so one `<` finds control bytes and non-ASCII bytes together.
typealias Block = SIMD16<Int8>
typealias BlockMask = SIMDMask<Block>

extension SIMDMask<Block> {
    /// Bit n is set where lane n is true.
    @inline(__always) var bits: UInt32 {
        #if arch(x86_64)
            UInt32(truncatingIfNeeded: _mm_movemask_epi8(unsafeBitCast(self, to: __m128i.self)))
        #else
            portableBits
        #endif
    }

    /// `bits` for processors with no instruction for it: a multiplication gathers each half's lanes.
    @inline(__always) var portableBits: UInt32 {
        let halves = unsafeBitCast(self, to: SIMD2<UInt64>.self) & 0x8040_2010_0804_0201
        let low = (halves.x &* 0x0101_0101_0101_0101) &>> 56
        let high = (halves.y &* 0x0101_0101_0101_0101) &>> 56
        return UInt32(truncatingIfNeeded: low | high &<< 8)
    }
}

extension SIMD16<Int8> {
    @inline(__always) func matches(_ byte: UInt8) -> BlockMask {
        self .== Block(repeating: Int8(bitPattern: byte))
    }

    /// The lanes below an ASCII byte, and those that are not ASCII.
    @inline(__always) func isBelowOrNotASCII(_ byte: UInt8) -> BlockMask {
        self .< Block(repeating: Int8(bitPattern: byte))
    }
}

extension Span<UInt8> {
    /// The byte at `index`. Past its end, text reads as newlines, so every scan stops there.
    @inline(__always) func byte(at index: Int) -> UInt8 {
        UInt(bitPattern: index) < UInt(bitPattern: count) ? self[unchecked: index] : ASCII.newline
    }

    /// The sixteen bytes from `index`, with newlines for those past the end.
    @inline(__always) func block(at index: Int) -> Block {
        guard _fastPath(index >= 0 && index <= count &- 16) else { return paddedBlock(at: index) }
        return bytes.unsafeLoadUnaligned(fromUncheckedByteOffset: index, as: Block.self)
    }

    /// The eight bytes from `index`, the first in the lowest bits, with newlines for those past the end.
    @inline(__always) func word(at index: Int) -> UInt64 {
        guard _fastPath(index >= 0 && index <= count &- 8) else {
            return unsafeBitCast(paddedBlock(at: index), to: SIMD2<UInt64>.self).x.littleEndian
        }
        return bytes.unsafeLoadUnaligned(fromUncheckedByteOffset: index, as: UInt64.self).littleEndian
    }

    @inline(never) private func paddedBlock(at index: Int) -> Block {
        withUnsafeTemporaryAllocation(of: Block.self, capacity: 1) { block in
            block.initialize(repeating: Block(repeating: Int8(bitPattern: ASCII.newline)))
            if index >= 0, index < count {
                extracting(index..<count).extracting(first: 16).withUnsafeBytes {
                    UnsafeMutableRawBufferPointer(block).copyMemory(from: $0)
                }
            }
            return block[0]
        }
    }

    /// The first index from `start` whose byte `stops` selects. It must select newlines.
    @inline(__always) func firstIndex(from start: Int, where stops: (Block) -> BlockMask) -> Int {
        var index = start
        while true {
            let found = stops(block(at: index)).bits
            if found != 0 { return index &+ found.trailingZeroBitCount }
            index &+= 16
        }
    }

    /// The next byte that may end a name or needs a closer look. It also stops at some punctuation, which
    /// is rare, to save two comparisons.
    @inline(__always) func nextStopInName(from start: Int) -> Int {
        firstIndex(from: start) {
            $0.isBelowOrNotASCII(ASCII.minus) .| $0.matches(ASCII.equals) .| $0.matches(ASCII.backslash)
        }
    }

    /// The next quote, backslash, newline, lower control byte or byte that is not ASCII.
    @inline(__always) func nextStopInString(from start: Int) -> Int {
        firstIndex(from: start) {
            $0.isBelowOrNotASCII(ASCII.newline + 1) .| $0.matches(ASCII.quote) .| $0.matches(ASCII.backslash)
        }
    }

    @inline(__always) func nextNewline(from start: Int) -> Int {
        firstIndex(from: start) { $0.matches(ASCII.newline) }
    }

    @inline(__always) func endOfDigits(from start: Int) -> Int {
        // Moves the digits to the ten highest signed values, so one comparison finds the rest.
        firstIndex(from: start) { ($0 &+ Block(repeating: 70)) .< Block(repeating: 118) }
    }

    @inline(__always) func endOfBlanks(from start: Int) -> Int {
        var index = start
        while byte(at: index).isBlank { index &+= 1 }
        return index
    }

    /// The index of the quote that closes the string whose text begins at `start`.
    func closingQuote(from start: Int) -> Int? {
        var index = start
        while index < count {
            index = firstIndex(from: index) {
                $0.matches(ASCII.quote) .| $0.matches(ASCII.backslash) .| $0.matches(ASCII.newline)
            }
            if byte(at: index) == ASCII.quote { return index }
            index &+= byte(at: index) == ASCII.backslash ? 2 : 1
        }
        return nil
    }
}
