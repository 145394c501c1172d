import CWeirTOML

/// A value of a TOML document, with the place where it was written.
struct TOMLNode {
    enum Value {
        case table([TOMLNode])
        case array([TOMLNode])
        case string(String)
        case integer(Int64)
        case float(Double)
        case boolean(Bool)
        case date
    }

    /// Empty for the root and for the elements of an array.
    let key: String
    let line: Int
    let value: Value

    /// Accepts a byte order mark and any line ending. If the file has another format, the error names it.
    static func parse(_ file: [UInt8]) throws(ConfigError.Problem) -> TOMLNode {
        var bytes = Array(file.dropFirst(file.starts(with: [0xEF, 0xBB, 0xBF]) ? 3 : 0))
        if !bytes.contains(UInt8(ascii: "\n")) {
            bytes = bytes.map { $0 == UInt8(ascii: "\r") ? UInt8(ascii: "\n") : $0 }
        }
        if let problem = problemBeforeParsing(bytes) { throw problem }
        var builder = Builder()
        withUnsafeMutablePointer(to: &builder) { builder in
            weir_toml_parse(
                bytes.map(CChar.init(bitPattern:)), bytes.count,
                { event, builder in builder?.assumingMemoryBound(to: Builder.self).pointee.add(event) },
                builder)
        }
        if let root = builder.root { return root }
        let lines = bytes.split(separator: UInt8(ascii: "\n"), omittingEmptySubsequences: false)
        let source = lines.dropFirst(max(builder.errorLine - 1, 0)).first ?? []
        throw ConfigError.Problem(
            line: builder.errorLine > 0 ? builder.errorLine : nil,
            message: withoutExcerpts(builder.error) + hint(for: String(decoding: source, as: UTF8.self)))
    }

    private static func problemBeforeParsing(_ bytes: [UInt8]) -> ConfigError.Problem? {
        if bytes.starts(with: [0x1F, 0x8B]) {
            return .init(line: nil, message: "the file is compressed with gzip; unpack it first")
        }
        if bytes.starts(with: [0xFF, 0xFE]) || bytes.starts(with: [0xFE, 0xFF]) || bytes.prefix(2).contains(0)
        {
            return .init(line: nil, message: "the file is UTF-16; save it as UTF-8")
        }
        let start = bytes.drop { $0 <= UInt8(ascii: " ") }
        if start.starts(with: "{".utf8) || start.starts(with: "---".utf8) {
            let format = start.starts(with: "{".utf8) ? "JSON" : "YAML"
            return .init(line: nil, message: "the file is \(format), not TOML; `weir init` writes an example")
        }
        let lines = bytes.split(separator: UInt8(ascii: "\n"), omittingEmptySubsequences: false)
        for (number, line) in zip(1..., lines) {
            if String(validating: line, as: UTF8.self) == nil {
                return .init(line: number, message: "this line is not UTF-8; save the file as UTF-8")
            }
            // toml++ recurses for each part of a dotted key, with no limit of its own.
            if line.count(where: { $0 == UInt8(ascii: ".") }) > 1000 {
                return .init(line: number, message: "this line has over 1000 dots; break it up")
            }
        }
        return nil
    }

    /// toml++ quotes the text that it could not parse, which may be a secret that lacks its quotes.
    private static func withoutExcerpts(_ message: String) -> String {
        let pieces = message.split(separator: "'", omittingEmptySubsequences: false)
        var result = ""
        for (index, piece) in pieces.enumerated() {
            guard index % 2 == 1 else {
                result += piece
                continue
            }
            let before = pieces[index - 1]
            let isSafe =
                piece.count <= 2 || before.hasSuffix("expected ") || before.firstRange(of: "redefine") != nil
            result += isSafe ? "'\(piece)'" : "other text"
        }
        return "not valid TOML: " + (result.hasPrefix("Error ") ? result.dropFirst(6) : result[...])
    }

    private static func hint(for line: String) -> String {
        if line.contains(where: "“”‘’".contains) { return "; use straight quotes, not curly ones" }
        if line.hasPrefix("```") { return "; remove the Markdown fence" }
        if line.unicodeScalars.contains("\u{A0}") { return "; the line holds a no-break space" }
        guard let equals = line.firstIndex(of: "=") else {
            return line.contains(":") ? "; write key = value, not key: value" : ""
        }
        let value = line[equals...].dropFirst().drop(while: \.isWhitespace)
        if let first = value.first, !"\"'[{".contains(first) {
            return #"; text, sizes and durations go in quotes, such as "30s""#
        }
        return value.contains("\\") ? "; a backslash stands for itself only in 'single quotes'" : ""
    }
}

/// Turns the parser's events into a tree.
private struct Builder {
    private var open: [(key: String, line: Int, isTable: Bool, members: [TOMLNode])] = []
    private(set) var root: TOMLNode?
    private(set) var error = ""
    private(set) var errorLine = 0

    mutating func add(_ event: weir_toml_event) {
        let key = Self.string(event.key, event.key_length)
        let line = Int(event.line)
        func node(_ value: TOMLNode.Value) -> TOMLNode { TOMLNode(key: key, line: line, value: value) }
        switch event.kind {
        case .table, .array: open.append((key, line, event.kind == .table, []))
        case .end: close()
        case .string: append(node(.string(Self.string(event.text, event.text_length))))
        case .integer: append(node(.integer(event.integer)))
        case .float: append(node(.float(event.real)))
        case .boolean: append(node(.boolean(event.integer != 0)))
        case .date: append(node(.date))
        case .error: (error, errorLine) = (Self.string(event.text, event.text_length), line)
        }
    }

    private mutating func close() {
        guard let last = open.popLast() else { return }
        let value: TOMLNode.Value = last.isTable ? .table(last.members) : .array(last.members)
        append(TOMLNode(key: last.key, line: last.line, value: value))
    }

    private mutating func append(_ node: TOMLNode) {
        if open.isEmpty { root = node } else { open[open.count - 1].members.append(node) }
    }

    private static func string(_ start: UnsafePointer<CChar>?, _ count: Int) -> String {
        String(decoding: UnsafeRawBufferPointer(start: start, count: count), as: UTF8.self)
    }
}
