import WeirConfig
import WeirHTTP

/// What the endpoints of Prometheus and OpenTelemetry have in common.
protocol ConvertingEndpoint: WriteEndpoint {}

extension ConvertingEndpoint {
    /// Their senders resend the same bytes with no key, and every sample has a timestamp.
    var recognizesRepeatedBodies: Bool { true }

    func bucketName(in query: Parameters, for token: Token) throws(RequestError) -> ArraySlice<UInt8> {
        if query["db"]?.isEmpty == false { return try InfluxAPI.v1.bucketName(in: query, for: token) }
        if query["bucket"]?.isEmpty == false { return try InfluxAPI.v2.bucketName(in: query, for: token) }
        return try token.defaultBucketName(orAsk: "bucket is required: add ?bucket=NAME")
    }

    /// Their senders drop a batch on a 404 or a 408, though time or an operator may yet cure the cause.
    func status(of error: RequestError) -> Int {
        error.cause == .noUpstream || error.cause == .timeout ? 503 : error.status
    }

    /// Their senders never saw the lines, so a refused point is shown by its start instead of its number.
    func message(forRejectionsIn results: WriteResults) -> String {
        let sent = results.accepted + results.rejected + results.filtered
        let counts = "\(results.rejected) of \(sent) points refused"
        let causes = results.errors.prefix(WriteResults.maxErrorsShown).map {
            $0.excerpt.isEmpty ? $0.message : "\($0.message), in: \($0.excerpt)"
        }
        return (["\(counts), \(results.accepted) stored"] + causes).joined(separator: "\n")
    }
}

extension Token {
    /// The bucket of a request that names none.
    func defaultBucketName(orAsk advice: String) throws(RequestError) -> ArraySlice<UInt8> {
        guard let defaultBucket else { throw .badParameter("\(advice), or set the token's default_bucket") }
        return Array(defaultBucket.name.utf8)[...]
    }
}

/// A `Content-Type`, such as `application/json; charset=utf-8`.
struct ContentType {
    let mediaType: ArraySlice<UInt8>
    private let parameters: ArraySlice<ArraySlice<UInt8>>

    init(_ header: ArraySlice<UInt8>?) {
        let parts = (header ?? []).split(separator: UInt8(ascii: ";")).map(\.trimmed)
        (mediaType, parameters) = (parts.first ?? [], parts.dropFirst())
    }

    var isProtobuf: Bool { mediaType.equalsIgnoringCase("application/x-protobuf") }

    /// `name` is in lower case. The value has no quotes.
    subscript(name: StaticString) -> ArraySlice<UInt8>? {
        let pairs = parameters.map { $0.split(separator: UInt8(ascii: "="), maxSplits: 1) }
        let pair = pairs.first { $0.count == 2 && $0[0].trimmed.equalsIgnoringCase(name) }
        return pair.map { $0[1].trimmed.filter { $0 != UInt8(ascii: "\"") }[...] }
    }
}
