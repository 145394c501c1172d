import Foundation

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

/// Recognises GraphQL over HTTP.
enum GraphQL {
    /// A larger body is an upload, and not worth parsing for a tag.
    private static let maxRequestBytes = 1 << 20

    /// The operation's name, `anonymous`, or `batch` for several in one request. Nil if it is not GraphQL.
    static func operation(of request: URLRequest) -> String? {
        if let name = request.value(forHTTPHeaderField: "X-APOLLO-OPERATION-NAME"), isName(name) {
            return name
        }
        guard let body = request.httpBody, !body.isEmpty else { return request.url.flatMap(operation(in:)) }
        guard body.count <= maxRequestBytes else { return nil }

        let type = request.value(forHTTPHeaderField: "Content-Type")?.lowercased().prefix { $0 != ";" }
        if type == "application/graphql" {
            return operation(inDocument: String(decoding: body, as: UTF8.self))
        }
        guard body.containsText("\"query\"") || body.containsText("\"operationName\"") else { return nil }
        let names = decodeOneOrMany(Call.self, from: body).compactMap(\.operation)
        return names.count > 1 ? "batch" : names.first
    }

    /// Whether a response has a top-level `errors` that is not empty.
    static func hasErrors(_ body: Data) -> Bool {
        body.containsText("\"errors\"")
            && decodeOneOrMany(Reply.self, from: body).contains { $0.errors?.isEmpty == false }
    }

    private struct IgnoredValue: Decodable {
        init(from decoder: any Decoder) {}
    }

    private struct Reply: Decodable {
        let errors: [IgnoredValue]?
    }

    private struct Call: Decodable {
        var query: String?
        var operationName: String?
        /// A persisted query sends these in place of its text.
        var extensions: IgnoredValue?
        var variables: IgnoredValue?

        var operation: String? {
            let name = operationName.flatMap { isName($0) ? $0 : nil }
            guard let query else { return extensions != nil || variables != nil ? name : nil }
            return GraphQL.operation(inDocument: query).map { name ?? $0 }
        }
    }

    private static func operation(in url: URL) -> String? {
        let items = URLComponents(url: url, resolvingAgainstBaseURL: true)?.percentEncodedQueryItems ?? []
        func value(_ name: String) -> String? {
            items.first { $0.name == name }?.value?.replacingOccurrences(of: "+", with: " ")
                .removingPercentEncoding
        }
        if let query = value("query") {
            return Call(query: query, operationName: value("operationName")).operation
        }
        guard value("extensions") ?? value("variables") != nil else { return nil }
        return value("operationName").flatMap { isName($0) ? $0 : nil }
    }

    /// Nil for text that is no GraphQL document, such as what a user typed into a REST search.
    private static func operation(inDocument document: String) -> String? {
        var isInFragment = false
        var depth = 0
        var tokens = Tokens(rest: document[...].utf8)
        while let token = tokens.next() {
            switch token {
            case "{" where depth == 0 && !isInFragment:
                guard let field = tokens.next(), isName(field) || field == "." else { return nil }
                return "anonymous"
            case "{":
                depth += 1
            case "}" where depth > 0:
                depth -= 1
                isInFragment = depth > 0
            case _ where isInFragment:
                continue
            case "fragment":
                isInFragment = true
            case "query", "mutation", "subscription":
                guard let name = tokens.next() else { return nil }
                guard let opening = isName(name) ? tokens.next() : name, ["{", "(", "@"].contains(opening)
                else { return nil }
                return isName(name) ? name : "anonymous"
            default:
                return nil
            }
        }
        return nil
    }

    /// Names and punctuation, without spaces and comments. A string is one `"`.
    private struct Tokens {
        var rest: Substring.UTF8View

        mutating func next() -> String? {
            while let byte = rest.first {
                let word = rest.prefix(while: isNameByte)
                rest = rest.dropFirst(max(1, word.count))
                if !word.isEmpty { return String(decoding: word, as: UTF8.self) }
                if byte == UInt8(ascii: "#") {
                    rest = rest.drop { $0 != UInt8(ascii: "\n") && $0 != UInt8(ascii: "\r") }
                } else if byte == UInt8(ascii: "\"") {
                    while let inner = rest.popFirst(), inner != byte {
                        if inner == UInt8(ascii: "\\") { rest = rest.dropFirst() }
                    }
                    return "\""
                } else if byte > UInt8(ascii: " "), byte < 0x80, byte != UInt8(ascii: ",") {
                    return String(UnicodeScalar(byte))
                }
            }
            return nil
        }
    }

    private static func isName(_ text: String) -> Bool {
        (1...128).contains(text.utf8.count) && text.utf8.allSatisfy(isNameByte)
    }

    private static func isNameByte(_ byte: UInt8) -> Bool {
        switch UnicodeScalar(byte) {
        case "a"..."z", "A"..."Z", "0"..."9", "_": true
        default: false
        }
    }

    private static func decodeOneOrMany<Value: Decodable>(_: Value.Type, from body: Data) -> [Value] {
        let decoder = JSONDecoder()
        return (try? [decoder.decode(Value.self, from: body)])
            ?? (try? decoder.decode([Value].self, from: body)) ?? []
    }
}

extension Data {
    fileprivate func containsText(_ text: String) -> Bool { range(of: Data(text.utf8)) != nil }
}
