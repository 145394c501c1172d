extension LineBuffer {
    /// Appends, finished, the line that `scanner` has just read from `text`.
    public mutating func appendLine(
        of scanner: borrowing LineScanner, in text: Span<UInt8>, nanoseconds: Int64
    ) {
        guard scanner.isFinishedUpToTimestamp(text),
            let zeros = scanner.zerosToNanoseconds(text, as: nanoseconds)
        else {
            return appendRewrittenLine(of: scanner, in: text, nanoseconds: nanoseconds)
        }
        append(
            text.extracting(scanner.seriesKey.lowerBound..<scanner.timestampText.upperBound), zeros: zeros,
            then: ASCII.newline)
    }

    @inline(never) private mutating func appendRewrittenLine(
        of scanner: borrowing LineScanner, in text: Span<UInt8>, nanoseconds: Int64
    ) {
        appendKeyAndFields(of: scanner, in: text)
        finishLine(of: scanner, in: text, nanoseconds: nanoseconds)
    }

    /// Appends the series key and the fields of the line that `scanner` has just read from `text`.
    @inline(__always) public mutating func appendKeyAndFields(
        of scanner: borrowing LineScanner, in text: Span<UInt8>
    ) {
        if scanner.fieldsAreFinished, scanner.seriesKey.upperBound &+ 1 == scanner.fieldSet.lowerBound {
            append(text.extracting(scanner.seriesKey.lowerBound..<scanner.fieldSet.upperBound))
        } else {
            append(text.extracting(scanner.seriesKey))
            appendFields(of: scanner, in: text)
        }
    }

    /// Appends a space and the fields of the line that `scanner` has just read from `text`.
    public mutating func appendFields(of scanner: borrowing LineScanner, in text: Span<UInt8>) {
        if scanner.fieldsAreFinished {
            append(ASCII.space)
            append(text.extracting(scanner.fieldSet))
            return
        }
        for index in scanner.fields.indices {
            append(index == 0 ? ASCII.space : ASCII.comma)
            append(scanner.fields[index], in: text)
        }
    }

    /// Appends `key=value`. InfluxDB 3 wants a digit on each side of a dot, so `.5` and `1.` gain a zero.
    public mutating func append(_ field: Field, in text: Span<UInt8>) {
        guard field.type == .float else { return append(text.extracting(field.whole)) }
        append(text.extracting(field.start..<field.value.lowerBound))
        for index in field.value {
            let isDot = text[index] == ASCII.dot
            if isDot, !text.byte(at: index - 1).isDigit { append(ASCII.zero) }
            append(text[index])
            if isDot, !text.byte(at: index + 1).isDigit { append(ASCII.zero) }
        }
    }

    /// As `finishLine(nanoseconds:)`, but copies the digits that `scanner` has just read where it can.
    public mutating func finishLine(
        of scanner: borrowing LineScanner, in text: Span<UInt8>, nanoseconds: Int64
    ) {
        guard let zeros = scanner.zerosToNanoseconds(text, as: nanoseconds) else {
            return finishLine(nanoseconds: nanoseconds)
        }
        append(ASCII.space)
        append(text.extracting(scanner.timestampText), zeros: zeros, then: ASCII.newline)
    }

    /// Ends a line: a space, its time and a newline.
    public mutating func finishLine(nanoseconds: Int64) {
        append(ASCII.space)
        appendDecimal(nanoseconds)
        append(ASCII.newline)
    }
}

extension LineScanner {
    @inline(always) fileprivate func isFinishedUpToTimestamp(_ text: Span<UInt8>) -> Bool {
        fieldsAreFinished && seriesKey.upperBound &+ 1 == fieldSet.lowerBound
            && fieldSet.upperBound &+ 1 == timestampText.lowerBound
            && text.byte(at: fieldSet.upperBound) == ASCII.space
    }

    /// How many zeros after the timestamp as written make it `nanoseconds`, if any do.
    @inline(always) fileprivate func zerosToNanoseconds(_ text: Span<UInt8>, as nanoseconds: Int64) -> Int? {
        guard let timestamp, text.byte(at: timestampText.lowerBound) > ASCII.zero else { return nil }
        // Since 2001, a time in nanoseconds has had 19 digits.
        let zeros = 19 &- (timestampText.upperBound &- timestampText.lowerBound)
        guard powersOfTen.indices.contains(zeros) else { return nil }
        let (scaled, overflows) = timestamp.multipliedReportingOverflow(by: powersOfTen[zeros])
        return scaled == nanoseconds && !overflows ? zeros : nil
    }
}

private let powersOfTen: InlineArray<10, Int64> = [
    1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000, 1_000_000_000,
]

/// Whether InfluxDB would take `line`, which ends in a newline, as exactly one line.
///
/// InfluxDB splits a body into lines taking backslashes in pairs, and then reads series keys taking them
/// singly. After `\\ ` in a key the two disagree on where the fields begin, so a quote may swallow the
/// next line, which could be another client's. This repeats the splitting. Only a key with a backslash
/// needs it.
public func influxDBReadsAsOneLine(_ line: Span<UInt8>) -> Bool {
    var isInFields = false
    var isQuoted = false
    var equalsLessCommas = 0
    var index = 0
    while index < line.count {
        switch line[index] {
        case ASCII.backslash: index += 1
        case ASCII.space: isInFields = true
        case ASCII.equals where isInFields && !isQuoted: equalsLessCommas += 1
        case ASCII.comma where isInFields && !isQuoted: equalsLessCommas -= 1
        case ASCII.quote where equalsLessCommas > 0: isQuoted.toggle()
        case ASCII.newline where !isQuoted: return index == line.count - 1
        default: break
        }
        index += 1
    }
    return false
}

/// Whether a series key has a space after an even number of backslashes, which InfluxDB reads in two ways.
///
/// A rollup reorders and drops tags and writes other fields. So InfluxDB may misread the row of such a
/// key, even if it reads the line itself correctly.
public func hasAmbiguousSpace(seriesKey: Span<UInt8>) -> Bool {
    var index = 0
    while index < seriesKey.count {
        if seriesKey[index] == ASCII.space { return true }
        index += seriesKey[index] == ASCII.backslash ? 2 : 1
    }
    return false
}

/// What to tell the writer of a line that fails either check.
public let ambiguousKeyMessage =
    "InfluxDB would misread this line's quotes, because its series key has two backslashes before a space"
