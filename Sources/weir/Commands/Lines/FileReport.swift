/// What `lint` or `send` has found in one file. `--json` prints it.
struct FileReport: Encodable {
    struct Finding: Codable {
        let line: Int
        let message: String
    }

    let file: String
    var accepted = 0
    var rejected = 0
    /// The first bad lines.
    private(set) var errors: [Finding] = []
    private(set) var warnings: [Finding] = []
    private(set) var notes: [Finding] = []
    /// Why the rest of the file was not read or sent.
    var failure: String?

    private let maxErrors: Int
    private let isJSON: Bool

    private enum CodingKeys: CodingKey { case file, accepted, rejected, errors, warnings, notes, failure }

    init(path: String, _ arguments: Arguments) throws(CommandFailure) {
        file = path == "-" ? "<stdin>" : path
        maxErrors = try arguments.count(.maxErrors) ?? 100
        isJSON = arguments.has(.json)
    }

    /// Shows a bad line. The caller counts it, since the gateway names only some of those that it counts.
    mutating func addError(_ message: String, line: Int) {
        guard errors.count < maxErrors else { return }
        errors.append(Finding(line: line, message: message))
        show(message, line: line)
    }

    mutating func addWarning(_ message: String, line: Int) {
        warnings.append(Finding(line: line, message: message))
        show("warning: \(message)", line: line)
    }

    mutating func addNote(_ message: String, line: Int) {
        notes.append(Finding(line: line, message: message))
        show("note: \(message)", line: line)
    }

    /// `verb` describes the good lines, such as "stored".
    func printSummary(verb: String) throws {
        Console.progress("")
        if isJSON { return try Console.printJSON(self) }
        guard failure == nil || accepted + rejected > 0 else { return }
        let hidden = rejected > errors.count ? " (\(errors.count) shown)" : ""
        let points = "\(accepted) \(accepted == 1 ? "point" : "points") \(verb)"
        Console.print(
            "\(file.printable): \(points), \(rejected) \(rejected == 1 ? "line" : "lines") refused\(hidden)")
    }

    private func show(_ message: String, line: Int) {
        guard !isJSON else { return }
        Console.progress("")
        Console.print("\(file):\(line): \(message)".printable)
    }
}
