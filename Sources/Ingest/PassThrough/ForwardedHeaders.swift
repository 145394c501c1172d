import WeirHTTP

typealias Header = (name: String, value: String)

/// Headers that describe one connection or one framing, and so stop at a proxy (RFC 9110, section 7.6.1).
private let hopByHop: Set = [
    "connection", "content-length", "expect", "host", "keep-alive", "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade",
]

/// Removes the hop-by-hop headers, and those whose names start with one of `prefixes`.
private func endToEnd(_ headers: [Header], without prefixes: [String]) -> [Header] {
    let listed = Set(
        headers.filter { $0.name.lowercased() == "connection" }
            .flatMap { Array($0.value.lowercased().utf8)[...].listItems.map(\.text) })
    return headers.filter { header in
        // Some servers read an underscore as a hyphen.
        let name = String(header.name.lowercased().map { $0 == "_" ? "-" : $0 })
        return !hopByHop.contains(name) && !listed.contains(name) && !prefixes.contains(where: name.hasPrefix)
    }
}

/// The headers that go to the upstream. `client` is the client's address.
func forwardedHeaders(of head: RequestHead, client: String) -> [Header] {
    // A proxy in front of InfluxDB may trust these from weir's address, so a client must not set them.
    let claims = ["forwarded", "x-forwarded-", "x-real-ip", "x-original-", "x-rewrite-"]
    let sent = endToEnd(head.allHeaders.map { ($0.name.text, $0.value.text) }, without: claims)
    // An empty value keeps libcurl from adding its own.
    let absent = ["Accept", "Content-Type"].filter { head.headers(named: $0).isEmpty }.map { ($0, "") }
    return sent + absent + [("X-Forwarded-For", client)]
}

/// The status and headers of an upstream's answer.
struct AnswerHead {
    private(set) var status = 0
    private var headers: [Header] = []
    private var bytes = 0

    /// Without the upstream's CORS headers, since `cors_origins` decides which pages may read an answer.
    var forwarded: [Header] { endToEnd(headers, without: ["access-control-", "date"]) }

    /// Returns false once the head is too large.
    mutating func add(_ rawLine: ArraySlice<UInt8>) -> Bool {
        bytes += rawLine.count
        let line = rawLine.prefix { $0 != UInt8(ascii: "\r") && $0 != UInt8(ascii: "\n") }
        if line.starts(with: "HTTP/".utf8) {
            // An interim answer, such as a 100, is replaced by the one that follows it.
            let code = line.drop { $0 != UInt8(ascii: " ") }.trimmed.prefix(3).decimalValue
            (status, headers) = (code ?? 502, [])
        } else if let colon = line.firstIndex(of: UInt8(ascii: ":")), line[..<colon].isHeaderName {
            headers.append((line[..<colon].text, line[(colon + 1)...].trimmed.text))
        }
        return bytes <= RequestParser.maxHeadBytes
    }
}
