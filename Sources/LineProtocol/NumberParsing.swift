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

extension Span<UInt8> {
    /// The number that the digits from `start` make, and where they end. Nil if there are none or too many,
    /// or if they are near an end of the text.
    @inline(__always) func plainInteger(from start: Int) -> (value: Int64, end: Int)? {
        guard let window = inner(Window.self, at: start) else { return nil }
        let count = (Int(window.lanes { $0.isNotDigit }) | 1 << Window.width).trailingZeroBitCount
        let end = start &+ count
        guard count > 0, count <= 19, let block = inner(Block.self, at: end &- 16) else { return nil }
        guard count > 16 else { return (Int64(truncatingIfNeeded: block.value(ofLastDigits: count)), end) }
        let high = DigitWord(
            unsafeBitCast(window.low, to: SIMD2<UInt64>.self).x.littleEndian, count: count &- 16)
        let value = high.value &* 10_000_000_000_000_000 &+ block.value(ofLastDigits: 16)
        return Int64(exactly: value).map { ($0, end) }
    }
}

/// Reads a float of the line protocol, correctly rounded. Nil if it is malformed or too large.
public func parseFloat(_ text: Span<UInt8>, at range: Range<Int>) -> Double? {
    let isNegative = text.byte(at: range.lowerBound) == ASCII.minus
    let (start, end) = (range.lowerBound &+ (isNegative ? 1 : 0), range.upperBound)
    let plain =
        end &- start <= 8 ? shortDecimal(text, from: start, to: end) : longDecimal(text, from: start, to: end)
    guard let plain else { return parseUnusualFloat(text, at: range) }
    let magnitude = divide(plain.digits, byPowerOfTen: plain.decimals)
    return isNegative ? -magnitude : magnitude
}

/// A number without its dot, and how many digits followed the dot.
private typealias Decimal = (digits: UInt64, decimals: Int)

/// At most eight characters, which fit one word.
@inline(__always) private func shortDecimal(_ text: Span<UInt8>, from start: Int, to end: Int) -> Decimal? {
    guard start < end, text.byte(at: start).isDigit else { return nil }
    let word = DigitWord(text.word(at: start), count: end &- start)
    if word.strays == 0 { return (word.value, 0) }
    let decimals = 7 &- word.strays.trailingZeroBitCount / 8
    let joined = word.removingByte(7 &- decimals)
    guard text.byte(at: end &- decimals &- 1) == ASCII.dot, joined.strays == 0 else { return nil }
    return (joined.value, decimals)
}

