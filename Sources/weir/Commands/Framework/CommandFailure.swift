import WeirConfig
import WeirHTTPClient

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

/// Ends a command with an exit code. The message goes to standard error; it is nil if the command has
/// already printed its findings.
struct CommandFailure: Error {
    let message: String?
    let code: ExitCode

    init(_ message: String? = nil, code: ExitCode = .failure) {
        self.message = message
        self.code = code
    }

    /// A request to the gateway at `url` got no response.
    init(_ error: NoReply, from url: String, hint: String = "") {
        let address = url.split(separator: "/").dropFirst().first ?? ""
        let message =
            error.connectError.map { "cannot connect to \(address): \($0.description.lowercased())" }
            ?? "the request to \(url) failed: \(error)"
        self.init(message.printable + hint, code: .unreachable)
    }

    static func unknown(_ kind: String, _ word: String, known: [String]) -> CommandFailure {
        let hint = Spelling.nearest(to: word, among: known).map { "; did you mean \($0)?" } ?? ""
        return CommandFailure("unknown \(kind) \(word.quoted)\(hint)", code: .usage)
    }
}
