import WeirAdmin
import WeirPlatform

extension Command {
    static let tap = Command(
        name: "tap", summary: "Watch a sample of a token's lines as they arrive", operands: ["[TOKEN]"],
        details: """
            TOKEN is a token's name, and may be left out if there is only one token. An accepted line is shown
            as it is stored. A refused line is shown as it was sent, with the cause.
            """,
        options: [.tapToken, .tapCount, .json] + AdminClient.options
    ) { arguments in
        let limit = try arguments.value(of: .tapCount, expected: "1 or more") {
            Int($0).flatMap { $0 > 0 ? $0 : nil }
        }
        let gateway = try AdminClient(arguments)
        let token = try arguments.operands.first ?? arguments[.tapToken] ?? onlyToken(of: gateway)
        var left = limit ?? .max
        var unread: [UInt8]?
        try gateway.stream("/tap", ["token": [token]]) { bytes in
            if unread == nil { Console.printError("Listening to \(token.printable).") }
            var lines = ((unread ?? []) + bytes).split(
                separator: UInt8(ascii: "\n"), omittingEmptySubsequences: false)
            unread = Array(lines.popLast() ?? [])
            for line in lines where left > 0 && line.starts(with: "data: ".utf8) {
                let json = Array(line.dropFirst("data: ".utf8.count))
                guard let event = try? JSON.decode(TapEvent.self, from: json) else { continue }
                Console.print(arguments.has(.json) ? String(decoding: json, as: UTF8.self) : event.text)
                left -= 1
            }
            return left > 0
        }
        if left > 0 { throw CommandFailure("the gateway closed the tap", code: .unreachable) }
    }
}

extension Option {
    fileprivate static let tapToken = Option(name: "token", value: "NAME", help: "the same as TOKEN")
    fileprivate static let tapCount = Option(
        name: "count", letter: "n", value: "N", help: "stop after this many lines")
}

private func onlyToken(of gateway: AdminClient) throws -> String {
    let names = try gateway.get(Stats.self, "/stats").tokens.keys.sorted()
    guard names.count == 1 else {
        throw CommandFailure(
            "name one of the tokens: \(names.joined(separator: ", ").printable)", code: .usage)
    }
    return names[0]
}

extension TapEvent {
    fileprivate var text: String {
        let outcome = accepted ? "accepted" : filteredBy == nil ? "REFUSED " : "filtered"
        let receivers =
            upstreams.flatMap { $0.isEmpty ? nil : "to \($0.joined(separator: ", "))" } ?? "only rolled up"
        let note = message ?? filteredBy.map { "by \($0)" } ?? bucket.map { "bucket \($0), \(receivers)" }
        let parts = [time, outcome, line, note.map { "(\($0))" }]
        return parts.compactMap { $0?.printable }.joined(separator: "  ")
    }
}
