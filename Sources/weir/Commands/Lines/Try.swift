import WeirConfig
import WeirIngest
import WeirLineProtocol
import WeirPlatform

extension Command {
    static let tryLines = Command(
        name: "try", summary: "Show what the configuration would do with each line of a file",
        operands: ["FILE"],
        details: """
            Prints what each line becomes, where it goes, and which transforms, schema and rollup rules take it.
            It needs no gateway and stores nothing, so use it to test a change before a reload. The file may be
            gzipped, and - is standard input. The exit code is 1 if a line would be refused.
            """,
        options: [.tryToken, .tryBucket, .precision, .tryClient, .tryHeader, .json, .config]
    ) { arguments in
        let precision = try arguments.precision() ?? .nanoseconds
        let trial = try makeTrial(arguments, precision: precision)
        let file = try LineFile(
            path: arguments.operands[0], precision: precision, now: SystemTime().wallNanoseconds)
        var counts: [Trial.Result.Outcome: Int] = [:]
        try file.forEachEvent { event in
            let report: LineReport
            switch event {
            case .point(let line, let range, _):
                let text = file.text
                report = LineReport(line: line, result: trial.run(text.span.extracting(range)))
            case .refused(let line, let message):
                report = LineReport(line: line, result: Trial.Result(refusal: message))
            case .note(let line, let message):
                return Console.printError("\(file.input.name):\(line): note: \(message)")
            case .progress, .pause:
                return
            }
            counts[report.result.outcome, default: 0] += 1
            if arguments.has(.json) { try Console.printJSON(report) } else { Console.print(report.text) }
        }
        if !arguments.has(.json) {
            Console.print(
                "\(Rounded.count(counts[.stored] ?? 0, "point")) would be stored, \(counts[.filtered] ?? 0) filtered "
                    + "and \(counts[.refused] ?? 0) refused.")
        }
        if counts[.refused] != nil { throw CommandFailure() }
    }
}

extension Option {
    fileprivate static let tryToken = Option(
        name: "token", value: "NAME", help: "write as the token with this name (default: the only token)")
    fileprivate static let tryBucket = Option(
        name: "bucket", letter: "b", value: "BUCKET",
        help: "write to this bucket (default: the token's default_bucket, or its only bucket)")
    fileprivate static let tryClient = Option(
        name: "client", value: "ADDRESS", help: "the client's IP address, for geo_tags")
    fileprivate static let tryHeader = Option(
        name: "header", value: "NAME:VALUE,...", help: "headers from a trusted proxy, for header_tags")
}

private func makeTrial(_ arguments: Arguments, precision: Precision) throws -> Trial {
    let path = arguments.configurationPath
    let configuration = try Configuration.load(file: path)
    for warning in configuration.warnings { Console.printError("warning: \(warning)") }

    let names = configuration.tokens.map(\.name)
    let name = arguments[.tryToken] ?? (names.count == 1 ? names[0] : nil)
    guard let token = configuration.tokens.first(where: { $0.name == name }) else {
        throw CommandFailure(
            "give --token one of these names: \(names.joined(separator: ", "))", code: .usage)
    }
    let onlyBucket = token.buckets.count == 1 ? token.buckets[0].literal : nil
    guard let bucket = arguments[.tryBucket] ?? token.defaultBucket?.name ?? onlyBucket else {
        throw CommandFailure("the token may write to several buckets; choose one with --bucket", code: .usage)
    }
    let client = try arguments.value(of: .tryClient, expected: "an IP address") { IPAddress($0) }
    let headers = try arguments.value(
        of: .tryHeader, expected: "NAME:VALUE, such as CF-IPCountry:DE", parseHeaders)
    return try Trial(
        configuration, token: token, bucket: bucket, precision: precision, headers: headers ?? [:],
        client: client,
        geoIP: configuration.loadGeoDatabase(file: path), time: SystemTime())
}

private func parseHeaders(_ text: String) -> [String: String]? {
    var headers: [String: String] = [:]
    for header in text.split(separator: ",") {
        let parts = header.split(separator: ":", maxSplits: 1).map { $0.drop(while: \.isWhitespace) }
        guard parts.count == 2 else { return nil }
        headers[parts[0].lowercased()] = String(parts[1])
    }
    return headers
}

private struct LineReport: Encodable {
    private enum CodingKeys: CodingKey { case line }

    let line: Int
    let result: Trial.Result

    func encode(to encoder: any Encoder) throws {
        try result.encode(to: encoder)
        var members = encoder.container(keyedBy: CodingKeys.self)
        try members.encode(line, forKey: .line)
    }

    var text: String {
        let summary =
            switch result.outcome {
            case .stored: result.point ?? ""
            case .filtered: "filtered by \(result.transforms.last ?? "")"
            case .refused: "refused: \(result.message ?? "")"
            }
        let details: [(String, [String]?)] = [
            (
                "transforms",
                result.outcome == .filtered && result.transforms.count == 1 ? nil : result.transforms
            ),
            ("schema", result.schema.map { ["number \($0)"] }),
            ("bucket", result.bucket.map { [$0] }),
            ("upstreams", result.upstreams),
            ("rollups", result.rollups),
        ]
        let shown = details.compactMap { name, values in
            values.flatMap { $0.isEmpty ? nil : "\(name): \($0.joined(separator: ", "))" }
        }
        return "\(line): \(summary.printable)"
            + (shown.isEmpty ? "" : "\n   " + shown.joined(separator: "; ").printable)
    }
}
