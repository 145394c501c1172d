/// A value like `-12`, `1.5` or `12i`, too short to be out of range. Nearly every value is one, and a single
/// look at it finds its parts.
struct PlainNumber {
    let type: FieldType
    let end: Int
    private let isNegative: Bool
    private let firstDigit: Int
    /// Where the first run of digits ends.
    private let mark: Int
    private let decimals: Int

    /// Nil for any other value, and near the end of the text.
    @inline(always) init?(in text: Span<UInt8>, at start: Int) {
        guard let window = text.inner(Bytes32.self, at: start) else { return nil }
        let sign = Int(window.low.matches(ASCII.minus).bits & 1)
        isNegative = sign == 1
        // Two marks past the window end a number that fills it.
        let marks = (Int(window.lanes { $0.isNotDigit }) | 3 << Bytes32.width) & ~sign
        (firstDigit, mark) = (start &+ sign, start &+ marks.trailingZeroBitCount)
        guard mark > firstDigit else { return nil }

        switch text.byte(at: mark) {
        case ASCII.dot:
            (type, end) = (.float, start &+ (marks & (marks &- 1)).trailingZeroBitCount)
            decimals = end &- mark &- 1
            guard decimals > 0 else { return nil }
        case UInt8(ascii: "i"):
            (type, end, decimals) = (.integer, mark &+ 1, 0)
            // Eighteen digits fit every type.
            guard mark &- start <= 18 else { return nil }
        default:
            (type, end, decimals) = (.float, mark, 0)
        }
        guard text.byte(at: end).endsValue else { return nil }
    }

    /// The nearest float, unless that takes the full parser.
    @inline(always) func value(in text: Span<UInt8>) -> Double? {
        guard let magnitude = magnitude(in: text)?.rounded else { return nil }
        // An integer has no negative zero.
        return !isNegative ? magnitude : type == .integer ? 0 - magnitude : -magnitude
    }

    @inline(always) private func magnitude(in text: Span<UInt8>) -> DecimalNumber? {
        let wholeDigits = mark &- firstDigit
        guard wholeDigits <= 8 else {
            guard let whole = text.innerDigits(count: wholeDigits, before: mark) else { return nil }
            return joined(whole, in: text)
        }
        guard let word = text.inner(UInt64.self, at: firstDigit)?.littleEndian else { return nil }
        guard decimals > 0, end &- firstDigit <= 8 else {
            return joined(DigitWord(word, count: wholeDigits).value, in: text)
        }
        let digits = DigitWord(word, count: end &- firstDigit).removingByte(7 &- decimals)
        return DecimalNumber(digits: digits.value, decimals: decimals)
    }

    @inline(always) private func joined(_ whole: UInt64, in text: Span<UInt8>) -> DecimalNumber? {
        guard decimals > 0 else { return DecimalNumber(digits: whole, decimals: 0) }
        guard let fraction = text.innerDigits(count: decimals, before: end) else { return nil }
        return DecimalNumber(whole: whole, fraction: fraction, decimals: decimals)
    }
}
