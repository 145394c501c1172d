extension Span<UInt8> {
    /// The bytes in `range` as text, with U+FFFD for any that are not UTF-8.
    public func string(at range: Range<Int>) -> String {
        extracting(range.clamped(to: indices)).withUnsafeBufferPointer { String(decoding: $0, as: UTF8.self) }
    }

    /// A client's text made safe for a message: in quotes, cut short, and with no control characters.
    public func quoted(at range: Range<Int>) -> String {
        var end = Swift.min(range.upperBound, range.lowerBound + 64)
        while end < range.upperBound, end > range.lowerBound, byte(at: end) & 0xC0 == 0x80 { end -= 1 }
        return "\"" + string(at: range.lowerBound..<end).showingInvisibles
            + (end < range.upperBound ? "...\"" : "\"")
    }

    func contains(_ wanted: UInt8, in range: Range<Int>) -> Bool {
        for index in range where byte(at: index) == wanted { return true }
        return false
    }

    /// The length of the well-formed UTF-8 sequence of two to four bytes at `index` (Unicode table 3-7).
    func lengthOfMultibyteScalar(at index: Int) -> Int? {
        let length: Int
        var second: ClosedRange<UInt8> = 0x80...0xBF
        switch byte(at: index) {
        case 0xC2...0xDF: length = 2
        case 0xE0: (length, second) = (3, 0xA0...0xBF)
        case 0xED: (length, second) = (3, 0x80...0x9F)
        case 0xE1...0xEF: length = 3
        case 0xF0: (length, second) = (4, 0x90...0xBF)
        case 0xF1...0xF3: length = 4
        case 0xF4: (length, second) = (4, 0x80...0x8F)
        default: return nil
        }
        guard second.contains(byte(at: index + 1)) else { return nil }
        for offset in 2..<length where byte(at: index + offset) & 0xC0 != 0x80 { return nil }
        return length
    }
}

extension [UInt8] {
    mutating func appendBytes(_ bytes: Span<UInt8>) {
        bytes.withUnsafeBufferPointer { append(contentsOf: $0) }
    }
}

extension String {
    /// With an escape, such as `\u{00A0}`, for each character that cannot be seen or looks like a space.
    public var showingInvisibles: String {
        unicodeScalars.map { $0.isInvisible ? $0.escaped(asASCII: true) : String($0) }.joined()
    }
}

extension Unicode.Scalar {
    var isInvisible: Bool {
        switch properties.generalCategory {
        case .control, .format, .lineSeparator, .paragraphSeparator: true
        case .spaceSeparator: self != " "
        default: properties.isDefaultIgnorableCodePoint
        }
    }
}
