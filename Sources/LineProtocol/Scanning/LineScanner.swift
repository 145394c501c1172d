import Synchronization

/// A place in a body: where a line begins, and its number. Every newline counts, also one in a string.
public struct LinePosition: Equatable, Sendable {
    public var offset: Int
    public var number: Int

    public init(offset: Int = 0, number: Int = 1) {
        self.offset = offset
        self.number = number
    }
}

/// Checks clients' lines against the grammar and finds their parts.
///
/// The properties describe the last point read, as positions in the text. One scanner serves any number
/// of bodies, and allocates only to grow.
public struct LineScanner: ~Copyable {
    public enum Outcome: Equatable, Sendable {
        case point
        /// A blank line or a comment.
        case nothing
        case invalid(LineError)
    }

    public private(set) var measurement = 0..<0
    /// The measurement and the tags.
    public private(set) var seriesKey = 0..<0
    public private(set) var tags = ReusableBuffer<Tag>()
    /// Of fields with the same key, only the last. A field named `time` is left out, as InfluxDB leaves it out.
    public private(set) var fields = ReusableBuffer<Field>()
    /// As written, in the request's precision.
    public private(set) var timestamp: Int64?
    public internal(set) var hasUnsigned = false
    /// False if no name and no tag value has a backslash, so that each reads as it is written.
    public internal(set) var hasEscapes = false
    /// Points that one scanner gives the same number have the same keys, in the same order.
    public private(set) var shapeNumber: Int?

    private(set) var fieldSet = 0..<0
    /// Where `timestamp` lies, if there is one.
    private(set) var timestampText = 0..<0
    /// Whether the fields can be copied as they are.
    public internal(set) var fieldsAreFinished = true
    var newlinesInStrings = 0
    /// The key of the last field whose string ran past a newline, and how many newlines came before it.
    var lastMultilineField: (key: Range<Int>, earlierNewlines: Int)?
    private var removedTimeFields = 0
    private var repeats = RepeatFilter()
    private var shape = LineShape()
    /// Never used. A struct with an atomic is borrowed by its address, where any other of this size is
    /// copied for each call that borrows it.
    private let anchor = Atomic(false)

    public init() {}

    /// Reads the line at `position`, and moves `position` to the next, whatever the outcome.
    @inline(__always) public mutating func scan(_ text: Span<UInt8>, at position: inout LinePosition)
        -> Outcome
    {
        guard let newline = scanKnownShape(text, from: position.offset) else {
            return scanAnyLine(text, at: &position)
        }
        advance(&position, past: newline, in: text)
        return .point
    }

    /// How many lines have lost a field named `time` since the last call.
    public mutating func takeRemovedTimeFields() -> Int { exchange(&removedTimeFields, with: 0) }

    /// Gives back the memory that a line with very many tags or fields took.
    public mutating func trim() {
        tags.removeAll(keepingAtMostBytes: 64 << 10)
        fields.removeAll(keepingAtMostBytes: 64 << 10)
    }

    @inline(always) private func advance(
        _ position: inout LinePosition, past newline: Int, in text: Span<UInt8>
    ) {
        position.offset = min(newline &+ 1, text.count)
        position.number &+= 1 &+ newlinesInStrings
    }

    /// Reads a good line that has the keys of `shape`, and returns the index of its newline. Nil for any other
    /// line: `scanAnyLine` alone says what is wrong with one.
    @inline(never) private mutating func scanKnownShape(_ text: Span<UInt8>, from start: Int) -> Int? {
        // Whatever begins a comment, or is skipped before a line, would end a name.
        guard !shape.fieldKeys.isEmpty, let nameEnd = text.nextInnerStopInName(from: start), nameEnd > start
        else { return nil }
        measurement = Range(uncheckedBounds: (start, nameEnd))

        // Each key begins with its separator, so a match also shows that the part before it ended well.
        guard let keyEnd = shape.readTags(text, from: nameEnd, into: &tags) else { return nil }
        seriesKey = Range(uncheckedBounds: (start, keyEnd))

        hasEscapes = false
        forgetStrings()
        forgetFields()
        var end = shape.readNumbers(text, from: keyEnd, into: &fields)
        if fields.count < shape.fieldKeys.count {
            guard let last = scanOtherKnownFields(text, from: end) else { return nil }
            end = last
        }
        fieldSet = Range(uncheckedBounds: (keyEnd &+ 1, end))

        // Within this length, no limit on a key or a line can have been passed.
        guard let newline = scanPlainTimestamp(text, from: end) ?? scanOtherEnding(text, from: end),
            newline &- start <= LineLimits.seriesAndFieldKeyBytes
        else { return nil }
        shape.recordMatch()
        shapeNumber = shape.number
        return newline
    }

