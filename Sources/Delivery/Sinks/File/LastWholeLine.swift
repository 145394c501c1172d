import WeirPlatform

extension File {
    /// Where the last whole line of a file of line protocol ends. It reads a few megabytes at most.
    ///
    /// A newline either ends a line or lies in a string, and only the text before it can tell which. So the
    /// file's tail is read both ways, from further and further back, until the two readings agree.
    func endOfLastWholeLine() throws(FileError) -> Int {
        let end = try endOfNewline(before: size())
        var candidates: [Int] = []
        // The last is longer than any line.
        for reach in [16 << 10, 256 << 10, 4 << 20] {
            let start = try endOfNewline(before: max(end - reach, 0))
            let tail = try read(at: start, count: end - start)
            candidates = [LinePart.series, .string].map { start + $0.endOfLastLine(in: tail.span) }
            if start == 0 || (candidates[0] == candidates[1] && candidates[0] > start) {
                return candidates[0]
            }
        }
        // With no quote in reach, the first reading is the later one. Strings can also be made to read well
        // both ways, and then the later end is the one that cuts off nothing delivered.
        return candidates.max() ?? end
    }

    private func endOfNewline(before offset: Int) throws(FileError) -> Int {
        var end = offset
        while end > 0 {
            let start = max(end - 4096, 0)
            let piece = try read(at: start, count: end - start)
            if let newline = piece.lastIndex(of: UInt8(ascii: "\n")) { return start + newline + 1 }
            end = start
        }
        return 0
    }
}

/// As much of line protocol as it takes to tell strings from names, which may hold quotes too.
private enum LinePart {
    case series, fieldKey, startOfValue, restOfValue, string, escapeInString, timestamp

    /// The index past the last newline outside a string, or 0, in text that starts in this part.
    func endOfLastLine(in text: Span<UInt8>) -> Int {
        var (part, end, isEscaped) = (self, 0, false)
        for index in text.indices {
            let character = Unicode.Scalar(text[index])
            switch (part, character) {
            case (.string, "\\"): part = .escapeInString
            case (.string, "\""): part = .restOfValue
            case (.string, _), (.escapeInString, _), (.startOfValue, "\""): part = .string
            case (_, "\n"): (part, end) = (.series, index + 1)
            case (.startOfValue, _): part = .restOfValue
            case (.series, " ") where !isEscaped: part = .fieldKey
            case (.fieldKey, "=") where !isEscaped: part = .startOfValue
            case (.restOfValue, ","): part = .fieldKey
            case (.restOfValue, " "): part = .timestamp
            case (.series, _), (.fieldKey, _), (.restOfValue, _), (.timestamp, _): break
            }
            isEscaped = character == "\\"
        }
        return end
    }
}
