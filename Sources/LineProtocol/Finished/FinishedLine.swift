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
    /// The measurement and the tags.
    public private(set) var seriesKey = 0..<0
    public private(set) var fields = ReusableBuffer<Field>()
    /// Each field's `number(in:)`, with NaN for none.
    public private(set) var numbers = ReusableBuffer<Double>()
    /// In nanoseconds.
    public private(set) var timestamp: Int64 = 0
    /// The index past the line's newline.
    public private(set) var end = 0

    public init() {}

    /// Reads the line at `start`. False if there is none.
    public mutating func read(_ text: Span<UInt8>, from start: Int) -> Bool {
        guard start >= 0, start < text.count else { return false }
        var index = text.endOfSeriesKey(from: start)
        guard text.byte(at: index) == ASCII.space else { return false }
        seriesKey = start..<index

        fields.removeAll()
        numbers.removeAll()
        repeat {
            if let (field, number) = text.plainField(at: index &+ 1) {
                fields.append(field)
                numbers.append(number)
                index = field.end
            } else {
                guard let end = readOtherField(text, at: index &+ 1) else { return false }
                index = end
            }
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

    /// The `seriesKey` of the line at `start`, for a reader that wants it before the rest.
    public static func seriesKey(in text: Span<UInt8>, from start: Int) -> Range<Int> {
        guard start >= 0, start < text.count else { return 0..<0 }
        return start..<min(text.endOfSeriesKey(from: start), text.count)
    }

    @inline(never) private mutating func readOtherField(_ text: Span<UInt8>, at start: Int) -> Int? {
        guard let field = text.finishedField(at: start) else { return nil }
        fields.append(field)
        numbers.append(field.unusualNumber(in: text) ?? .nan)
        return field.end
    }

    /// This and the tags are found on demand, since a series that is known by its key does not need them.
    public func measurement(in text: Span<UInt8>) -> Range<Int> {
        seriesKey.lowerBound..<text.nextUnescaped(ASCII.comma, or: ASCII.space, from: seriesKey.lowerBound)
    }

    public func tags(in text: Span<UInt8>) -> [Tag] { Self.tags(ofSeriesKey: seriesKey, in: text) }

    /// A space must follow the key.
    public static func tags(ofSeriesKey seriesKey: Range<Int>, in text: Span<UInt8>) -> [Tag] {
        var tags: [Tag] = []
        let comma = text.nextUnescaped(ASCII.comma, or: ASCII.space, from: seriesKey.lowerBound)
        forEachTag(in: comma..<max(comma, seriesKey.upperBound), of: text) { tags.append($0) }
        return tags
    }

    /// Replaces the contents of `tags` with this line's, and returns its measurement. It does not allocate.
    public func readKey(in text: Span<UInt8>, tags: inout ReusableBuffer<Tag>) -> Range<Int> {
        let measurement = measurement(in: text)
        tags.removeAll()
        Self.forEachTag(
            in: measurement.upperBound..<max(measurement.upperBound, seriesKey.upperBound), of: text
        ) { tags.append($0) }
        return measurement
    }

    /// `tags` runs from the comma after the measurement to the end of the series key.
    @inline(always) private static func forEachTag(
        in tags: Range<Int>, of text: Span<UInt8>, _ visit: (Tag) -> Void
    ) {
        var comma = tags.lowerBound
        while comma < tags.upperBound {
            let equals = text.nextUnescaped(ASCII.equals, or: ASCII.space, from: comma + 1)
            guard equals < tags.upperBound else { break }
            let end = text.nextUnescaped(ASCII.comma, or: ASCII.space, from: equals + 1)
            visit(Tag(start: comma + 1, equals: equals, end: end))
            comma = end
        }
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

/// The first `limit` finished lines of `text`, without their newlines.
public func finishedLines(in text: [UInt8], limit: Int = .max) -> [String] {
    var lines: [String] = []
    var start = 0
    while start < text.count, lines.count < limit {
        let end = endOfFinishedLine(in: text.span, from: start)
        lines.append(text.span.string(at: start..<end - 1))
        start = end
    }
    return lines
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
    @inline(always)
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

    /// As `nextUnescaped` for a space, 32 bytes at a time: keys are long, and fewer branches mispredict less.
    @inline(always) fileprivate func endOfSeriesKey(from start: Int) -> Int {
        var index = start
        while true {
            let found = window(at: index).lanes { $0.matches(ASCII.space) .| $0.matches(ASCII.newline) }
            if found != 0 {
                index &+= found.trailingZeroBitCount
                break
            }
            index &+= Bytes32.width
        }
        guard _slowPath(byte(at: index &- 1) == ASCII.backslash) else { return index }
        return nextUnescaped(ASCII.space, or: ASCII.space, from: index)
    }

    /// Nearly every field has a short key with no escape, and a plain number.
    @inline(always) fileprivate func plainField(at start: Int) -> (Field, Double)? {
        guard let equals = nextInnerStopInName(from: start), byte(at: equals) == ASCII.equals,
            let number = PlainNumber(in: self, at: equals &+ 1), let value = number.value(in: self)
        else { return nil }
        return (Field(start: start, equals: equals, end: number.end, type: number.type), value)
    }

    fileprivate func finishedField(at start: Int) -> Field? {
        let equals = nextUnescaped(ASCII.equals, or: ASCII.equals, from: start)
        guard byte(at: equals) == ASCII.equals else { return nil }
        if byte(at: equals &+ 1) == ASCII.quote {
            guard let closing = closingQuote(from: equals &+ 2) else { return nil }
            return Field(start: start, equals: equals, end: closing &+ 1, type: .string)
        }
        let end = firstIndex(from: equals &+ 1) {
            $0.matches(ASCII.comma) .| $0.isBelowOrNotASCII(ASCII.space + 1)
        }
        let type: FieldType =
            switch byte(at: end &- 1) {
            case UInt8(ascii: "i"): .integer
            case UInt8(ascii: "u"): .unsigned
            default: byte(at: equals &+ 1) > UInt8(ascii: "9") ? .boolean : .float
            }
        return Field(start: start, equals: equals, end: end, type: type)
    }
}
