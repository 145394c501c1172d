/// Reads decimal digits. Nil if there is anything else, or if the number does not fit.
public func parseUnsigned(_ text: Span<UInt8>, at range: Range<Int>) -> UInt64? {
    range.isEmpty ? nil : appendDigits(of: text, from: range.lowerBound, to: range.upperBound, onto: 0)
}

/// Reads decimal digits after an optional minus. Nil if there is anything else, or if they do not fit.
public func parseInteger(_ text: Span<UInt8>, at range: Range<Int>) -> Int64? {
    let isNegative = text.byte(at: range.lowerBound) == ASCII.minus
    let start = range.lowerBound &+ (isNegative ? 1 : 0)
    guard start < range.upperBound,
        let magnitude = appendDigits(of: text, from: start, to: range.upperBound, onto: 0)
    else { return nil }
    guard isNegative else { return Int64(exactly: magnitude) }
    return magnitude <= Int64.min.magnitude ? Int64(truncatingIfNeeded: 0 &- magnitude) : nil
}

/// Reads a float of the line protocol, correctly rounded. Nil if it is malformed or too large.
public func parseFloat(_ text: Span<UInt8>, at range: Range<Int>) -> Double? {
    let end = range.upperBound
    let isNegative = text.byte(at: range.lowerBound) == ASCII.minus
    let start = range.lowerBound &+ (isNegative ? 1 : 0)
    let dot = min(text.endOfDigits(from: start), end)
    let fraction = dot < end && text.byte(at: dot) == ASCII.dot ? dot &+ 1 : dot
    guard start < dot, end &- fraction <= maximumFractionDigits,
        let whole = appendDigits(of: text, from: start, to: dot, onto: 0),
        let digits = appendDigits(of: text, from: fraction, to: end, onto: whole)
    else { return parseUnusualFloat(text, at: range) }
    let magnitude = divide(digits, byPowerOfTen: end &- fraction)
    return isNegative ? -magnitude : magnitude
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

/// 5²⁷ is the last power of five that fits 64 bits.
private var maximumFractionDigits: Int { 27 }

private let powersOfFive: InlineArray<28, UInt64> = [
    1, 5, 25, 125, 625, 3_125, 15_625, 78_125, 390_625, 1_953_125, 9_765_625, 48_828_125, 244_140_625,
    1_220_703_125, 6_103_515_625, 30_517_578_125, 152_587_890_625, 762_939_453_125, 3_814_697_265_625,
    19_073_486_328_125, 95_367_431_640_625, 476_837_158_203_125, 2_384_185_791_015_625,
    11_920_928_955_078_125, 59_604_644_775_390_625, 298_023_223_876_953_125, 1_490_116_119_384_765_625,
    7_450_580_596_923_828_125,
]

/// `digits` ÷ 10ⁿ, rounded once. Since 10ⁿ = 5ⁿ·2ⁿ, only the division by 5ⁿ is inexact.
@inline(__always) private func divide(_ digits: UInt64, byPowerOfTen exponent: Int) -> Double {
    let divisor = powersOfFive[exponent]
    if (digits | divisor) < 1 << 53 {
        return Double(Int64(digits)) / Double(Int64(divisor)) * powerOfTwo(-exponent)
    }
    guard digits != 0 else { return 0 }
    // A quotient of 63 or 64 bits, with its lowest bit set if anything remains, rounds as the true one does.
    let (up, down) = (digits.leadingZeroBitCount, divisor.leadingZeroBitCount)
    let dividend = digits &<< up
    let (quotient, remainder) = (divisor &<< down).dividingFullWidth((dividend &>> 1, dividend &<< 63))
    return Double(quotient | (remainder == 0 ? 0 : 1)) * powerOfTwo(down &- up &- 63 &- exponent)
}

@inline(__always) private func powerOfTwo(_ exponent: Int) -> Double {
    Double(bitPattern: UInt64(truncatingIfNeeded: 1023 &+ exponent) &<< 52)
}

/// `leading` followed by the digits in `start..<end`, taken eight at a time.
@inline(__always)
private func appendDigits(of text: Span<UInt8>, from start: Int, to end: Int, onto leading: UInt64) -> UInt64?
{
    var value = leading
    var index = start
    while index < end {
        let count = min(8, end &- index)
        // The shift drops the bytes past the number, and puts zeros before it.
        var digits = (text.word(at: index) ^ 0x3030_3030_3030_3030) &<< (64 &- 8 &* count)
        guard (digits | (digits &+ 0x0606_0606_0606_0606)) & 0xF0F0_F0F0_F0F0_F0F0 == 0 else { return nil }
        digits = (digits &* 10 &+ digits &>> 8) & 0x00FF_00FF_00FF_00FF
        digits = (digits &* 100 &+ digits &>> 16) & 0x0000_FFFF_0000_FFFF
        digits = (digits &* 10_000 &+ digits &>> 32) & 0xFFFF_FFFF
        let (scaled, isTooLarge) = value.multipliedReportingOverflow(by: powersOfFive[count] &<< count)
        let (sum, carries) = scaled.addingReportingOverflow(digits)
        guard !isTooLarge, !carries else { return nil }
        value = sum
        index &+= count
    }
    return value
}
