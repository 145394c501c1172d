import Glibc

extension Span<UInt8> {
    /// The first position from `start` whose byte fails `test`, or else the end.
    @inline(always) func skipping(from start: Int, while test: (UInt8) -> Bool) -> Int {
        var offset = start
        while offset < count, test(self[offset]) { offset += 1 }
        return offset
    }

    func has(_ byte: UInt8, at offset: Int) -> Bool { offset < count && self[offset] == byte }

    /// The position after the LF or CRLF at `offset`, if there is one.
    func endOfLine(at offset: Int) -> Int? {
        let feed = has(.carriageReturn, at: offset) ? offset + 1 : offset
        return has(.lineFeed, at: feed) ? feed + 1 : nil
    }

    func nextLineFeed(from start: Int) -> Int? {
        extracting(droppingFirst: start).withUnsafeBytes { rest in
            guard let first = rest.baseAddress, let found = memchr(first, CInt(UInt8.lineFeed), rest.count)
            else {
                return nil
            }
            return start + (UnsafeRawPointer(found) - first)
        }
    }

    /// The first control character from `start` that is not a tab, or else the end.
    func nextControl(from start: Int) -> Int {
        var offset = nextDeleteOrByte(below: .space, from: start)
        while has(.tab, at: offset) { offset = nextDeleteOrByte(below: .space, from: offset + 1) }
        return offset
    }

    /// The first space or control character from `start`, or else the end.
    func endOfWord(from start: Int) -> Int { nextDeleteOrByte(below: .space + 1, from: start) }

    @inline(always) private func nextDeleteOrByte(below limit: UInt8, from start: Int) -> Int {
        let ones: UInt64 = 0x0101_0101_0101_0101
        var offset = start
        while offset >= 0, offset <= count &- 8 {
            let word = bytes.unsafeLoadUnaligned(fromUncheckedByteOffset: offset, as: UInt64.self)
                .littleEndian
            // Within each byte, adding one takes DEL to 0 and the other wanted ones to 1...limit.
            let moved = ((word & (ones &* 0x7F)) &+ ones) & (ones &* 0x7F)
            let found = ~((moved &+ ones &* UInt64(0x7F - limit)) | word) & (ones &* 0x80)
            if found != 0 { return offset &+ found.trailingZeroBitCount / 8 }
            offset &+= 8
        }
        return skipping(from: offset) { $0 >= limit && $0 != 127 }
    }

    @inline(always) func equals(_ literal: StaticString) -> Bool { matches(literal) { $0 } }

    /// Whether the bytes in `range` are `literal`, which must be in lower case, in any case.
    @inline(always) func equalsIgnoringCase(_ literal: StaticString, at range: Range<Int>) -> Bool {
        range.count == literal.utf8CodeUnitCount && extracting(range).matches(literal) { $0.lowercased }
    }

    @inline(always) private func matches(_ literal: StaticString, after fold: (UInt8) -> UInt8) -> Bool {
        guard count == literal.utf8CodeUnitCount else { return false }
        for index in indices where fold(self[index]) != literal.utf8Start[index] { return false }
        return true
    }

    /// Nil unless this is digits alone, and fits.
    var decimalValue: Int? {
        guard !isEmpty else { return nil }
        var value = 0
        for index in indices {
            let digit = Int(self[index] &- UInt8(ascii: "0"))
            guard digit < 10, value <= (Int.max - digit) / 10 else { return nil }
            value = value * 10 + digit
        }
        return value
    }
}
