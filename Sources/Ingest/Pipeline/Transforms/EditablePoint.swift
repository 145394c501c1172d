import WeirLineProtocol

/// A point that transforms can change. Its parts are positions in one buffer, where they stay escaped, so
/// that editing allocates nothing and a client's text is never escaped a second time.
struct EditablePoint: ~Copyable {
    private static let padding = [UInt8](repeating: UInt8(ascii: "\n"), count: Bytes32.width)

    var text = PointText()
    var measurement = PointText.Part()
    /// The client's tags, and those that transforms have set.
    var tags = KeyedParts(kind: .tag)
    /// The tags of the token, its headers and GeoIP. Transforms read them, but cannot change them.
    private var tokenTags = KeyedParts(kind: .tag)
    /// Empty until `loadFields`, since most transforms leave the fields alone.
    var fields = KeyedParts(kind: .fieldKey)
    private(set) var hasLoadedFields = false
    /// From a field's position in its line to that in `text`.
    private var fieldShift = 0

    mutating func load(_ line: borrowing LineScanner, in source: Span<UInt8>, adding added: AddedTags) {
        text.removeAll()
        tags.removeAll()
        tokenTags.removeAll()
        fields.removeAll()
        hasLoadedFields = false

        let shift =
            text.add(source.extracting(line.seriesKey), hasEscapes: line.hasEscapes).start
            - line.seriesKey.lowerBound
        measurement = PointText.Part(line.measurement, shiftedBy: shift)
        for index in line.tags.indices {
            tags.append(key: line.tags[index].key, value: line.tags[index].value, shiftedBy: shift)
        }
        guard !added.parts.isEmpty else { return }
        let addedText = added.text
        let start = text.add(addedText.span, hasEscapes: added.hasBackslash).start
        for tag in added.parts { tokenTags.append(key: tag.key, value: tag.value, shiftedBy: start) }
    }

    mutating func loadFields(of line: borrowing LineScanner, in source: Span<UInt8>) {
        guard !hasLoadedFields else { return }
        hasLoadedFields = true
        let all = line.fields[0].key.lowerBound..<line.fields[line.fields.count - 1].value.upperBound
        let shift = text.add(source.extracting(all), hasEscapes: line.hasEscapes).start - all.lowerBound
        fieldShift = shift
        for index in line.fields.indices {
            fields.append(key: line.fields[index].key, value: line.fields[index].value, shiftedBy: shift)
        }
    }

    /// Visits the key of each field in `line`, with what it is now as written: nothing, if it was removed.
    /// The fields must have been loaded. No step changes their order.
    func forEachField(of line: borrowing LineScanner, _ visit: (Range<Int>, _ newKey: Span<UInt8>) -> Void) {
        var next = 0
        for index in line.fields.indices {
            let field = line.fields[index]
            if next < fields.count, fields[next].value.start == field.value.lowerBound + fieldShift {
                text.readAsWritten(fields[next].key) { visit(field.key, $0) }
                next += 1
            } else {
                visit(field.key, Span())
            }
        }
    }

    /// Calls `body` with a tag's value, unescaped. It is empty if the point lacks the tag.
    @inline(always) func withValue<Result>(ofTag key: Span<UInt8>, _ body: (Span<UInt8>) -> Result) -> Result
    {
        if let index = tags.index(of: key, in: text) { return text.read(tags[index].value, as: .tag, body) }
        guard let index = tokenTags.index(of: key, in: text) else { return body(Span()) }
        return text.read(tokenTags[index].value, as: .tag, body)
    }

    /// Appends the point as a line, without the token's tags. `line` is what it was loaded from.
    func write(to output: inout LineBuffer, from line: borrowing LineScanner, in source: Span<UInt8>) {
        text.copy(measurement, to: &output)
        tags.write(after: UInt8(ascii: ","), from: text, to: &output)
        if hasLoadedFields {
            fields.write(after: UInt8(ascii: " "), from: text, to: &output)
        } else {
            output.appendFields(of: line, in: source)
        }
        if let timestamp = line.timestamp {
            output.finishLine(of: line, in: source, nanoseconds: timestamp)
        } else {
            output.append(UInt8(ascii: "\n"))
        }
        // The scanner's fast path reads ahead, and gives up near the end of its text.
        output.append(Self.padding.span)
    }
}

/// The bytes of an `EditablePoint`. They only grow, so a position stays valid until the next point.
struct PointText: ~Copyable {
    struct Part: BitwiseCopyable {
        var start = 0
        var end = 0

        init() {}

        init(_ range: Range<Int>, shiftedBy shift: Int = 0) {
            (start, end) = (range.lowerBound &+ shift, range.upperBound &+ shift)
        }
    }

    private var bytes = LineBuffer()
    private var hasEscapes = false

    mutating func removeAll() {
        bytes.removeAll(keepingAtMostBytes: 64 << 10)
        hasEscapes = false
    }

    mutating func add(_ written: Span<UInt8>, hasEscapes: Bool) -> Part {
        let start = bytes.count
        bytes.append(written)
        if hasEscapes { self.hasEscapes = true }
        return Part(start..<bytes.count)
    }

    mutating func add(_ name: WrittenName) -> Part {
        let written = name.bytes
        return add(written.span, hasEscapes: name.hasEscapes)
    }

    /// Calls `body` with a part as InfluxDB would read it.
    @inline(always) func read<Result>(_ part: Part, as kind: TextKind, _ body: (Span<UInt8>) -> Result)
        -> Result
    {
        let written = bytes.span.extracting(part.start..<part.end)
        return _slowPath(hasEscapes) ? withUnescaped(written, as: kind, body) : body(written)
    }

    func readAsWritten(_ part: Part, _ body: (Span<UInt8>) -> Void) {
        body(bytes.span.extracting(part.start..<part.end))
    }

    @inline(always) func copy(_ part: Part, to output: inout LineBuffer) {
        output.append(bytes.span.extracting(part.start..<part.end))
    }
}

/// A name or value from the configuration, escaped for a line.
struct WrittenName {
    let bytes: [UInt8]
    let hasEscapes: Bool

    init(_ name: String, as kind: TextKind) {
        bytes = escape(name.utf8, as: kind)
        hasEscapes = bytes.contains(UInt8(ascii: "\\"))
    }
}
