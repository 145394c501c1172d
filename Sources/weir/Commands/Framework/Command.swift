import WeirConfig
import WeirPlatform

/// A command, or a group of commands. The help, the man page and the shell completions all come from these.
struct Command: Sendable {
    let name: String
    /// One line, with no full stop.
    let summary: String
    /// As the usage line shows them: `FILE` is required, `[ID]` optional, and `FILE...` may repeat.
    var operands: [String] = []
    /// Further paragraphs for `--help`.
    var details = ""
    var options: [Option] = []
    var subcommands: [Command] = []
    /// A group that also does something when no subcommand is named.
    var runsAlone = false
    var run: @Sendable (Arguments) throws -> Void = { _ in }

    var allOptions: [Option] { options + [.help, .version] }

    /// What follows the command's name in its usage line.
    var synopsis: String {
        ((subcommands.isEmpty ? [] : [runsAlone ? "[COMMAND]" : "COMMAND"]) + ["[OPTIONS]"] + operands)
            .joined(separator: " ")
    }

    /// This command and all below it, each with its full name, such as `weir spool ls`.
    var tree: [(path: String, command: Command)] {
        [(name, self)] + subcommands.flatMap(\.tree).map { ("\(name) \($0.path)", $0.command) }
    }

    /// Finds the command that `words` name, runs it, and reports what it throws.
    func main(_ words: [String], path: String? = nil) -> ExitCode {
        if !subcommands.isEmpty, words.first == "help" {
            return main(words.dropFirst() + ["--help"], path: path)
        }
        let path = path ?? name
        do {
            if let (subcommand, rest) = try subcommand(in: words) {
                return subcommand.main(rest, path: "\(path) \(subcommand.name)")
            }
            let arguments = try Arguments(words, options: allOptions)
            if arguments.has(.help) {
                Console.print(help(path: path))
            } else if arguments.has(.version) {
                Console.print("weir \(weirVersion)")
            } else if !subcommands.isEmpty, !runsAlone {
                Console.printError(help(path: path))
                return .usage
            } else {
                try checkCount(of: arguments.operands)
                try run(arguments)
            }
            return .success
        } catch let error as ConfigError {
            Console.printError(error.description)
            return .configuration
        } catch {
            let failure = error as? CommandFailure ?? CommandFailure("\(error)")
            if let message = failure.message { Console.printError("\(path): \(message)") }
            if failure.code == .usage { Console.printError("See `\(path) --help`.") }
            return failure.code
        }
    }

    /// Options may come before the subcommand's name, as in `weir --config F status`.
    private func subcommand(in words: [String]) throws(CommandFailure) -> (Command, rest: [String])? {
        guard !subcommands.isEmpty else { return nil }
        let takingValues = (options + [.config]).filter { $0.value != nil }.flatMap(\.spellings)
        var position = 0
        while position < words.count, words[position].hasPrefix("-") {
            position += takingValues.contains(words[position]) ? 2 : 1
        }
        guard position < words.count else { return nil }
        var rest = words
        let word = rest.remove(at: position)
        guard let found = subcommands.first(where: { $0.name == word }) else {
            throw .unknown("command", word, known: subcommands.map(\.name))
        }
        return (found, rest)
    }

    private func checkCount(of given: [String]) throws(CommandFailure) {
        if let missing = operands.filter({ !$0.hasPrefix("[") }).dropFirst(given.count).first {
            throw CommandFailure("\(missing.prefix { $0 != "." }) is missing", code: .usage)
        }
        if !operands.contains(where: { $0.contains(".") }), let extra = given.dropFirst(operands.count).first
        {
            throw CommandFailure("unexpected argument \(extra.quoted)", code: .usage)
        }
    }

    private func help(path: String) -> String {
        func section(_ title: String, _ rows: [[String]]) -> String {
            title + "\n" + Console.table(rows.map { ["  " + $0[0]] + $0.dropFirst() })
        }
        var parts = ["\(summary).", "Usage: \(path) \(synopsis)"]
        if !details.isEmpty { parts.append(details) }
        if !subcommands.isEmpty {
            parts.append(section("Commands:", subcommands.map { [$0.name, $0.summary] }))
        }
        parts.append(section("Options:", allOptions.map { [$0.synopsis, $0.help] }))
        parts.append(section("Exit codes:", ExitCode.allCases.map { ["\($0.rawValue)", $0.meaning] }))
        return parts.joined(separator: "\n\n")
    }
}
