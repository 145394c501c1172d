import Foundation

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

/// The gateway's write route, and the requests that go to it.
struct Endpoint: Sendable {
    private static let route = "/api/v2/write"

    let isDryRun: Bool
    private let url: URL
    private let token: String

    init(url base: URL, token: String, bucket: String, isDryRun: Bool) throws {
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
        guard !bucket.isEmpty, let bucket = bucket.addingPercentEncoding(withAllowedCharacters: unreserved)
        else { throw WeirClient.SetupError("bucket is empty") }

        while parts.percentEncodedPath.hasSuffix("/") { parts.percentEncodedPath.removeLast() }
        if !parts.percentEncodedPath.hasSuffix(Self.route) { parts.percentEncodedPath += Self.route }
        parts.percentEncodedQuery = "bucket=\(bucket)&precision=ns"
        parts.fragment = nil
        guard let url = parts.url else { throw WeirClient.SetupError("url is not valid") }
        self.url = url
        self.isDryRun = isDryRun
    }

    func request(for lines: EncodedLines, key: String, sentAt nanoseconds: Int64, allowsCellular: Bool)
        -> URLRequest
    {
        var request = URLRequest(url: url, cachePolicy: .reloadIgnoringLocalCacheData)
        request.timeoutInterval = 30  // On Linux, one that is given to the initialiser is ignored.
        request.httpMethod = "POST"
        request.httpShouldHandleCookies = false
        request.allowsCellularAccess = allowsCellular
        let compressed = gzip(lines.text)
        request.httpBody = Data(compressed ?? lines.text)
        let headers = [
            "Authorization": "Token \(token)",
            "Content-Type": "text/plain; charset=utf-8",
            "Content-Encoding": compressed == nil ? nil : "gzip",
            "Sent-At": String(nanoseconds / 1_000_000),
            "Idempotency-Key": key,
            "Dry-Run": isDryRun ? "true" : nil,
        ]
        for case (let name, let value?) in headers { request.setValue(value, forHTTPHeaderField: name) }
        return request
    }

    /// Whether `other` is this route, whatever its query.
    func matches(_ other: URL?) -> Bool {
        other?.host?.lowercased() == url.host?.lowercased() && other?.port == url.port
            && other?.path == url.path
    }
}
