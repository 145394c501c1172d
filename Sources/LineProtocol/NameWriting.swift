// Writes names and tag values that come from other formats, where they may be any bytes.
//
// What a line cannot hold becomes U+FFFD, as in `WeirClient`: a control character, a byte that is not
// UTF-8, and a backslash at the end or before a character that it might escape.

extension LineBuffer {
    /// Appends the bytes in `name`, which is not empty, as the start of a line.
    public mutating func appendMeasurement(_ name: Range<Int>, of text: Span<UInt8>) {
        // These would be read as a comment and as a byte order mark.
        let isMarked = name.count >= 3 && text.word(at: name.lowerBound) & 0xFF_FFFF == 0xBF_BBEF
        let replaced = isMarked ? 3 : text.byte(at: name.lowerBound) == ASCII.hash ? 1 : 0
        if replaced > 0 { appendReplacementCharacter() }
        appendEscaped(name.dropFirst(replaced), of: text, escapesEquals: false)
    }

    /// Appends `,key=value`. `value` must not be empty.
    public mutating func appendTag(key: Range<Int>, value: Range<Int>, of text: Span<UInt8>) {
        guard !key.isEmpty, let keyBlock = text.plainBlock(at: key),
            let valueBlock = text.plainBlock(at: value)
        else { return appendUnusualTag(key: key, value: value, of: text) }
        appendTag(
            key: keyBlock, keyCount: key.upperBound &- key.lowerBound, value: valueBlock,
            valueCount: value.upperBound &- value.lowerBound)
    }

    @inline(never)
    private mutating func appendUnusualTag(key: Range<Int>, value: Range<Int>, of text: Span<UInt8>) {
        appendTagKey(key, of: text)
        appendTagValue(value, of: text)
    }

    /// Appends `,key=`. A line cannot hold an empty key either.
    public mutating func appendTagKey(_ key: Range<Int>, of text: Span<UInt8>) {
        append(ASCII.comma)
        if key.isEmpty { appendReplacementCharacter() }
        appendEscaped(key, of: text, escapesEquals: true)
        append(ASCII.equals)
    }

    /// `value` must not be empty.
    public mutating func appendTagValue(_ value: Range<Int>, of text: Span<UInt8>) {
        appendEscaped(value, of: text, escapesEquals: true)
    }

    @inline(always)
    private mutating func appendEscaped(_ range: Range<Int>, of text: Span<UInt8>, escapesEquals: Bool) {
        var index = range.lowerBound
        while let block = text.inner(Bytes16.self, at: index) {
            let remaining = range.upperBound &- index
            let plain = (block.needsEscaping.bits | 1 << 16).trailingZeroBitCount
            append(block: block, count: min(plain, remaining))
            if plain >= remaining { return }
            index &+= plain
            if plain < 16 { break }
        }
        appendByteByByte(text.extracting(index..<range.upperBound), escapesEquals: escapesEquals)
    }

    @inline(never) private mutating func appendByteByByte(_ text: Span<UInt8>, escapesEquals: Bool) {
        var index = 0
        while index < text.count {
            let byte = text[index]
            if byte >= 0x80, let length = text.lengthOfMultibyteScalar(at: index) {
                append(text.extracting(index..<index + length))
                index += length
                continue
            }
            index += 1
            // Past its end, text reads as a newline, which is a control character.
            if byte >= 0x80 || byte.isControl || (byte == ASCII.backslash && text.byte(at: index).isEscapable)
            {
                appendReplacementCharacter()
                continue
            }
            if byte.isSeparator, escapesEquals || byte != ASCII.equals { append(ASCII.backslash) }
            append(byte)
        }
    }

    private mutating func appendReplacementCharacter() { append(word: 0xBD_BFEF, count: 3) }
}

extension Span<UInt8> {
    /// The block that begins with the bytes in `range`, if they fit it and need no escaping.
    @inline(always) fileprivate func plainBlock(at range: Range<Int>) -> Bytes32? {
        guard let block = inner(Bytes32.self, at: range.lowerBound) else { return nil }
        let plain = (Int(block.lanes { $0.needsEscaping }) | 1 << Bytes32.width).trailingZeroBitCount
        return plain >= range.upperBound &- range.lowerBound ? block : nil
    }
}

extension Bytes16 {
    @inline(always) fileprivate var needsEscaping: Bytes16Mask {
        let separators = matches(ASCII.comma) .| matches(ASCII.equals)
        return isBelowOrNotASCII(ASCII.space + 1) .| separators .| matches(ASCII.backslash) .| matches(0x7F)
    }
}

extension UInt8 {
    fileprivate var isControl: Bool { self < ASCII.space || self == 0x7F }

    /// Whether some InfluxDB takes a backslash before it as an escape.
    fileprivate var isEscapable: Bool {
        isControl || isSeparator || self == ASCII.backslash || self == ASCII.quote
    }
}