@inline(__always) private func longDecimal(_ text: Span<UInt8>, from start: Int, to end: Int) -> Decimal? {
    let dot = min(text.endOfDigits(from: start), end)
    let afterDot = dot < end && text.byte(at: dot) == ASCII.dot ? dot &+ 1 : dot
    let decimals = end &- afterDot
    guard start < dot, decimals <= maximumFractionDigits, let whole = digits(of: text, from: start, to: dot),
        let fraction = digits(of: text, from: afterDot, to: end)
    else { return nil }
    let (fives, isTooLarge) = whole.multipliedReportingOverflow(by: powersOfFive[decimals])
    let (sum, carries) = (fives &<< decimals).addingReportingOverflow(fraction)
    return isTooLarge || carries || fives > .max &>> decimals ? nil : (sum, decimals)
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

/// 2¹²⁷ over each power of five with its highest bit moved to the top, rounded down.
private let reciprocalsOfFive = InlineArray<28, UInt64> { exponent in
    let power = powersOfFive[exponent]
    return UInt64((UInt128.max >> 1) / UInt128(power << power.leadingZeroBitCount))
}

/// `digits` ÷ 10ⁿ, rounded once. Since 10ⁿ = 5ⁿ·2ⁿ, only the division by 5ⁿ is inexact.
@inline(__always) private func divide(_ digits: UInt64, byPowerOfTen exponent: Int) -> Double {
    let divisor = powersOfFive[exponent]
    // This is exact up to 2⁵³, but that bound would split floats of full precision unpredictably in two.
    if (digits | divisor) < 1 << 44 {
        return Double(Int64(digits)) / Double(Int64(divisor)) * powerOfTwo(0 &- exponent)
    }
    guard digits != 0 else { return 0 }
    let (up, down) = (digits.leadingZeroBitCount, divisor.leadingZeroBitCount)
    let dividend = digits &<< up
    // A quotient of 63 or 64 bits, with a low bit set if anything remains, rounds as the true one does.
    // The product falls short of it by less than 2, which matters only next to a multiple of 2⁹.
    var quotient = dividend.multipliedFullWidth(by: reciprocalsOfFive[exponent]).high
    var isExact = false
    if (quotient &+ 1) & 0x1FF <= 1 {
        let division = (divisor &<< down).dividingFullWidth((dividend &>> 1, dividend &<< 63))
        (quotient, isExact) = (division.quotient, division.remainder == 0)
    }
    let half = Int64(quotient &>> 1 | quotient & 1 | (isExact ? 0 : 1))
    return Double(half) * powerOfTwo(down &- up &- 62 &- exponent)
}

@inline(__always) private func powerOfTwo(_ exponent: Int) -> Double {
    Double(bitPattern: UInt64(truncatingIfNeeded: 1023 &+ exponent) &<< 52)
}

/// The number in `start..<end`, which is 0 if that is empty.
@inline(__always) private func digits(of text: Span<UInt8>, from start: Int, to end: Int) -> UInt64? {
    guard end &- start > 15 else { return lastDigits(of: text, count: end &- start, before: end) }
    var start = start
    while end &- start > 24 {
        guard text.byte(at: start) == ASCII.zero else { return nil }
        start &+= 1
    }
    let high = DigitWord(text.word(at: start), count: end &- 16 &- start)
    guard high.strays == 0, let low = lastDigits(of: text, count: 16, before: end) else { return nil }
    let (upper, isTooLarge) = high.value.multipliedReportingOverflow(by: 10_000_000_000_000_000)
    let (sum, carries) = upper.addingReportingOverflow(low)
    return isTooLarge || carries ? nil : sum
}

/// Reads at most sixteen digits.
@inline(__always) private func lastDigits(of text: Span<UInt8>, count: Int, before end: Int) -> UInt64? {
    let block = text.block(at: end &- 16)
    return (block.isNotDigit .& Block.last(count)).bits == 0 ? block.value(ofLastDigits: count) : nil
}

extension Block {
    @inline(__always) fileprivate static func last(_ count: Int) -> BlockMask {
        Block(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
            .< Block(repeating: Int8(truncatingIfNeeded: count))
    }

    /// Joins neighbouring digits into ever wider lanes.
    @inline(__always) fileprivate func value(ofLastDigits count: Int) -> UInt64 {
        let ones = unsafeBitCast(
            self & 0x0F & unsafeBitCast(Self.last(count), to: Block.self), to: SIMD8<UInt16>.self)
        let twos = unsafeBitCast((ones &* (10 << 8 + 1)) &>> 8, to: SIMD4<UInt32>.self)
        let fours = unsafeBitCast((twos & 0xFFFF) &* 100 &+ twos &>> 16, to: SIMD2<UInt64>.self)
        let eights = (fours & 0xFFFF_FFFF) &* 10_000 &+ fours &>> 32
        return eights.x &* 100_000_000 &+ eights.y
    }
}

/// Eight digits, one in each byte, the first lowest.
private struct DigitWord {
    private var bytes: UInt64

    /// The first `count` characters of `word`, with zeros put before them.
    @inline(__always) init(_ word: UInt64, count: Int) {
        // In two halves, since one shift cannot drop all 64 bits.
        let shift = 32 &- 4 &* count
        bytes = ((word ^ 0x3030_3030_3030_3030) &<< shift) &<< shift
    }

    /// Zero if all are digits. Otherwise its lowest set bit is in the first byte that is not.
    @inline(__always) var strays: UInt64 {
        (bytes | (bytes &+ 0x0606_0606_0606_0606)) & 0xF0F0_F0F0_F0F0_F0F0
    }

    @inline(__always) var value: UInt64 {
        let twos = (bytes &* 10 &+ bytes &>> 8) & 0x00FF_00FF_00FF_00FF
        let fours = (twos &* 100 &+ twos &>> 16) & 0x0000_FFFF_0000_FFFF
        return (fours &* 10_000 &+ fours &>> 32) & 0xFFFF_FFFF
    }

    /// The digits before it move up, and a zero comes first.
    @inline(__always) func removingByte(_ index: Int) -> DigitWord {
        let before: UInt64 = (1 &<< (8 &* index)) &- 1
        var word = self
        word.bytes = (bytes & before) &<< 8 | bytes & (~before &<< 8)
        return word
    }
}
