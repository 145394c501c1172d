import WeirHTTP

/// What a request on the client port asks for.
enum ClientRoute {
    case write(any WriteEndpoint)
    case ping, health, ready, query
    /// The query routes of InfluxDB 2.x and 3.x.
    case unsupportedQuery(InfluxAPI)
    case unknown(InfluxAPI)

    init(_ head: RequestHead) {
        // A base URL that ends in a slash gives `//write`.
        var path = head.path.drop { $0 == UInt8(ascii: "/") }
        if path.last == UInt8(ascii: "/") { path = path.dropLast() }

        let contentType = head["content-type"]
        for format in writeEndpoints {
            guard let endpoint = format.init(path: path, contentType: contentType) else { continue }
            self = .write(endpoint)
            return
        }
        if path.equals("ping") {
            self = .ping
        } else if path.equals("health") {
            self = .health
        } else if path.equals("ready") {
            self = .ready
        } else if path.equals("query") {
            self = .query
        } else if path.starts(with: "api/v2/query".utf8) {
            self = .unsupportedQuery(.v2)
        } else if path.starts(with: "api/v3/query".utf8) {
            self = .unsupportedQuery(.v3)
        } else {
            self = .unknown(path.starts(with: "api/v2/".utf8) ? .v2 : .v1)
        }
    }

    var errorFormat: any ErrorFormat {
        switch self {
        case .write(let endpoint): endpoint
        case .unsupportedQuery(let api), .unknown(let api): api
        case .ping, .health, .ready, .query: InfluxAPI.v1
        }
    }

    func allows(_ method: RequestHead.Method) -> Bool {
        switch self {
        case .write: method == .post
        case .ping, .health, .ready, .query: method == .get || method == .head || method == .post
        case .unsupportedQuery, .unknown: true
        }
    }

    /// For an `Allow` header.
    var methods: String { allows(.get) ? "GET, HEAD, POST, OPTIONS" : "POST, OPTIONS" }
}
