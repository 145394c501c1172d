import WeirConfig
import WeirPlatform

extension Command {
    static let token = Command(
        name: "token", summary: "Make a secret, and print the entry for its token", operands: ["NAME"],
        details: """
            The output is TOML, so `weir token NAME >> weir.toml` adds the token. The entry holds only the
            secret's hash. The secret itself goes to standard error, and cannot be shown again.
            """,
        options: [.tokenBuckets, .json, .config]
    ) { arguments in
        let name = arguments.operands[0]
        let buckets = (arguments[.tokenBuckets] ?? "*").split(separator: ",").map(String.init)
        guard !buckets.isEmpty,
            ([name] + buckets).allSatisfy({ (1...255).contains($0.utf8.count) && $0.printable == $0 })
        else { throw CommandFailure("a name has 1 to 255 bytes, and no control characters", code: .usage) }

        let token = NewToken(name: name, buckets: buckets)
        if arguments.has(.json) { return try Console.printJSON(token) }
        Console.printError("The secret, for the client: \(token.secret)")
        Console.print("\n" + token.entry)
    }
}

extension Option {
    fileprivate static let tokenBuckets = Option(
        name: "buckets", value: "LIST",
        help: "the buckets that the token may write to, as comma-separated globs (default: *)")
}

/// A token with a fresh secret of 192 random bits.
struct NewToken: Encodable {
    let name: String
    let secret: String
    let secretSha256: String
    let entry: String

    init(name: String, buckets: [String] = ["*"]) {
        self.name = name
        secret = "weir_" + Self.hexadecimal(secureRandomBytes(24))
        let bytes = Array(secret.utf8)
        secretSha256 = Self.hexadecimal(sha256(bytes.span))
        entry = """
            [[token]]
            name = \(Self.setting(name))
            secret_sha256 = "\(secretSha256)"
            buckets = [\(buckets.map(Self.setting).joined(separator: ", "))]
            """
    }

    private static func setting(_ text: String) -> String {
        text.quoted.split(separator: "${", omittingEmptySubsequences: false).joined(separator: "$${")
    }

    private static func hexadecimal(_ bytes: [UInt8]) -> String {
        bytes.map { String($0 >> 4, radix: 16) + String($0 & 15, radix: 16) }.joined()
    }
}
