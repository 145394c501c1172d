extension LineBuffer {
    public mutating func appendDecimal(_ value: Int64) {
        writeDecimal(value) { append(word: $0, count: $1) }
    }

    public mutating func appendDecimal(unsigned value: UInt64) {
        writeDigits(value) { append(word: $0, count: $1) }
    }
}

extension [UInt8] {
    public mutating func appendDecimal(_ value: Int64) {
        writeDecimal(value) { word, count in
            Swift.withUnsafeBytes(of: word.littleEndian) {
                append(contentsOf: UnsafeRawBufferPointer(rebasing: $0[..<count]))
            }
        }
    }

    /// Appends the shortest text that reads back as `value`.
    ///
    /// Line protocol has only finite floats, so an infinity is clamped and NaN is written as 0.
    public mutating func appendFloat(_ value: Double) {
        let largest = Double.greatestFiniteMagnitude
        let finite = value.isNaN ? 0 : Swift.min(Swift.max(value, -largest), largest)
        if finite.magnitude < 1e15, let whole = Int64(exactly: finite), whole != 0 || finite.sign == .plus {
            appendDecimal(whole)
        } else {
            var text = finite.description
            text.withUTF8 { append(contentsOf: $0) }
        }
    }
}

/// Takes the lowest `count` bytes of `word`, lowest first.
private typealias WordSink = (_ word: UInt64, _ count: Int) -> Void

@inline(always) private func writeDecimal(_ value: Int64, to sink: WordSink) {
    if value < 0 { sink(UInt64(ASCII.minus), 1) }
    writeDigits(value.magnitude, to: sink)
}

@inline(always) private func writeDigits(_ value: UInt64, to sink: WordSink) {
    let zeros: UInt64 = 0x3030_3030_3030_3030
    let (upper, low) = value.quotientAndRemainder(dividingBy: 100_000_000)
    let (high, middle) = upper.quotientAndRemainder(dividingBy: 100_000_000)
    let leading = eightDigits(high != 0 ? high : upper != 0 ? middle : low)
    let padding = min(7, leading.trailingZeroBitCount / 8)
    sink((leading | zeros) &>> (8 &* padding), 8 &- padding)
    if high != 0 { sink(eightDigits(middle) | zeros, 8) }
    if upper != 0 { sink(eightDigits(low) | zeros, 8) }
}

/// The digits of a number below 10⁸, one in each byte, the first lowest. Each step halves every group,
/// dividing by multiplication.
@inline(always) private func eightDigits(_ value: UInt64) -> UInt64 {
    let fours = value / 10_000 | (value % 10_000) &<< 32
    let hundreds = ((fours &* 10_486) &>> 20) & 0x0000_007F_0000_007F
    let twos = hundreds | (fours &- hundreds &* 100) &<< 16
    let tens = ((twos &* 103) &>> 10) & 0x000F_000F_000F_000F
    return tens | (twos &- tens &* 10) &<< 8
}
