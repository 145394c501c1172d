import WeirLineProtocol

/// An upstream's refusal of some lines, and whatever its words tell about which.
struct LineRefusal: Equatable {
    enum Clue: Equatable {
        /// Each refused line's number, from 1, with its own reason.
        case numbered([ErrorBody.LineError])
        /// Each refused line's text, with its own reason.
        case quoted([[UInt8]: String])
        /// 1.x and 2.x. Types are fixed for each shard's time range only.
        case typeConflict(measurement: [UInt8], field: [UInt8], type: FieldType)
        /// 3.x. A type holds for a whole measurement, but the message does not say which.
        case columnConflict(field: [UInt8], type: FieldType)
        case tooOld
        /// A line's number, without a promise that it is right or the only one.
        case around(line: Int)
    }

    var words: String
    var clue: Clue?
    /// The N of `dropped=N`. It can leave out other shards' losses.
    var dropped: Int?

    init(words: String) { self.words = words }

    init(_ body: ErrorBody) {
        words = body.message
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
            body.lineErrors.isEmpty
            ? Self.quotedLines(in: text) ?? Self.typeConflict(in: text) ?? Self.columnConflict(in: text)
                ?? Self.age(in: text) ?? body.line.map(Clue.around)
            : .numbered(body.lineErrors)
    }

    /// `unable to parse 'LINE': REASON`, one to a line.
    private static func quotedLines(in text: ArraySlice<UInt8>) -> Clue? {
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
        return reasons.isEmpty ? nil : .quoted(reasons)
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
