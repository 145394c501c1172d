import WeirConfig
import WeirHTTP
import WeirLineProtocol
import WeirPlatform
import WeirRouting

/// `/query`, for the two statements that clients send before they write.
final class QueryExchange: Exchange {
    private static let formLimit = SizeLimit(bytes: 16 << 10, name: "what /query takes")

    private let token: Token
    private let table: RoutingTable
    private let style: ResponseStyle
    private let queryInURL: String?
    private var form: [UInt8] = []
    private var memory: Reservation

    init(_ head: RequestHead, by token: TokenContext, in table: RoutingTable, style: ResponseStyle) {
        (self.token, self.table, self.style) = (token.settings, table, style)
        // No supported statement is longer, so a longer query is refused without being kept.
        queryInURL = head.query["q"].map { $0.count <= 1024 ? $0.text : "" }
        memory = Reservation(from: token.account.memory)
    }

    func receive(_ piece: Span<UInt8>) -> Response? {
        do throws(RequestError) {
            try Self.formLimit.check(form.count + piece.count)
            guard memory.grow(to: form.count + piece.count) else { throw .outOfMemory }
            form.append(piece)
            return nil
        } catch {
            return style.response(for: error)
        }
    }

    func fail(_ failure: RequestFailure) -> Response { style.response(for: RequestError(failure)) }

    func finish(_ responder: Responder) {
        let statements = Self.statements(in: Parameters(form[...])["q"]?.text ?? queryInURL ?? "")
        let results = statements.enumerated().compactMap { result(of: $1, number: $0) }
        guard !results.isEmpty, results.count == statements.count else {
            return responder.respond(style.response(for: .unsupportedQuery))
        }
        let json = #"{"results":[\#(results.joined(separator: ","))]}"#
        responder.respond(style.finished(.influx(status: 200, json: Array(json.utf8))))
    }

    private func result(of words: [Substring], number: Int) -> String? {
        if words.count > 2, words.starts(with: ["create", "database"]) {
            return #"{"statement_id":\#(number)}"#
        }
        guard words == ["show", "databases"] else { return nil }
        let values = databases.map { "[\(JSON.quoted($0))]" }.joined(separator: ",")
        let series = #"{"name":"databases","columns":["name"],"values":[\#(values)]}"#
        return #"{"statement_id":\#(number),"series":[\#(series)]}"#
    }

    /// Of the buckets that the configuration names without a wildcard, those that the token may write to.
    private var databases: [String] {
        let patterns = token.buckets + table.configuration.upstreams.flatMap(\.buckets)
        let allowed = patterns.compactMap(\.literal).filter { token.mayWrite(to: Bucket($0)) }
        return Set(allowed.map { String($0.prefix { $0 != "/" }) }).sorted()
    }

    /// The words of each statement, in lower case. A quoted name may hold a semicolon.
    private static func statements(in query: String) -> [[Substring]] {
        var (isQuoted, isEscaped) = (false, false)
        let statements = query.lowercased().split { character in
            defer { isEscaped = !isEscaped && character == "\\" }
            if character == "\"", !isEscaped { isQuoted.toggle() }
            return character == ";" && !isQuoted
        }
        return statements.map { $0.split(whereSeparator: \.isWhitespace) }.filter { !$0.isEmpty }
    }
}
