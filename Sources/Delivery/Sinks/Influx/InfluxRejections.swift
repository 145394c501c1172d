import WeirLineProtocol

/// Reads what InfluxDB's messages about the data tell of which lines it rejected.
extension UpstreamRejection {
    init(_ body: ErrorBody, of payload: Payload) {
        self.init(message: body.message, isAboutData: true)
        let text = Array(body.message.utf8)[...]
        // Only at the end, where no client's text can be; newer versions add the database after it.
        if let last = text.last(" dropped=") {
            let digits = text[last.upperBound...].prefix { (0x30...0x39).contains($0) }
            let rest = text[digits.endIndex...]
            if rest.isEmpty || rest.starts(with: " for database".utf8) {
                dropped = Int(String(decoding: digits, as: UTF8.self))
            }
        }
        clue =
            Self.numberedLines(body.lineErrors, of: payload) ?? Self.quotedLines(in: text, of: payload)
            ?? Self.typeConflict(in: text) ?? Self.columnConflict(in: text) ?? Self.age(in: text)
            ?? body.line.map { .around(line: max($0, 0) - 1) }
        // Two types within a shard's first write: 1.6 says no more than this, but does the next time.
        if body.message == "field type conflict" { clue = .askAgain }
    }

    /// Without their newlines.
    private static func lines(of payload: Payload) -> [ArraySlice<UInt8>] {
        let text = (try? payload.text()) ?? []
        var lines: [ArraySlice<UInt8>] = []
        var start = 0
        while start < text.count {
            let end = endOfFinishedLine(in: text.span, from: start)
            lines.append(text[start..<end].dropLast())
            start = end
        }
        return lines
    }

    private static func numberedLines(_ errors: [ErrorBody.LineError], of payload: Payload) -> Clue? {
        guard !errors.isEmpty else { return nil }
        let sent = lines(of: payload)
        var reasons: [Int: String] = [:]
        for error in errors where error.lineNumber > 0 && error.lineNumber <= sent.count {
            // The excerpt guards against a server that counts lines in another way.
            let excerpt = (error.originalLine ?? "").utf8.prefix { $0 < 0x80 }
            if sent[error.lineNumber - 1].starts(with: excerpt) {
                reasons[error.lineNumber - 1] = error.errorMessage
            }
        }
        return reasons.isEmpty ? nil : .lines(reasons)
    }

    /// `unable to parse 'LINE': REASON`, one to a line.
    private static func quotedLines(in text: ArraySlice<UInt8>, of payload: Payload) -> Clue? {
        var reasons: [[UInt8]: String] = [:]
        var rest = text
        while let opening = rest.first("unable to parse '") {
            rest = rest[opening.upperBound...]
            let part = rest.first("unable to parse '").map { rest[..<$0.lowerBound] } ?? rest
            guard let close = part.last("': ") else { continue }
            let reason = part[close.upperBound...].prefix { $0 != UInt8(ascii: "\n") }
            let cause = reason.first(" dropped=").map { reason[..<$0.lowerBound] } ?? reason
            reasons[Array(part[..<close.lowerBound])] =
                "unable to parse: \(String(decoding: cause, as: UTF8.self))"
        }
        guard !reasons.isEmpty else { return nil }
        let named = lines(of: payload).enumerated().compactMap { index, line in
            reasons[Array(line)].map { (index, $0) }
        }
        return .lines(Dictionary(uniqueKeysWithValues: named))
    }

    /// `input field "F" on measurement "M" is type T, already exists as type U`
    private static func typeConflict(in text: ArraySlice<UInt8>) -> Clue? {
        guard let field = text.between("input field \"", "\" on measurement \""),
            let measurement = text.between("\" on measurement \"", "\" is type "),
            let type = text[measurement.endIndex...].between("\" is type ", ",").flatMap(fieldType)
        else { return nil }
        return .typeConflict(measurement: Array(measurement), field: Array(field), type: type)
    }

    /// `invalid column type for column 'F', expected iox::column_type::field::U, got iox::column_type::field::T`
    private static func columnConflict(in text: ArraySlice<UInt8>) -> Clue? {
        guard let field = text.between("invalid column type for column '", "', expected "),
            let got = text[field.endIndex...].first(", got iox::column_type::field::"),
            let type = fieldType(text[got.upperBound...].prefix { (0x61...0x7A).contains($0) })
        else { return nil }
        return .columnConflict(field: Array(field), type: type)
    }

    private static func age(in text: ArraySlice<UInt8>) -> Clue? {
        let phrases = ["points beyond retention policy", "points outside retention policy"]
        return phrases.contains { text.first($0) != nil } ? .tooOld : nil
    }

    private static func fieldType(_ name: ArraySlice<UInt8>) -> FieldType? {
        let name = String(decoding: name, as: UTF8.self)
        return FieldType(rawValue: name)
            ?? ["float64": .float, "int64": .integer, "uinteger": .unsigned, "bool": .boolean][name]
    }
}
