import WeirConfig

/// `--name`, or `--name VALUE` where it has a `value`.
struct Option: Sendable {
    let name: String
    var letter: Character?
    /// What the help calls its value; nil for a switch.
    var value: String?
    let help: String
    /// The values that a shell offers. One whose `value` is `FILE` or `FOLDER` completes to paths instead.
    var choices: [String] = []

    static let help = Option(name: "help", letter: "h", help: "show this help")
    static let version = Option(name: "version", help: "show weir's version")
    static let json = Option(name: "json", help: "print JSON, for scripts")
    static let config = Option(
        name: "config", letter: "c", value: "FILE",
        help: "the configuration (default: $WEIR_CONFIG, else weir.toml)")

    var spellings: [String] { (letter.map { ["-\($0)"] } ?? []) + ["--\(name)"] }

    var synopsis: String {
        (letter == nil ? "    " : "") + spellings.joined(separator: ", ") + (value.map { " \($0)" } ?? "")
    }
}

/// A command's words, sorted into options and operands. `--` ends the options; `-` is an operand.
struct Arguments {
    private(set) var operands: [String] = []
    private var given: [String: String] = [:]

    init(_ words: [String], options: [Option]) throws(CommandFailure) {
        var rest = words[...]
        while let word = rest.popFirst(), word != "--" {
            guard word.hasPrefix("-"), word != "-" else {
                operands.append(word)
                continue
            }
            let spelling = String(word.prefix { $0 != "=" })
            var value = spelling == word ? nil : String(word.dropFirst(spelling.count + 1))
            guard let option = options.first(where: { $0.spellings.contains(spelling) }) else {
                throw .unknown("option", spelling, known: options.map { "--\($0.name)" })
            }
            if let name = option.value {
                value = value ?? rest.popFirst()
                if value == nil { throw CommandFailure("\(spelling) needs a \(name)", code: .usage) }
            } else if value != nil {
                throw CommandFailure("\(spelling) takes no value", code: .usage)
            }
            if given.updateValue(value ?? "", forKey: option.name) != nil, value != nil {
                throw CommandFailure("\(spelling) is given twice", code: .usage)
            }
        }
        operands += rest
    }

    func has(_ option: Option) -> Bool { given[option.name] != nil }

    subscript(option: Option) -> String? { given[option.name] }

    /// The option's value as `parse` reads it. `expected` completes "--name must be".
    func value<Value>(
        of option: Option, expected: String, _ parse: (String) -> Value?
    ) throws(CommandFailure) -> Value? {
        guard let text = self[option] else { return nil }
        guard let value = parse(text) else {
            throw CommandFailure("--\(option.name) must be \(expected), not \(text.quoted)", code: .usage)
        }
        return value
    }
}