    /// Goes on from a value that is not a plain number, and returns where the fields end.
    @inline(never) private mutating func scanOtherKnownFields(_ text: Span<UInt8>, from start: Int) -> Int? {
        var index = start
        while fields.count < shape.fieldKeys.count {
            let key = shape.fieldKeys[fields.count]
            guard key.begins(text.window(at: index)),
                let field = try? scanValue(text, of: key.name(at: index))
            else { return nil }
            fields.append(field)
            index = shape.readNumbers(text, from: field.end, into: &fields)
        }
        return index
    }

    /// Reads one space, some digits and a newline, and returns the index of that.
    @inline(always) private mutating func scanPlainTimestamp(_ text: Span<UInt8>, from fieldsEnd: Int)
        -> Int?
    {
        let start = fieldsEnd &+ 1
        guard text.byte(at: fieldsEnd) == ASCII.space, let (value, end) = text.plainInteger(from: start),
            text.byte(at: end) == ASCII.newline
        else { return nil }
        (timestamp, timestampText) = (value, Range(uncheckedBounds: (start, end)))
        return end
    }

    @inline(never) private mutating func scanOtherEnding(_ text: Span<UInt8>, from fieldsEnd: Int) -> Int? {
        text.byte(at: fieldsEnd) == ASCII.comma ? nil : try? scanTimestamp(text, from: fieldsEnd)
    }

    @inline(never) private mutating func scanAnyLine(_ text: Span<UInt8>, at position: inout LinePosition)
        -> Outcome
    {
        let start = text.startOfContent(from: position.offset)
        shapeNumber = nil
        forgetStrings()
        do {
            let first = text.byte(at: start)
            let isPoint = first != ASCII.newline && first != ASCII.hash && first != ASCII.carriageReturn
            let newline = try isPoint ? scanPoint(text, from: start) : text.endOfIgnoredLine(from: start)
            advance(&position, past: newline, in: text)
            return isPoint ? .point : .nothing
        } catch {
            return .invalid(skipBadLine(text, from: start, error: error, position: &position))
        }
    }

    /// Returns the index of the line's newline.
    @inline(always) private mutating func scanPoint(_ text: Span<UInt8>, from start: Int) throws(LineError)
        -> Int
    {
        let fieldsEnd = try scanNewShape(text, from: start)
        let newline = try scanTimestamp(text, from: fieldsEnd)
        let end = text.byte(at: newline &- 1) == ASCII.carriageReturn ? newline &- 1 : newline
        guard end &- start <= LineLimits.lineBytes else { throw LineError(.lineTooLong) }
        return newline
    }

    /// Reads the series key and the fields of any line, and returns where they end.
    @inline(never) private mutating func scanNewShape(_ text: Span<UInt8>, from start: Int) throws(LineError)
        -> Int
    {
        hasEscapes = false
        let nameEnd = try endOfName(text, from: start, stopsAtEquals: false, owner: start)
        guard nameEnd > start else { throw LineError(.missingMeasurement) }
        measurement = Range(uncheckedBounds: (start, nameEnd))
        let keyEnd = try scanTags(text, from: nameEnd)
        seriesKey = Range(uncheckedBounds: (start, keyEnd))

        let fieldsStart = text.endOfBlanks(from: keyEnd)
        guard text.byte(at: fieldsStart) != ASCII.newline else { throw missingFields(text) }
        let fieldsEnd = try scanFields(text, from: fieldsStart)
        fieldSet = Range(uncheckedBounds: (fieldsStart, fieldsEnd))
        if !hasEscapes, fieldsAreFinished, fieldsStart == keyEnd &+ 1 {
            shape.learn(tags: tags, fields: fields, in: text)
        }
        return fieldsEnd
    }

    @inline(always) private mutating func forgetFields() {
        fields.removeAll()
        fieldsAreFinished = true
        hasUnsigned = false
    }

    @inline(always) private mutating func forgetStrings() {
        newlinesInStrings = 0
        lastMultilineField = nil
    }

