// A finished line is what the spool holds:
//
//     measurement *("," key "=" value) " " field *("," field) " " nanoseconds "\n"
//
// It is valid UTF-8 and has no stray blanks, no repeated key, and numbers that every InfluxDB reads. Its
// tags are in the order that the client chose. Only a string may hold a newline.

/// Reads finished lines, one after another, without checking them again.
///
///     var line = FinishedLine()
///     while line.read(text, from: line.end) { ... }
///
/// Text that is not a finished line gives false or meaningless parts, but never a position outside it.
public struct FinishedLine: ~Copyable {
    public private(set) var measurement = 0..<0
    /// The measurement and the tags.
    public private(set) var seriesKey = 0..<0
    public private(set) var fields = ReusableBuffer<Field>()
    /// In nanoseconds.
    public private(set) var timestamp: Int64 = 0
    /// The index past the line's newline.
    public private(set) var end = 0

    public init() {}

    /// Reads the line at `start`. False if there is none.
    public mutating func read(_ text: Span<UInt8>, from start: Int) -> Bool {
        guard start >= 0, start < text.count else { return false }
        let nameEnd = text.nextUnescaped(ASCII.comma, or: ASCII.space, from: start)
        var index = text.endOfSeriesKey(from: start)
        guard text.byte(at: index) == ASCII.space else { return false }
        measurement = start..<nameEnd
        seriesKey = start..<index

        fields.removeAll()
        repeat {
            guard let field = text.finishedField(at: index &+ 1) else { return false }
            fields.append(field)
            index = field.end
        } while text.byte(at: index) == ASCII.comma
        guard text.byte(at: index) == ASCII.space else { return false }

        if let (time, newline) = text.plainInteger(from: index &+ 1), text.byte(at: newline) == ASCII.newline
        {
            (timestamp, end) = (time, newline &+ 1)
            return true
        }
        let newline = text.nextNewline(from: index)
        guard let time = parseInteger(text, at: (index &+ 1)..<newline) else { return false }
        (timestamp, end) = (time, min(newline &+ 1, text.count))
        return true
    }

    /// The tags. They are found on demand, since a series that is known by its key does not need them.
    public func tags(in text: Span<UInt8>) -> [Tag] {
        var tags: [Tag] = []
        var comma = measurement.upperBound
        while comma < seriesKey.upperBound {
            let equals = text.nextUnescaped(ASCII.equals, or: ASCII.space, from: comma + 1)
            guard equals < seriesKey.upperBound else { break }
            let end = text.nextUnescaped(ASCII.comma, or: ASCII.space, from: equals + 1)
            tags.append(Tag(start: comma + 1, equals: equals, end: end))
            comma = end
        }
        return tags
    }
}

/// The index past the newline of the finished line that begins at `start`.
public func endOfFinishedLine(in text: Span<UInt8>, from start: Int) -> Int {
    var index = text.firstIndex(from: start) { $0.matches(ASCII.newline) .| $0.matches(ASCII.quote) }
    if text.byte(at: index) == ASCII.quote {
        // Names may hold quotes too, so only a walk through the fields tells where the strings are.
        index = text.nextUnescaped(ASCII.space, or: ASCII.space, from: start)
        while text.byte(at: index) != ASCII.newline, let field = text.finishedField(at: index + 1) {
            index = field.end
            if text.byte(at: index) != ASCII.comma { break }
        }
        index = text.nextNewline(from: index)
    }
    return min(index + 1, text.count)
}

/// Finished lines with each unsigned field written as an integer where it fits, for InfluxDB 1.x.
public func rewritingUnsignedAsIntegers(_ text: Span<UInt8>) -> [UInt8] {
    var result: [UInt8] = []
    result.appendBytes(text)
    var line = FinishedLine()
    while line.read(text, from: line.end) {
        for index in line.fields.indices {
            let field = line.fields[index]
            guard field.type == .unsigned, field.integer(in: text) != nil else { continue }
            result[field.end - 1] = UInt8(ascii: "i")
        }
    }
    return result
}

extension Span<UInt8> {
    /// The next newline, or the next of two separators that does not follow a backslash.
    @inline(__always)
    fileprivate func nextUnescaped(_ first: UInt8, or second: UInt8, from start: Int) -> Int {
        var index = start
        while true {
            index = firstIndex(from: index) {
                $0.matches(first) .| $0.matches(second) .| $0.matches(ASCII.newline)
            }
            if byte(at: index &- 1) != ASCII.backslash || byte(at: index) == ASCII.newline { return index }
            index &+= 1
        }
    }

    /// As `nextUnescaped` for a space, in longer strides: keys are long, and a loop's end is hard to predict.
    @inline(__always) fileprivate func endOfSeriesKey(from start: Int) -> Int {
        var index = start
        while true {
            let found = window(at: index).lanes { $0.matches(ASCII.space) .| $0.matches(ASCII.newline) }
            if found != 0 {
                index &+= found.trailingZeroBitCount
                break
            }
            index &+= Window.width
        }
        guard _slowPath(byte(at: index &- 1) == ASCII.backslash) else { return index }
        return nextUnescaped(ASCII.space, or: ASCII.space, from: index)
    }

    /// Nearly every field is short and has no escape or quote, and then one look finds both of its ends.
    @inline(__always) fileprivate func finishedField(at start: Int) -> Field? {
        let window = window(at: start)
        let length = window.lanes { $0.endsPlainValue }.trailingZeroBitCount
        let keyLength = window.lanes { $0.matches(ASCII.equals) }.trailingZeroBitCount
        let plainLength = window.lanes { $0.matches(ASCII.backslash) .| $0.matches(ASCII.quote) }
            .trailingZeroBitCount
        guard keyLength < length, length < plainLength else { return anyFinishedField(at: start) }
        return plainField(start: start, equals: start &+ keyLength, end: start &+ length)
    }

    @inline(never) private func anyFinishedField(at start: Int) -> Field? {
        let equals = nextUnescaped(ASCII.equals, or: ASCII.equals, from: start)
        guard byte(at: equals) == ASCII.equals else { return nil }
        if byte(at: equals &+ 1) == ASCII.quote {
            guard let closing = closingQuote(from: equals &+ 2) else { return nil }
            return Field(start: start, equals: equals, end: closing &+ 1, type: .string)
        }
        return plainField(
            start: start, equals: equals, end: firstIndex(from: equals &+ 1) { $0.endsPlainValue })
    }

    /// A field that is not a string.
    @inline(__always) private func plainField(start: Int, equals: Int, end: Int) -> Field {
        let type: FieldType =
            switch byte(at: end &- 1) {
            case UInt8(ascii: "i"): .integer
            case UInt8(ascii: "u"): .unsigned
            default: byte(at: equals &+ 1) > UInt8(ascii: "9") ? .boolean : .float
            }
        return Field(start: start, equals: equals, end: end, type: type)
    }
}

extension Block {
    @inline(__always) fileprivate var endsPlainValue: BlockMask {
        matches(ASCII.comma) .| isBelowOrNotASCII(ASCII.space + 1)
    }
}
