import WeirLineProtocol

/// Reads what InfluxDB's messages about the data tell of which lines it rejected.
///
/// `dropped` and `.lines` make dead letters, so no echoed text may reach them. Any other clue only chooses
/// which lines to try next.
extension UpstreamRejection {
    init(_ body: ErrorBody, of payload: Payload) {
        self.init(message: body.message, isAboutData: true)
        let cause = body.diagnosis.cause
        if !body.lineErrors.isEmpty {
            clue = Self.numberedLines(body.lineErrors, of: payload)
        } else if case .badData(let fault) = body.diagnosis.meaning {
            if fault != .syntax, fault != .columnConflict, body.message.contains("partial write: ") {
                dropped = Self.droppedCount(in: cause)
            }
            switch fault {
            case .syntax: clue = Self.quotedLines(in: cause, of: payload)
            // Two types within a shard's first write: 1.6 says no more than this, but does the next time.
            case .typeConflict where body.message == "field type conflict": clue = .askAgain
            case .typeConflict: clue = Self.typeConflict(in: cause)
            case .columnConflict: clue = Self.columnConflict(in: cause)
            case .tooOld: clue = .tooOld
            case .tagLimit, .other: break
            }
        }
        clue = clue ?? (body.line ?? body.lineErrors.first?.lineNumber).map { .around(line: max($0, 0) - 1) }
    }

    /// A partial write has one count, at its end or before the database's name. With two, one is an echo.
    private static func droppedCount(in text: ArraySlice<UInt8>) -> Int? {
        guard let label = text.first(" dropped=") else { return nil }
        var rest = text[label.upperBound...]
        let count = rest.takeNumber()
        return rest.first(" dropped=") == nil && (rest.isEmpty || rest.take(" for database".utf8))
            ? count : nil
    }

    private static func numberedLines(_ errors: [ErrorBody.LineError], of payload: Payload) -> Clue? {
        let sent = payload.lines
        // Servers differ on whether a newline in a string starts a line, so later numbers prove nothing.
        let lastCertain = sent.firstIndex { $0.contains(UInt8(ascii: "\n")) }.map { $0 + 1 } ?? sent.count
        var reasons: [Int: String] = [:]
        for error in errors where error.lineNumber > 0 && error.lineNumber <= lastCertain {
            // InfluxDB 3 writes values and escapes in its own way, such as 21 for 21.0.
            let excerpt = (error.originalLine ?? "").utf8.prefix { $0 < 0x80 && $0 != UInt8(ascii: "\\") }
            let series = excerpt.prefix { $0 != UInt8(ascii: " ") }
            let fieldKey = excerpt.dropFirst(series.count).prefix { $0 != UInt8(ascii: "=") }
            guard sent[error.lineNumber - 1].starts(with: excerpt.prefix(series.count + fieldKey.count))
            else {
                return nil
            }
            reasons[error.lineNumber - 1] = error.errorMessage
        }
        return reasons.isEmpty ? nil : .lines(reasons)
    }

    /// `unable to parse 'LINE': REASON`, one to a line, in the order sent. Each line is stepped over whole, so
    /// that a string in one cannot name another.
    private static func quotedLines(in text: ArraySlice<UInt8>, of payload: Payload) -> Clue? {
        var reasons: [Int: String] = [:]
        var unread = text
        for (index, line) in payload.lines.enumerated() {
            var rest = unread
            guard rest.take("unable to parse '".utf8) else { break }
            guard rest.take(line), rest.take("': ".utf8) else { continue }
            let reason = rest.prefix { $0 != UInt8(ascii: "\n") }
            let cause = reason.first(" dropped=").map { reason[..<$0.lowerBound] } ?? reason
            reasons[index] = "unable to parse: \(String(decoding: cause, as: UTF8.self))"
            unread = rest.dropFirst(reason.count + 1)
        }
        return reasons.isEmpty ? nil : .lines(reasons)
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
    ///
    /// One line stands for all that give the field this type, so the name must have only one reading.
    private static func columnConflict(in text: ArraySlice<UInt8>) -> Clue? {
        guard let field = text.between("invalid column type for column '", "', expected "),
            text[field.endIndex...].dropFirst().first("', expected ") == nil,
            let got = text[field.endIndex...].first(", got iox::column_type::field::"),
            let type = fieldType(text[got.upperBound...].prefix { (0x61...0x7A).contains($0) })
        else { return nil }
        return .columnConflict(field: Array(field), type: type)
    }

    private static func fieldType(_ name: ArraySlice<UInt8>) -> FieldType? {
        let name = String(decoding: name, as: UTF8.self)
        return FieldType(rawValue: name)
            ?? ["float64": .float, "int64": .integer, "uinteger": .unsigned, "bool": .boolean][name]
    }
}

extension Payload {
    /// Without their newlines.
    var lines: [ArraySlice<UInt8>] {
        let text = (try? text()) ?? []
        var lines: [ArraySlice<UInt8>] = []
        var start = 0
        while start < text.count {
            let end = endOfFinishedLine(in: text.span, from: start)
            lines.append(text[start..<end].dropLast())
            start = end
        }
        return lines
    }
}
