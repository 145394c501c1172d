extension LineScanner {
    /// Checks a value that is not a `plainNumber`. Numbers are converted only when they are near the limit
    /// of their type.
    mutating func scanValue(_ text: Span<UInt8>, of key: Range<Int>) throws(LineError) -> Field {
        if text.byte(at: key.upperBound &+ 1) == ASCII.quote { return try scanString(text, of: key) }
        let field = try scanOtherValue(text, of: key)
        if field.type == .unsigned { hasUnsigned = true }
        return field
    }

    @inline(never)
    private mutating func scanString(_ text: Span<UInt8>, of key: Range<Int>) throws(LineError) -> Field {
        let start = key.upperBound + 2
        var index = start
        var (escapes, newlines) = (0, 0)
        var isUTF8 = true
        while text.byte(at: index) != ASCII.quote {
            guard index < text.count else { throw LineError(.unclosedString, name: key) }
            guard index - start <= LineLimits.lineBytes else {
                let isClosed = text.plausibleClosingQuote(ofStringAt: start - 1) != nil
                throw LineError(isClosed ? .stringTooLong : .unclosedString, name: key)
            }
            switch text[index] {
            case ASCII.backslash:
                let next = text.byte(at: index + 1)
                let isEscape = next == ASCII.quote || next == ASCII.backslash
                escapes += isEscape ? 1 : 0
                index += isEscape ? 2 : 1
            case ASCII.newline:
                newlines += 1
                index += 1
            case 0x80...:
                let length = text.lengthOfMultibyteScalar(at: index)
                isUTF8 = isUTF8 && length != nil
                index += length ?? 1
            default: index = text.nextStopInString(from: index + 1)
            }
        }
        if newlines > 0 {
            lastMultilineField = (key, newlinesInStrings)
            newlinesInStrings += newlines
        }
        let end = index + 1
        guard text.byte(at: end).endsValue else {
            throw LineError(.textAfterString, name: key, value: text.token(from: end))
        }
        guard isUTF8 else { throw LineError(.invalidUTF8, name: key) }
        guard index - start - escapes <= LineLimits.stringBytes else {
            throw LineError(.stringTooLong, name: key)
        }
        return Field(key, end: end, type: .string)
    }

    /// Booleans, unsigned and long integers, and floats with an exponent or a bare dot.
    @inline(never)
    private mutating func scanOtherValue(_ text: Span<UInt8>, of key: Range<Int>) throws(LineError) -> Field {
        let value = text.token(from: key.upperBound + 1)
        guard let type = text.isBoolean(value) ? .boolean : numberType(of: value, in: text) else {
            throw badValue(value, of: key, in: text)
        }
        let field = Field(key, end: value.upperBound, type: type)
        let fits =
            switch type {
            case .integer: field.integer(in: text) != nil
            case .unsigned: field.unsigned(in: text) != nil
            case .float: text.isPlainlyFinite(value) || field.number(in: text) != nil
            case .boolean, .string: true
            }
        guard fits else { throw LineError(.numberOutOfRange, name: key, value: value) }
        return field
    }

    private mutating func numberType(of value: Range<Int>, in text: Span<UInt8>) -> FieldType? {
        let isNegative = text.byte(at: value.lowerBound) == ASCII.minus
        let start = value.lowerBound + (isNegative ? 1 : 0)
        var index = text.endOfDigits(from: start)
        let hasWholePart = index > start
        if hasWholePart, index == value.upperBound - 1 {
            if text[index] == UInt8(ascii: "i") { return .integer }
            if text[index] == UInt8(ascii: "u") { return isNegative ? nil : .unsigned }
        }
        var hasFraction = false
        if text.byte(at: index) == ASCII.dot {
            hasFraction = text.byte(at: index + 1).isDigit
            if !hasWholePart || !hasFraction { fieldsAreFinished = false }
            index = text.endOfDigits(from: index + 1)
        }
        guard hasWholePart || hasFraction else { return nil }
        if text.byte(at: index).isExponentMark {
            let sign = text.byte(at: index + 1)
            index += sign == ASCII.plus || sign == ASCII.minus ? 2 : 1
            guard text.byte(at: index).isDigit else { return nil }
            index = text.endOfDigits(from: index)
        }
        return index == value.upperBound ? .float : nil
    }
}

extension Field {
    @inline(always) fileprivate init(_ key: Range<Int>, end: Int, type: FieldType) {
        self.init(start: key.lowerBound, equals: key.upperBound, end: end, type: type)
    }
}

extension Span<UInt8> {
    /// The field, if its value is a `PlainNumber`.
    @inline(always) func plainNumber(of key: Range<Int>) -> Field? {
        guard let number = PlainNumber(in: self, at: key.upperBound &+ 1) else { return nil }
        return Field(key, end: number.end, type: number.type)
    }

    /// The bytes from `start` up to whatever ends a value, or at least more than a line can hold.
    func token(from start: Int) -> Range<Int> {
        var end = start
        while true {
            end = firstIndex(from: end) { $0.matches(ASCII.comma) .| $0.isBelowOrNotASCII(ASCII.space + 1) }
            if byte(at: end).endsValue || end - start > LineLimits.lineBytes { return start..<end }
            end += 1
        }
    }

    fileprivate func isBoolean(_ value: Range<Int>) -> Bool {
        guard (1...5).contains(value.count) else { return false }
        // The first letter is in the highest byte that is left.
        switch word(at: value.lowerBound).byteSwapped >> (64 - 8 * value.count) {
        case 0x74, 0x54, 0x7472_7565, 0x5472_7565, 0x5452_5545: return true  // t T true True TRUE
        case 0x66, 0x46, 0x66_616C_7365, 0x46_616C_7365, 0x46_414C_5345: return true  // f F false False FALSE
        default: return false
        }
    }

    /// Whether a well-formed float is too short to overflow: under 200 digits, times 10⁹⁹ at most.
    fileprivate func isPlainlyFinite(_ value: Range<Int>) -> Bool {
        guard value.count < 200 else { return false }
        var index = value.upperBound - 1
        while byte(at: index).isDigit { index -= 1 }
        let isPositiveExponent = byte(at: index).isExponentMark || byte(at: index) == ASCII.plus
        return !isPositiveExponent || value.upperBound - index <= 3
    }
}