    @inline(always) private mutating func scanTags(_ text: Span<UInt8>, from start: Int) throws(LineError)
        -> Int
    {
        tags.removeAll()
        repeats.reset()
        let limit = measurement.lowerBound &+ LineLimits.seriesAndFieldKeyBytes
        var (suspects, lastSuspect) = (0, 0)
        var index = start
        while text.byte(at: index) == ASCII.comma {
            let keyStart = index &+ 1
            let equals = try endOfName(text, from: keyStart, stopsAtEquals: true, owner: keyStart)
            let key = Range(uncheckedBounds: (keyStart, equals))
            guard equals > keyStart, text.byte(at: equals) == ASCII.equals else {
                throw badTagKey(key, in: text)
            }
            index = try endOfName(text, from: equals &+ 1, stopsAtEquals: true, owner: keyStart)
            let tag = Tag(start: keyStart, equals: equals, end: index)
            guard index > equals &+ 1, text.byte(at: index) != ASCII.equals else {
                throw badTagValue(tag, in: text)
            }
            guard index <= limit else { throw LineError(.keyTooLong) }
            guard !text.isTime(key) else { throw LineError(.tagNamedTime) }
            if repeats.mayRepeat(key, in: text) { (suspects, lastSuspect) = (suspects &+ 1, tags.count) }
            tags.append(tag)
        }
        if _slowPath(suspects > 0) { try refuseRepeatedTags(text, suspects, lastSuspect) }
        return index
    }

    @inline(always) private mutating func scanFields(_ text: Span<UInt8>, from start: Int) throws(LineError)
        -> Int
    {
        forgetFields()
        repeats.reset()
        let longestKey = LineLimits.seriesAndFieldKeyBytes &- seriesKey.count
        let limit = measurement.lowerBound &+ LineLimits.lineBytes
        var (suspects, lastSuspect) = (0, 0)
        var hasTimeField = false
        var index = start &- 1
        repeat {
            let keyStart = index &+ 1
            let equals = try endOfName(text, from: keyStart, stopsAtEquals: true, owner: keyStart)
            let key = Range(uncheckedBounds: (keyStart, equals))
            guard equals > keyStart, text.byte(at: equals) == ASCII.equals else {
                throw badFieldKey(key, in: text)
            }
            guard equals &- keyStart <= longestKey else { throw LineError(.keyTooLong) }
            if text.isTime(key) { hasTimeField = true }
            // InfluxDB would drop the blank if this field came first, as it may in a finished line or a row.
            guard !text.byte(at: keyStart).isBlank else { throw LineError(.blankBeforeFieldKey, name: key) }
            if _slowPath(hasEscapes), text.hasPairedBackslashesBeforeSeparator(in: key) {
                throw LineError(.ambiguousBackslash, name: key)
            }
            let field =
                if let number = text.plainNumber(of: key) { number } else { try scanValue(text, of: key) }
            index = field.end
            guard index <= limit else { throw LineError(.lineTooLong) }
            if repeats.mayRepeat(key, in: text) { (suspects, lastSuspect) = (suspects &+ 1, fields.count) }
            fields.append(field)
        } while text.byte(at: index) == ASCII.comma
        if _slowPath(suspects > 0) { dropSupersededFields(text, suspects, lastSuspect) }
        if _slowPath(hasTimeField) { try dropTimeField(text) }
        return index
    }

    /// Reads what follows the fields. Returns the index of the line's newline.
    @inline(always)
    private mutating func scanTimestamp(_ text: Span<UInt8>, from fieldsEnd: Int) throws(LineError) -> Int {
        timestamp = nil
        let start = text.endOfBlanks(from: fieldsEnd)
        let first = text.byte(at: start)
        if first == ASCII.newline { return start }
        if first == ASCII.carriageReturn { return try text.endOfLine(from: start) }
        let digits = first == ASCII.minus ? start &+ 1 : start
        let end = text.endOfDigits(from: digits)
        let next = text.byte(at: end)
        guard end > digits, next.endsValue, next != ASCII.comma else {
            throw LineError(.invalidTimestamp, value: text.restOfLine(from: start))
        }
        let written = Range(uncheckedBounds: (start, end))
        guard let value = parseInteger(text, at: written) else {
            throw LineError(.timestampOutOfRange, value: written)
        }
        (timestamp, timestampText) = (value, written)
        return next == ASCII.newline ? end : try text.endOfLine(from: end)
    }

    /// The index of the separator or newline that ends a name or tag value. `owner` is where the tag or
    /// field that it belongs to begins.
    @inline(always)
    private mutating func endOfName(
        _ text: Span<UInt8>, from start: Int, stopsAtEquals: Bool, owner: Int
    ) throws(LineError) -> Int {
        let stop = text.nextStopInName(from: start)
        let byte = text.byte(at: stop)
        if _fastPath(byte == ASCII.comma || byte == ASCII.space || (stopsAtEquals && byte == ASCII.equals)) {
            return stop
        }
        return try endOfUnusualName(text, from: stop, stopsAtEquals: stopsAtEquals, owner: owner)
    }

