import WeirConfig
import WeirHTTP
import WeirLineProtocol
import WeirPlatform

/// Line protocol over InfluxDB's write routes. The version decides the parameters and the shape of errors.
enum InfluxAPI: WriteEndpoint {
    case v1, v2, v3

    init?(path: ArraySlice<UInt8>, contentType: ArraySlice<UInt8>?) {
        if path.equals("write") {
            self = .v1
        } else if path.equals("api/v2/write") || path.equals("api/v1/write") {
            self = .v2
        } else if path.equals("api/v3/write_lp") {
            self = .v3
        } else {
            return nil
        }
    }

    // MARK: Requests

    /// A value that is not understood is an error, since a guess could store wrong times.
    func parameters(in query: Parameters) throws(RequestError) -> WriteParameters {
        var precision: Precision = self == .v3 ? .auto : .nanoseconds
        if let spelling = query["precision"], !spelling.isEmpty {
            guard let named = Precision(spelling.text) else {
                throw .badParameter("precision must be ns, us, ms, s, m, h or auto")
            }
            precision = named
        }
        let acceptsPartial = try parseFlag(query["accept_partial"], named: "accept_partial") ?? true
        return WriteParameters(precision: precision, acceptsPartial: acceptsPartial)
    }

    func bucketName(in query: Parameters, for token: Token) throws(RequestError) -> ArraySlice<UInt8> {
        let key: StaticString = self == .v2 ? "bucket" : "db"
        guard let name = query[key], !name.isEmpty else {
            return try token.defaultBucketName(
                orAsk: "\(self == .v2 ? "bucket" : "database") is required: add ?\(key)=NAME")
        }
        guard self == .v1, let policy = query["rp"], !policy.isEmpty else { return name }
        if policy.equals("autogen"), let database = String(validating: name, as: UTF8.self) {
            return Array(Bucket(database).withExplicitAutogen.name.utf8)[...]
        }
        return (Array(name) + "/".utf8 + policy)[...]
    }

    func decoder(for token: TokenContext) -> any BodyDecoder { LineProtocolDecoder() }

    // MARK: Responses

    private static let refusedLinePhrase = " (unable to parse)"
    private static let forbiddenPhrase = " (user is not authorized to write to database)"

    var success: Response { .influx(status: 204) }

    func response(for error: RequestError) -> Response {
        guard self == .v1 else { return errorResponse(status: error.status, message: error.message) }
        // InfluxDB's Java client ignores the status, and resends unless it finds one of InfluxDB's phrases.
        let phrase =
            error == .repeated
            ? Self.refusedLinePhrase : error.cause == .forbidden ? Self.forbiddenPhrase : ""
        // Telegraf's 1.x output discards a batch on any 4xx.
        return errorResponse(
            status: error.status == 429 ? 503 : error.status, message: error.message + phrase)
    }

    func response(forRejectionsIn results: WriteResults, isStored: Bool) -> Response {
        let summary = results.summary(
            isStored: isStored, afterEachLine: self == .v1 ? Self.refusedLinePhrase : "")
        guard self == .v3 else { return errorResponse(status: 400, message: summary) }
        let details = results.errors.map { error in
            #"{"error_message":\#(JSON.quoted(error.message)),"line_number":\#(error.line),"#
                + #""original_line":\#(JSON.quoted(error.excerpt))}"#
        }
        // 3.x lists the lines of a partial write, and otherwise gives the first. Its clients tell the
        // two apart by the start of the message.
        let (prefix, data) =
            isStored
            ? ("partial write of line protocol occurred", "[\(details.joined(separator: ","))]")
            : ("line protocol parsing error", details.first ?? "null")
        let counts = summary.drop { !$0.isNumber }
        return errorResponse(status: 400, message: "\(prefix): \(counts)", data: data)
    }

    private func errorResponse(status: Int, message: String, data: String? = nil) -> Response {
        let text = JSON.quoted(message)
        let json =
            switch self {
            case .v1: #"{"error":\#(text)}"#
            case .v2: #"{"code":"\#(Self.code(for: status))","message":\#(text)}"#
            case .v3: #"{"error":\#(text),"data":\#(data ?? "null")}"#
            }
        var response = Response.influx(status: status, json: Array(json.utf8) + "\n".utf8)
        if self == .v1 {
            let line = message.utf8.prefix(1024).map { $0 == UInt8(ascii: "\n") ? UInt8(ascii: " ") : $0 }
            response.addHeader("X-Influxdb-Error", String(decoding: line, as: UTF8.self))
        }
        return response
    }

    private static func code(for status: Int) -> String {
        switch status {
        case 401: "unauthorized"
        case 403: "forbidden"
        case 404: "not found"
        case 405: "method not allowed"
        case 413, 431: "request too large"
        case 415: "unsupported media type"
        case 422: "unprocessable entity"
        case 429: "too many requests"
        case 503: "unavailable"
        default: "invalid"
        }
    }
}

/// The version that weir reports to clients. 1.8 is the one that takes both 1.x and 2.x writes.
let influxVersion = "1.8.10"

extension Response {
    static func influx(status: Int, json: [UInt8] = []) -> Response {
        var response = Response(
            status: status, headers: ["X-Influxdb-Version": influxVersion, "X-Influxdb-Build": "weir"],
            body: json)
        if !json.isEmpty { response.addHeader("Content-Type", "application/json") }
        return response
    }
}
