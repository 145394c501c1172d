import WeirHTTP
import WeirHub

/// What a request on the client port asks for.
enum ClientRoute {
    case write(any WriteEndpoint)
    case ping, health, ready
    case hubPing
    case influx(InfluxCall)
    case dotSegment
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
        if path.equals("ping") || path.equals("status") {
            self = .ping
        } else if path.equals("health") {
            self = .health
        } else if path.equals("ready") {
            self = .ready
        } else if path.equals(HubRoute.ping) {
            self = .hubPing
        } else if hasDotSegment(path) {
            self = .dotSegment
        } else if let call = InfluxCall(path: path) {
            self = .influx(call)
        } else {
            self = .unknown(path.starts(with: "api/v2/".utf8) ? .v2 : .v1)
        }
    }

    var errorFormat: any ErrorFormat {
        switch self {
        case .write(let endpoint): endpoint
        case .influx(let call): call.errorFormat
        case .hubPing: HubAPI()
        case .unknown(let api): api
        case .ping, .health, .ready, .dotSegment: InfluxAPI.v1
        }
    }

    func allows(_ method: RequestHead.Method) -> Bool {
        switch self {
        case .write: method == .post
        case .ping, .health, .ready, .hubPing, .influx(.influxQL):
            method == .get || method == .head || method == .post
        case .influx, .dotSegment, .unknown: true
        }
    }

    /// For an `Allow` header.
    var methods: String { allows(.get) ? "GET, HEAD, POST, OPTIONS" : "POST, OPTIONS" }
}
