import Foundation

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

/// The gateway's write route, and the requests that go to it.
struct Endpoint: Sendable {
    private static let route = "/api/v2/write"
    private static let precision = "ns"

    let isDryRun: Bool
    private let url: URL
    private let token: String
    private let bucket: String
    private let sealing: WeirClient.Sealing?

    init(url base: URL, token: String, bucket: String, isDryRun: Bool, sealing: WeirClient.Sealing? = nil)
        throws
    {
        guard var parts = URLComponents(url: base, resolvingAgainstBaseURL: true),
            ["http", "https"].contains(parts.scheme?.lowercased()), parts.host?.isEmpty == false
        else { throw WeirClient.SetupError("url must be http or https, such as https://metrics.example.com") }
        guard parts.user == nil, parts.query == nil else {
            throw WeirClient.SetupError(
                "url must have no user or query; pass the token and bucket separately")
        }
        self.token = token.trimmingCharacters(in: .whitespacesAndNewlines)
        guard !self.token.isEmpty, self.token.utf8.allSatisfy({ (0x20..<0x7F).contains($0) }) else {
            throw WeirClient.SetupError("token must be printable ASCII, and not empty")
        }
        // URLComponents would leave a + as it is, and servers read that as a space.
        let unreserved = CharacterSet(
            charactersIn: "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~")
        guard !bucket.isEmpty, let escaped = bucket.addingPercentEncoding(withAllowedCharacters: unreserved)
        else { throw WeirClient.SetupError("bucket is empty") }

        while parts.percentEncodedPath.hasSuffix("/") { parts.percentEncodedPath.removeLast() }
        if !parts.percentEncodedPath.hasSuffix(Self.route) { parts.percentEncodedPath += Self.route }
        parts.percentEncodedQuery = "bucket=\(escaped)&precision=\(Self.precision)"
        parts.fragment = nil
        guard let url = parts.url else { throw WeirClient.SetupError("url is not valid") }
        self.url = url
        self.bucket = bucket
        self.isDryRun = isDryRun
        self.sealing = sealing
    }

    /// It throws only if sealing fails.
    func request(
        for lines: EncodedLines, key: String?, sentAt nanoseconds: Int64, allowsCellular: Bool
    ) throws -> URLRequest {
        var request = URLRequest(url: url, cachePolicy: .reloadIgnoringLocalCacheData)
        request.timeoutInterval = 30  // On Linux, one that is given to the initialiser is ignored.
        request.httpMethod = "POST"
        request.httpShouldHandleCookies = false
        request.allowsCellularAccess = allowsCellular

        let sentAt = String(nanoseconds / 1_000_000)
        let compressed = gzip(lines.text)
        let sealed = try sealing?.seal(
            compressed ?? lines.text, boundTo: [token, bucket, Self.precision, sentAt, key ?? ""])
        request.httpBody = Data(sealed ?? compressed ?? lines.text)
        let encodings = (compressed == nil ? [] : ["gzip"]) + (sealed == nil ? [] : ["hpke"])
        let headers = [
            "Authorization": "Token \(token)",
            "Content-Type": "text/plain; charset=utf-8",
            "Content-Encoding": encodings.isEmpty ? nil : encodings.joined(separator: ", "),
            "Weir-Key": sealing?.keyIdentifier,
            "Sent-At": sentAt,
            "Idempotency-Key": key,
            "Dry-Run": isDryRun ? "true" : nil,
        ]
        for case (let name, let value?) in headers { request.setValue(value, forHTTPHeaderField: name) }
        return request
    }

    /// Whether this is how the gateway answers a write that it has no complaint about.
    func isSuccess(_ response: HTTPURLResponse) -> Bool {
        isDryRun
            ? response.statusCode == 200 && response.mimeType == "application/json"
            : response.statusCode == 204
    }

    /// Whether `other` is this route, whatever its query.
    func matches(_ other: URL?) -> Bool {
        other?.host?.lowercased() == url.host?.lowercased() && other?.port == url.port
            && other?.path == url.path
    }
}