    @inline(never)
    private mutating func endOfUnusualName(
        _ text: Span<UInt8>, from start: Int, stopsAtEquals: Bool, owner: Int
    ) throws(LineError) -> Int {
        var index = start
        while true {
            // This loop is slow, so it must not run on through a whole body.
            guard index - owner <= LineLimits.seriesAndFieldKeyBytes else { throw LineError(.keyTooLong) }
            switch text.byte(at: index) {
            case ASCII.comma, ASCII.space, ASCII.newline: return index
            case ASCII.equals where stopsAtEquals: return index
            case ASCII.backslash:
                hasEscapes = true
                index += text.byte(at: index + 1).isSeparator ? 2 : 1
            case 0x80...:
                guard let length = text.lengthOfMultibyteScalar(at: index) else {
                    throw LineError(.invalidUTF8, name: owner..<index + 1)
                }
                index += length
            default: index = text.nextStopInName(from: index + 1)
            }
        }
    }

    @inline(never)
    private func refuseRepeatedTags(_ text: Span<UInt8>, _ suspects: Int, _ last: Int) throws(LineError) {
        let repeated = supersededKeys(count: tags.count, suspects: suspects, lastSuspect: last, in: text) {
            tags[$0].key
        }
        if let first = repeated.last { throw LineError(.repeatedTag, name: tags[first].key) }
    }

    @inline(never)
    private mutating func dropTimeField(_ text: Span<UInt8>) throws(LineError) {
        guard fields.count > 1 else { throw LineError(.fieldNamedTime) }
        var kept = 0
        for index in fields.indices where !text.isTime(fields[index].key) {
            fields[kept] = fields[index]
            kept += 1
        }
        fields.truncate(to: kept)
        fieldsAreFinished = false
        removedTimeFields += 1
    }

    @inline(never)
    private mutating func dropSupersededFields(_ text: Span<UInt8>, _ suspects: Int, _ last: Int) {
        var superseded = supersededKeys(count: fields.count, suspects: suspects, lastSuspect: last, in: text)
        {
            fields[$0].key
        }
        guard !superseded.isEmpty else { return }
        fieldsAreFinished = false
        var kept = 0
        for index in fields.indices {
            if superseded.last == index {
                superseded.removeLast()
            } else {
                fields[kept] = fields[index]
                kept += 1
            }
        }
        fields.truncate(to: kept)
    }
}

extension Span<UInt8> {
    /// Skips blanks and byte order marks. Files joined with `cat` have those on later lines too.
    @inline(always) func startOfContent(from start: Int) -> Int {
        var index = endOfBlanks(from: start)
        while byte(at: index) == 0xEF, word(at: index) & 0xFF_FFFF == 0xBF_BBEF {
            index = endOfBlanks(from: index &+ 3)
        }
        return index
    }

    @inline(always) fileprivate func isTime(_ key: Range<Int>) -> Bool {
        key.upperBound &- key.lowerBound == 4 && word(at: key.lowerBound) & 0xFFFF_FFFF == 0x656D_6974
    }

    /// The newline of a comment or an empty line.
    fileprivate func endOfIgnoredLine(from start: Int) throws(LineError) -> Int {
        // In a file with carriage returns alone, a first comment would otherwise hide every point.
        try endOfLine(
            from: firstIndex(from: start) { $0.matches(ASCII.newline) .| $0.matches(ASCII.carriageReturn) })
    }

    /// The newline, before which only blanks and carriage returns may remain.
    fileprivate func endOfLine(from start: Int) throws(LineError) -> Int {
        var index = start
        while byte(at: index).isBlank || byte(at: index) == ASCII.carriageReturn { index += 1 }
        if byte(at: index) == ASCII.newline { return index }
        if contains(ASCII.carriageReturn, in: start..<index) { throw LineError(.carriageReturn) }
        throw LineError(.textAfterTimestamp, value: restOfLine(from: index))
    }

    /// InfluxDB checks field keys taking backslashes in pairs, and then reads them taking each singly.
    fileprivate func hasPairedBackslashesBeforeSeparator(in key: Range<Int>) -> Bool {
        var index = key.lowerBound
        while index < key.upperBound {
            if self[index].isSeparator { return true }
            index += self[index] == ASCII.backslash ? 2 : 1
        }
        return false
    }
}
