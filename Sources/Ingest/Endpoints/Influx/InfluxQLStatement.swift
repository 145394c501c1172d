import WeirLineProtocol

/// The InfluxQL statements that weir answers itself.
enum InfluxQLStatement: Hashable {
    case createDatabase(Bucket, hasClauses: Bool)
    case showDatabases
    /// Nil without `ON`, where the request's `db` names the database.
    case showRetentionPolicies(Bucket?)

    /// Nil if any statement of the query is of another kind.
    static func all(in query: String) -> [InfluxQLStatement]? {
        var lexer = Lexer(rest: query.unicodeScalars[...])
        var statements: [InfluxQLStatement] = []
        while !lexer.rest.isEmpty {
            guard let words = lexer.nextStatement() else { return nil }
            guard !words.isEmpty else { continue }
            guard let statement = InfluxQLStatement(words) else { return nil }
            statements.append(statement)
        }
        return statements
    }

    private init?(_ words: [String]) {
        let keywords = words.map { $0.lowercased() }
        if keywords.starts(with: ["create", "database"]), words.count > 2 {
            self = .createDatabase(Bucket(words[2]), hasClauses: words.count > 3)
        } else if keywords == ["show", "databases"] {
            self = .showDatabases
        } else if keywords == ["show", "retention", "policies"] {
            self = .showRetentionPolicies(nil)
        } else if keywords.dropLast() == ["show", "retention", "policies", "on"] {
            self = .showRetentionPolicies(Bucket(words[4]))
        } else {
            return nil
        }
    }
}

/// Splits a query into words. It is lenient with bare names, since clients such as k6 never quote theirs.
private struct Lexer {
    var rest: Substring.UnicodeScalarView

    /// The words up to the next semicolon, without their quotes. Nil if a quote is never closed.
    mutating func nextStatement() -> [String]? {
        var words: [String] = []
        while let first = rest.first {
            if first == ";" {
                rest.removeFirst()
                break
            } else if first.properties.isWhitespace {
                rest.removeFirst()
            } else if rest.starts(with: "--".unicodeScalars) {
                rest = rest.drop { $0 != "\n" }
            } else if rest.starts(with: "/*".unicodeScalars) {
                rest = rest.dropFirst(2)
                while !rest.isEmpty, !rest.starts(with: "*/".unicodeScalars) { rest.removeFirst() }
                rest = rest.dropFirst(2)
            } else if first == "\"" {
                guard let name = quotedName() else { return nil }
                words.append(name)
            } else {
                let word = rest.prefix { !$0.properties.isWhitespace && $0 != ";" && $0 != "\"" }
                rest = rest[word.endIndex...]
                words.append(String(word))
            }
        }
        return words
    }

    private mutating func quotedName() -> String? {
        var name = ""
        rest.removeFirst()
        while let scalar = rest.popFirst() {
            if scalar == "\"" { return name }
            guard scalar == "\\", let escaped = rest.popFirst() else {
                name.unicodeScalars.append(scalar)
                continue
            }
            name.unicodeScalars.append(escaped == "n" ? "\n" : escaped)
        }
        return nil
    }
}
