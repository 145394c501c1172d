// Error recovery: finding the real cause of a syntax error, and where the next line begins.

extension LineScanner {
    @inline(never) func missingFields(_ text: Span<UInt8>) -> LineError {
        // In `cpu\ load=1`, the backslash took the space that should have begun the fields.
        let last = tags.isEmpty ? measurement : tags[tags.count - 1].whole
        let swallowedFields =
            tags.isEmpty && text.escapes(ASCII.space, in: last) && text.contains(ASCII.equals, in: last)
        if swallowedFields || text.endsInBackslash(last) { return LineError(.ambiguousBackslash, name: last) }
        return LineError(.missingFields, name: text.trimmed(measurement))
    }

    @inline(never) func badTagKey(_ key: Range<Int>, in text: Span<UInt8>) -> LineError {
        if text.trimmed(key).isEmpty {
            return LineError(.emptyTagKey, name: tags.isEmpty ? measurement : tags[tags.count - 1].key)
        }
        let isAmbiguous = text.escapes(ASCII.equals, in: key) || text.endsInBackslash(key)
        return LineError(isAmbiguous ? .ambiguousBackslash : .tagWithoutValue, name: text.trimmed(key))
    }

    @inline(never) func badTagValue(_ tag: Tag, in text: Span<UInt8>) -> LineError {
        guard text.byte(at: tag.end) == ASCII.equals else {
            return LineError(.tagWithoutValue, name: tag.key)
        }
        // In `dir=C:\ v=1` no fields follow; in `q=a\ b=c v=1` they do, so there the `=` is at fault.
        let rest = text.restOfLine(from: tag.end + 1)
        let next = text.token(
            from: text.endOfBlanks(
                from: text.firstIndex(from: tag.end) { $0.isBelowOrNotASCII(ASCII.space + 1) }))
        let fieldsFollow = next.lowerBound < rest.upperBound && text.contains(ASCII.equals, in: next)
        if text.escapes(ASCII.comma, in: tag.value)
            || (text.escapes(ASCII.space, in: tag.value) && !fieldsFollow)
        {
            return LineError(.ambiguousBackslash, name: tag.whole)
        }
        return LineError(.equalsInTagValue, name: tag.key)
    }

    @inline(never) func badFieldKey(_ written: Range<Int>, in text: Span<UInt8>) -> LineError {
        let key = text.trimmed(written)
        if text.escapes(ASCII.equals, in: key) || text.endsInBackslash(key) {
            return LineError(.ambiguousBackslash, name: key)
        }
        let startsAsNumber = text.byte(at: key.lowerBound).isDigit
        guard !fields.isEmpty else {
            let previous = tags.isEmpty ? measurement : tags[tags.count - 1].whole
            let isLast = text.byte(at: text.endOfBlanks(from: written.upperBound)) == ASCII.newline
            if isLast, key.isEmpty || startsAsNumber { return missingFields(text) }
            if key.isEmpty { return LineError(.emptyFieldKey, name: previous) }
            let fieldsFollow = text.contains(ASCII.equals, in: text.restOfLine(from: key.upperBound))
            let isSplitName = fieldsFollow && text.byte(at: key.upperBound) == ASCII.space
            return LineError(
                .fieldWithoutValue, name: key,
                value: isSplitName ? previous.lowerBound..<key.upperBound : 0..<0)
        }
        let previous = fields[fields.count - 1]
        if key.isEmpty { return LineError(.emptyFieldKey, name: previous.key) }
        if startsAsNumber, previous.type == .float {
            return LineError(
                .decimalComma, name: previous.key, value: previous.value.lowerBound..<key.upperBound)
        }
        return LineError(.fieldWithoutValue, name: key)
    }

    @inline(never) func badValue(_ value: Range<Int>, of key: Range<Int>, in text: Span<UInt8>) -> LineError {
        if value.isEmpty { return LineError(.fieldWithoutValue, name: key) }
        let word = value.count > 9 ? "" : text.string(at: value).lowercased().drop { $0 == "-" || $0 == "+" }
        let isNotFinite = word == "nan" || word == "inf" || word == "infinity"
        return LineError(isNotFinite ? .notFinite : .invalidValue, name: key, value: value)
    }

    /// Moves `position` past the bad line at `start`, and returns the error to report.
    ///
    /// The lines inside a string must not become points, and a quote that never closes must not swallow
    /// the lines after it. So a string that runs past a newline counts as one only if its closing quote
    /// looks like an end, and not like the start of a later line's string. The walk begins at the last
    /// such string that the scan passed. Going back further could make a body take quadratic time.
    @inline(never)
    func skipBadLine(_ text: Span<UInt8>, from start: Int, error: LineError, position: inout LinePosition)
        -> LineError
    {
        let walkStart = lastMultilineField?.key.upperBound ?? start
        var index = walkStart
        var isInFields = lastMultilineField != nil
        var error = error
        var steps = 0
        while true {
            index = text.firstIndex(from: index) {
                $0.matches(ASCII.newline) .| $0.matches(isInFields ? ASCII.quote : ASCII.space)
            }
            // This loop can be slow, so it must not run on through a whole body.
            if steps > LineLimits.lineBytes { index = text.nextNewline(from: index) }
            steps += 1
            if text.byte(at: index) == ASCII.newline { break }
            if !isInFields {
                isInFields = text.byte(at: index - 1) != ASCII.backslash
            } else if text.byte(at: index - 1) == ASCII.equals {
                guard let closing = text.plausibleClosingQuote(ofStringAt: index) else {
                    if let key = lastMultilineField?.key, index == walkStart + 1 {
                        error = LineError(.unclosedString, name: key)
                    }
                    index = text.nextNewline(from: index)
                    break
                }
                index = closing
            }
            index += 1
        }
        position.offset = min(index + 1, text.count)
        position.number +=
            1 + (lastMultilineField?.earlierNewlines ?? 0) + text.newlines(in: walkStart..<index)
        return error
    }
}

extension Span<UInt8> {
    /// From `start` to the newline, less trailing blanks.
    func restOfLine(from start: Int) -> Range<Int> { trimmed(start..<nextNewline(from: start)) }

    fileprivate func trimmed(_ range: Range<Int>) -> Range<Int> {
        var end = range.upperBound
        while end > range.lowerBound, byte(at: end - 1).isBlank || byte(at: end - 1) == ASCII.carriageReturn {
            end -= 1
        }
        return range.lowerBound..<end
    }

    fileprivate func escapes(_ separator: UInt8, in range: Range<Int>) -> Bool {
        for index in range.dropLast() where self[index] == ASCII.backslash && self[index + 1] == separator {
            return true
        }
        return false
    }

    fileprivate func endsInBackslash(_ range: Range<Int>) -> Bool {
        trimmed(range).last.map { byte(at: $0) } == ASCII.backslash
    }

    func plausibleClosingQuote(ofStringAt opening: Int) -> Int? {
        guard let closing = closingQuote(from: opening + 1) else { return nil }
        let staysOnItsLine = extracting(opening..<closing).nextNewline(from: 0) == closing - opening
        let looksLikeAnEnd = byte(at: closing + 1).endsValue && byte(at: closing - 1) != ASCII.equals
        return staysOnItsLine || looksLikeAnEnd ? closing : nil
    }

    fileprivate func newlines(in range: Range<Int>) -> Int {
        var count = 0
        var index = nextNewline(from: range.lowerBound)
        while index < range.upperBound {
            count += 1
            index = nextNewline(from: index + 1)
        }
        return count
    }
}
