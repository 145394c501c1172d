extension Bytes16 {
    /// The lanes that may end a name or need a closer look. Some punctuation, which is rare, is among
    /// them to save two comparisons.
    @inline(always) var stopsName: Bytes16Mask {
        isBelowOrNotASCII(ASCII.minus) .| matches(ASCII.equals) .| matches(ASCII.backslash)
    }
}

extension Span<UInt8> {
    /// The thirty-two bytes from `index`, with newlines for those past the end.
    @inline(always) func window(at index: Int) -> Bytes32 {
        if let window = inner(Bytes32.self, at: index) { return window }
        return Bytes32(low: block(at: index), high: paddedBlock(at: index &+ 16))
    }

    /// The byte at `index`. Past its end, text reads as newlines, so every scan stops there.
    @inline(always) func byte(at index: Int) -> UInt8 {
        UInt(bitPattern: index) < UInt(bitPattern: count) ? self[unchecked: index] : ASCII.newline
    }

    /// The sixteen bytes from `index`, with newlines for those outside the text.
    @inline(always) func block(at index: Int) -> Bytes16 {
        if let block = inner(Bytes16.self, at: index) { return block }
        return paddedBlock(at: index)
    }

    /// The eight bytes from `index`, the first in the lowest bits, with newlines for those past the end.
    @inline(always) func word(at index: Int) -> UInt64 {
        if let word = inner(UInt64.self, at: index) { return word.littleEndian }
        return unsafeBitCast(paddedBlock(at: index), to: SIMD2<UInt64>.self).x.littleEndian
    }

    @inline(never) private func paddedBlock(at index: Int) -> Bytes16 {
        withUnsafeTemporaryAllocation(of: Bytes16.self, capacity: 1) { block in
            block.initialize(repeating: Bytes16(repeating: Int8(bitPattern: ASCII.newline)))
            if index > -16, index < count {
                let lanes = UnsafeMutableRawBufferPointer(block).dropFirst(Swift.max(-index, 0))
                extracting(Swift.max(index, 0)..<Swift.min(index + 16, count)).withUnsafeBytes {
                    UnsafeMutableRawBufferPointer(rebasing: lanes).copyMemory(from: $0)
                }
            }
            return block[0]
        }
    }

    /// The first index from `start` whose byte `stops` selects. It must select newlines.
    @inline(always) func firstIndex(from start: Int, where stops: (Bytes16) -> Bytes16Mask) -> Int {
        var index = start
        while true {
            let found = stops(block(at: index)).bits
            if found != 0 { return index &+ found.trailingZeroBitCount }
            index &+= 16
        }
    }

    /// The next byte that may end a name or needs a closer look.
    @inline(always) func nextStopInName(from start: Int) -> Int {
        firstIndex(from: start) { $0.stopsName }
    }

    /// As `nextStopInName`, but nil near the end of the text.
    @inline(always) func nextInnerStopInName(from start: Int) -> Int? {
        var index = start
        while let block = inner(Bytes16.self, at: index) {
            let found = block.stopsName.bits
            if found != 0 { return index &+ found.trailingZeroBitCount }
            index &+= 16
        }
        return nil
    }

    /// The next quote, backslash, newline, lower control byte or byte that is not ASCII.
    @inline(always) func nextStopInString(from start: Int) -> Int {
        firstIndex(from: start) {
            $0.isBelowOrNotASCII(ASCII.newline + 1) .| $0.matches(ASCII.quote) .| $0.matches(ASCII.backslash)
        }
    }

    @inline(always) func nextNewline(from start: Int) -> Int {
        firstIndex(from: start) { $0.matches(ASCII.newline) }
    }

    public var newlineCount: Int {
        var (total, index) = (0, 0)
        while index <= count - 16 {
            // A lane can count to 255.
            var lanes = SIMD16<UInt8>.zero
            for _ in 0..<Swift.min(255, (count - index) / 16) {
                lanes &-= unsafeBitCast(block(at: index).matches(ASCII.newline), to: SIMD16<UInt8>.self)
                index &+= 16
            }
            for lane in lanes.indices { total &+= Int(lanes[lane]) }
        }
        return total + (index..<count).count { self[$0] == ASCII.newline }
    }

    @inline(always) func endOfDigits(from start: Int) -> Int {
        firstIndex(from: start) { $0.isNotDigit }
    }

    @inline(always) func endOfBlanks(from start: Int) -> Int {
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
