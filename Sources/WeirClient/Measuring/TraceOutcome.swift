import Foundation

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

/// Body bytes as they crossed the network, if the system reports them.
struct WireBytes: Equatable, Sendable {
    var sent: Int64
    var received: Int64
}

extension WireBytes {
    /// Over a request's redirects and retries. Nil where the system counted none of them.
    init?(totalOf hops: [WireBytes]) {
        guard !hops.isEmpty else { return nil }
        self.init(sent: hops.reduce(0) { $0 + $1.sent }, received: hops.reduce(0) { $0 + $1.received })
    }
}

/// The values of the `reason` tag.
enum FailureReason: String {
    case timeout, offline, dns, tls, connection
    case httpStatus = "http_status"
    case graphQL = "graphql"
    case decoding, other

    /// Nil for an error that is neither the network's nor a decoder's.
    init?(_ error: any Error) {
        guard let code = error.urlErrorCode else {
            guard error is DecodingError else { return nil }
            self = .decoding
            return
        }
        switch code {
        case .timedOut:
            self = .timeout
        case .notConnectedToInternet, .dataNotAllowed, .internationalRoamingOff, .callIsActive:
            self = .offline
        case .cannotFindHost, .dnsLookupFailed:
            self = .dns
        case .secureConnectionFailed, .serverCertificateHasBadDate, .serverCertificateUntrusted,
            .serverCertificateHasUnknownRoot, .serverCertificateNotYetValid, .clientCertificateRejected,
            .clientCertificateRequired:
            self = .tls
        // On Linux, URLSession has no code for these, and passes on libcurl's error message.
        case .unknown
        where ["SSL", "TLS", "certificate"].contains(where: error.localizedDescription.contains):
            self = .tls
        case .cannotConnectToHost, .networkConnectionLost:
            self = .connection
        default:
            self = .other
        }
    }
}

extension Error {
    var isCancellation: Bool { self is CancellationError || urlErrorCode == .cancelled }

    /// Networking libraries wrap URLSession's errors in their own.
    fileprivate var urlErrorCode: URLError.Code? {
        if let error = self as? URLError { return error.code }
        let causes = sequence(first: self as NSError) { $0.userInfo[NSUnderlyingErrorKey] as? NSError }
        return causes.prefix(8).first { $0.domain == NSURLErrorDomain }.flatMap {
            URLError.Code(rawValue: $0.code)
        }
    }
}

/// How a request or another span of work ended.
struct TraceOutcome {
    var response: URLResponse?
    var body: Data?
    var error: (any Error)?
    /// The error came from the app's decoder, whatever its type.
    var failedToDecode = false
    var wireBytes: WireBytes?

    var status: Int? { (response as? HTTPURLResponse)?.statusCode }

    /// The earliest thing that went wrong: a 500 whose body does not decode failed by its status.
    func failure(isGraphQL: Bool) -> FailureReason? {
        let cause = failedToDecode ? .decoding : error.flatMap(FailureReason.init)
        if let cause, cause != .decoding, cause != .other { return cause }
        if let status, status >= 400 { return .httpStatus }
        if isGraphQL, let body, GraphQL.hasErrors(body) { return .graphQL }
        guard error != nil else { return nil }
        return cause ?? (response == nil ? .other : .decoding)
    }

    /// Sets the tags and fields that describe the outcome, except the duration.
    func describe(in point: inout Point, request: URLRequest?, paths: PathTemplates) {
        let operation = request.flatMap(GraphQL.operation(of:))
        let failure = failure(isGraphQL: operation != nil || point.tags["operation"] != nil)
        point.fields["ok"] = failure == nil
        point.tags["reason"] = failure?.rawValue
        guard let request else { return }

        point.tags["host"] = request.url?.host?.lowercased()
        point.tags["method"] = request.httpMethod?.uppercased() ?? "GET"
        point.tags["path"] = request.url.map(paths.template)
        point.tags["operation"] = operation
        point.fields["status"] = status
        let declaredBytes = request.value(forHTTPHeaderField: "Content-Length").flatMap { Int64($0) }
        point.fields["bytes_sent"] =
            wireBytes?.sent ?? request.httpBody.map { Int64($0.count) } ?? max(0, declaredBytes ?? 0)
        point.fields["bytes_received"] =
            wireBytes?.received ?? body.map { Int64($0.count) }
            ?? max(0, response?.expectedContentLength ?? 0)
    }
}
