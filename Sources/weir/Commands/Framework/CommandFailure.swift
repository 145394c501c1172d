import WeirConfig

enum ExitCode: Int32, CaseIterable {
    case success, failure, usage, configuration, unreachable

    var meaning: String {
        switch self {
        case .success: "success"
        case .failure: "the command failed, or found something wrong"
        case .usage: "the command line is wrong"
        case .configuration: "the configuration is wrong"
        case .unreachable: "the gateway or an upstream cannot be reached, or refuses the secret"
        }
    }
}

/// Ends a command with a message on standard error, unless it has said all already, and an exit code.
struct CommandFailure: Error {
    let message: String?
    let code: ExitCode

    init(_ message: String? = nil, code: ExitCode = .failure) {
        self.message = message
        self.code = code
    }

    static func unknown(_ kind: String, _ word: String, known: [String]) -> CommandFailure {
        let hint = Spelling.nearest(to: word, among: known).map { "; did you mean \($0)?" } ?? ""
        return CommandFailure("unknown \(kind) \(word.quoted)\(hint)", code: .usage)
    }
}
