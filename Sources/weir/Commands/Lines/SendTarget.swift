import WeirConfig
import WeirLineProtocol

/// Where `send` writes, and as whom: from its options, or else from the configuration.
struct SendTarget {
    static let options: [Option] = [.sendBucket, .sendURL, .sendToken, .sendCAFile]

    /// Without a trailing slash.
    let url: String
    let givenBucket: Bucket?
    /// For lines whose bucket neither `--bucket` nor their file names.
    let onlyConfiguredBucket: Bucket?
    let caFile: String?
    private let givenSecret: Secret?
    private let tokens: [Token]

    init(_ arguments: Arguments) throws {
        if arguments[.sendURL]?.contains("@") == true {
            throw CommandFailure("give the secret in WEIR_TOKEN, not in --url", code: .usage)
        }
        let givenURL = try arguments.value(
            of: .sendURL, expected: "a URL that starts with http:// or https://"
        ) {
            $0.hasPrefix("http://") || $0.hasPrefix("https://") ? $0 : nil
        }
        // With --url the file is not read at all, so its secrets never go to another address.
        let file = givenURL == nil ? arguments.configurationFile : nil
        let configuration = try file.map { try Configuration.load(file: $0) } ?? Configuration()

        var url = givenURL ?? Self.url(of: configuration.server)
        while url.hasSuffix("/") { url.removeLast() }
        self.url = url
        caFile = arguments[.sendCAFile] ?? configuration.server.tls?.certificate

        let named = Set(configuration.tokens.flatMap(\.buckets))
        onlyConfiguredBucket = named.count == 1 ? named.first?.literal.map(Bucket.init) : nil
        givenBucket = arguments[.sendBucket].map(Bucket.init)
        tokens = configuration.tokens

        let given =
            arguments[.sendToken]
            ?? HostEnvironment.system.variable("WEIR_TOKEN").flatMap { $0.isEmpty ? nil : $0 }
        guard given?.printable == given else {
            throw CommandFailure("the token has a control character in it", code: .usage)
        }
        givenSecret = given.map { Secret($0) }
    }

    func secret(for bucket: Bucket) -> Secret? {
        givenSecret
            ?? tokens.first { $0.mayWrite(to: bucket.withoutExplicitAutogen) && !$0.secrets.isEmpty }?.secrets
            .first
    }

    private static func url(of server: ServerSettings) -> String {
        var address = server.listen
        if address.isWildcard { address.host = address.host.contains(":") ? "::1" : "127.0.0.1" }
        return "\(server.tls == nil ? "http" : "https")://\(address)"
    }
}

extension Option {
    fileprivate static let sendBucket = Option(
        name: "bucket", letter: "b", value: "NAME", help: "the bucket to write to")
    fileprivate static let sendURL = Option(
        name: "url", value: "URL", help: "the gateway's client port (default: from the configuration)")
    fileprivate static let sendToken = Option(
        name: "token", value: "SECRET",
        help: "the token's secret (default: $WEIR_TOKEN, which `ps` does not show)")
    fileprivate static let sendCAFile = Option(
        name: "ca-file", value: "FILE", help: "the certificates to trust, for https")
}
