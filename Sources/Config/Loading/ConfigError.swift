/// Why a configuration cannot be used. It never holds a secret, nor a value read from `${…}`.
public struct ConfigError: Error, Equatable, CustomStringConvertible {
    public struct Problem: Error, Encodable, Equatable, Sendable {
        /// Nil where the file as a whole is at fault.
        public let line: Int?
        public let message: String
    }

    public let file: String
    public let problems: [Problem]

    /// A line for each problem, as `file:line: cause`.
    public var description: String {
        problems.map { "\(file)\($0.line.map { ":\($0)" } ?? ""): \($0.message)" }.joined(separator: "\n")
    }
}

extension ConfigError {
    /// A problem with the file as a whole.
    public init(file: String, cause: String) {
        self.init(file: file, problems: [Problem(line: nil, message: cause)])
    }
}

extension String {
    /// As a TOML string. Control characters are escaped, so they cannot end a line or affect a terminal.
    public var quoted: String {
        var text = "\""
        for scalar in unicodeScalars {
            if scalar.properties.generalCategory == .control {
                let digits = String(scalar.value, radix: 16, uppercase: true)
                text += "\\u" + String(repeating: "0", count: 4 - digits.count) + digits
            } else {
                if scalar == "\"" || scalar == "\\" { text += "\\" }
                text.unicodeScalars.append(scalar)
            }
        }
        return text + "\""
    }

    var hasControlCharacter: Bool { unicodeScalars.contains { $0.properties.generalCategory == .control } }
}
