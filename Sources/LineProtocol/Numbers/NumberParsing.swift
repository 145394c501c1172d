/// Reads decimal digits. Nil if there is anything else, or if the number does not fit.
public func parseUnsigned(_ text: Span<UInt8>, at range: Range<Int>) -> UInt64? {
    range.isEmpty ? nil : digits(of: text, from: range.lowerBound, to: range.upperBound)
}

/// Reads decimal digits after an optional minus. Nil if there is anything else, or if they do not fit.
public func parseInteger(_ text: Span<UInt8>, at range: Range<Int>) -> Int64? {
    let isNegative = text.byte(at: range.lowerBound) == ASCII.minus
    let start = range.lowerBound &+ (isNegative ? 1 : 0)
    guard start < range.upperBound,
        let magnitude = digits(of: text, from: start, to: range.upperBound)
    else { return nil }
    guard isNegative else { return Int64(exactly: magnitude) }
    return magnitude <= Int64.min.magnitude ? Int64(truncatingIfNeeded: 0 &- magnitude) : nil
}

/// Reads a float of the line protocol, correctly rounded. Nil if it is malformed or too large.
public func parseFloat(_ text: Span<UInt8>, at range: Range<Int>) -> Double? {
    let isNegative = text.byte(at: range.lowerBound) == ASCII.minus
    let (start, end) = (range.lowerBound &+ (isNegative ? 1 : 0), range.upperBound)
    guard let plain = decimal(text, from: start, to: end) else { return parseUnusualFloat(text, at: range) }
    return isNegative ? -plain.rounded : plain.rounded
}

@inline(always) private func decimal(_ text: Span<UInt8>, from start: Int, to end: Int) -> DecimalNumber? {
    let dot = min(text.endOfDigits(from: start), end)
    let afterDot = dot < end && text.byte(at: dot) == ASCII.dot ? dot &+ 1 : dot
    let decimals = end &- afterDot
    guard start < dot, decimals <= DecimalNumber.maxDecimals,
        let whole = digits(of: text, from: start, to: dot),
        let fraction = digits(of: text, from: afterDot, to: end)
    else { return nil }
    return DecimalNumber(whole: whole, fraction: fraction, decimals: decimals)
}

/// Exponents and very long numbers go to the standard library, which is ten times slower.
@inline(never) private func parseUnusualFloat(_ text: Span<UInt8>, at range: Range<Int>) -> Double? {
    for index in range {
        let byte = text.byte(at: index)
        let isSign = byte == ASCII.minus || byte == ASCII.plus
        guard byte.isDigit || byte == ASCII.dot || byte.isExponentMark || isSign else { return nil }
    }
    return Double(text.string(at: range)).flatMap { $0.isFinite ? $0 : nil }
}

/// The number in `start..<end`, which is 0 if that is empty.
@inline(always) private func digits(of text: Span<UInt8>, from start: Int, to end: Int) -> UInt64? {
    guard end &- start > 15 else { return lastDigits(of: text, count: end &- start, before: end) }
    var start = start
    while end &- start > 24 {
        guard text.byte(at: start) == ASCII.zero else { return nil }
        start &+= 1
    }
    let high = DigitWord(text.word(at: start), count: end &- 16 &- start)
    guard high.nonDigits == 0, let low = lastDigits(of: text, count: 16, before: end) else { return nil }
    let (upper, isTooLarge) = high.value.multipliedReportingOverflow(by: 10_000_000_000_000_000)
    let (sum, carries) = upper.addingReportingOverflow(low)
    return isTooLarge || carries ? nil : sum
}

/// Reads at most sixteen digits.
@inline(always) private func lastDigits(of text: Span<UInt8>, count: Int, before end: Int) -> UInt64? {
    let block = text.block(at: end &- 16)
    return (block.isNotDigit .& Bytes16.last(count)).bits == 0 ? block.value(ofLastDigits: count) : nil
}
