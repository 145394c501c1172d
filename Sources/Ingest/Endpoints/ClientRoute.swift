import WeirHTTP

/// The InfluxDB version whose parameters a request uses, and whose errors it expects.
enum Dialect { case v1, v2, v3 }

/// What a path on the client port asks for.
enum ClientRoute: Equatable {
    case write(Dialect)
    case ping, health, ready, query
    /// The query routes of 2.x and 3.x.
    case otherQuery(Dialect)
    case unknown(Dialect)

    init(path: ArraySlice<UInt8>) {
        // A base URL that ends in a slash gives `//write`.
        var path = path.drop { $0 == UInt8(ascii: "/") }
        if path.last == UInt8(ascii: "/") { path = path.dropLast() }

        if path.equals("write") {
            self = .write(.v1)
        } else if path.equals("api/v2/write") || path.equals("api/v1/write") {
            self = .write(.v2)
        } else if path.equals("api/v3/write_lp") {
            self = .write(.v3)
        } else if path.equals("ping") {
            self = .ping
        } else if path.equals("health") {
            self = .health
        } else if path.equals("ready") {
            self = .ready
        } else if path.equals("query") {
            self = .query
        } else if path.starts(with: "api/v2/query".utf8) {
            self = .otherQuery(.v2)
        } else if path.starts(with: "api/v3/query".utf8) {
            self = .otherQuery(.v3)
        } else {
            self = .unknown(path.starts(with: "api/v2/".utf8) ? .v2 : .v1)
        }
    }

    var dialect: Dialect {
        switch self {
        case .write(let dialect), .otherQuery(let dialect), .unknown(let dialect): dialect
        case .ping, .health, .ready, .query: .v1
        }
    }

    func allows(_ method: RequestHead.Method) -> Bool {
        switch self {
        case .write: method == .post
        case .ping, .health, .ready, .query: method == .get || method == .head || method == .post
        case .otherQuery, .unknown: true
        }
    }

    /// For an `Allow` header.
    var methods: String { allows(.get) ? "GET, HEAD, POST, OPTIONS" : "POST, OPTIONS" }
}
