/// The grammar, a byte at a time and with no thought for speed. It shares no code with `LineScanner`.
struct PlainScanner {
    enum Outcome: Equatable {
        case point(Point)
        case nothing, invalid
    }

    private struct Invalid: Error {}

    private var rest: ArraySlice<UInt8>

    /// What the first line of `body` is.
    static func firstLine(of body: [UInt8]) -> Outcome {
        var scanner = PlainScanner(rest: body[...])
        return (try? scanner.line()) ?? .invalid
    }

    private mutating func line() throws -> Outcome {
        skip(" \t\0")
        if isAt("#") { _ = take(until: "\r\n") }
        if isAt("\r\n") {
            try endLine()
            return .nothing
        }
        var point = Point(measurement: try name(until: ", ", unescaping: ", =\""))
        while take(",") {
            let key = try name(until: ", =", unescaping: ", =")
            try require(take("=") && !key.elementsEqual("time".utf8) && point.tags[key] == nil)
            point.tags[key] = try name(until: ", =", unescaping: ", =")
        }
        try require(take(" "))
        skip(" \t\0")
        repeat {
            try require(!isAt("\t\0"))
            let key = try name(until: ", =", unescaping: ", =\"", isFieldKey: true)
            try require(take("="))
            point.fields[key] = take("\"") ? try string() : try value(token())
            try require(isAt(", \t\0\r\n"))
        } while take(",")
        point.fields[Array("time".utf8)] = nil
        try require(!point.fields.isEmpty)
        skip(" \t\0")
        if !isAt("\r\n") {
            let written = token()
            point.timestamp = written.hasPrefix("+") ? nil : Int64(written)
            try require(point.timestamp != nil)
        }
        try endLine()
        return .point(point)
    }

    private mutating func name(until ends: String, unescaping: String, isFieldKey: Bool = false) throws
        -> [UInt8]
    {
        var text: [UInt8] = []
        var backslashes = 0
        while let byte = rest.first, !isAt("\n"), backslashes > 0 || !isAt(ends) {
            if isFieldKey, isAt(ends) { try require(backslashes % 2 == 1) }
            if backslashes > 0, isAt(unescaping) { text.removeLast() }
            backslashes = isAt("\\") ? backslashes + 1 : 0
            text.append(byte)
            rest.removeFirst()
        }
        try require(!text.isEmpty && String(validating: text, as: UTF8.self) != nil)
        return text
    }

    private mutating func string() throws -> Point.Value {
        var text: [UInt8] = []
        while !take("\"") {
            if take("\\"), !isAt("\"\\") {
                text.append(UInt8(ascii: "\\"))
                continue
            }
            guard let byte = rest.popFirst() else { throw Invalid() }
            text.append(byte)
        }
        try require(String(validating: text, as: UTF8.self) != nil)
        return .string(text)
    }

    private func value(_ written: String) throws -> Point.Value {
        if ["t", "T", "true", "True", "TRUE"].contains(written) { return .boolean(true) }
        if ["f", "F", "false", "False", "FALSE"].contains(written) { return .boolean(false) }
        try require(!written.hasPrefix("+"))
        if written.hasSuffix("i"), let value = Int64(written.dropLast()) { return .integer(value) }
        if written.hasSuffix("u"), !written.hasPrefix("-"), let value = UInt64(written.dropLast()) {
            return .unsigned(value)
        }
        guard written.utf8.allSatisfy("0123456789.eE+-".utf8.contains), let value = Double(written),
            value.isFinite
        else { throw Invalid() }
        return .float(bits: value.bitPattern)
    }

    private mutating func endLine() throws {
        skip(" \t\0\r")
        try require(isAt("\n"))
    }

    private mutating func token() -> String { String(decoding: take(until: ", \t\0\r\n"), as: UTF8.self) }

    /// The end of the body counts as a newline.
    private func isAt(_ bytes: String) -> Bool { bytes.utf8.contains(rest.first ?? UInt8(ascii: "\n")) }

    private mutating func take(_ byte: String) -> Bool { isAt(byte) && rest.popFirst() != nil }

    private mutating func take(until ends: String) -> [UInt8] {
        var taken: [UInt8] = []
        while !isAt(ends) { taken.append(rest.removeFirst()) }
        return taken
    }

    private mutating func skip(_ bytes: String) {
        while isAt(bytes) { rest.removeFirst() }
    }

    private func require(_ condition: Bool) throws {
        if !condition { throw Invalid() }
    }
}
