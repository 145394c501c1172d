import WeirHTTP

/// What clients are told that they are talking to. 1.8 is the version that takes both the 1.x and the
/// 2.x way of writing.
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

/// Puts answers in the form that one request's client expects.
struct AnswerStyle {
    let dialect: Dialect
    /// The request's `Origin`, if it is one of `cors_origins`.
    let allowedOrigin: String?

    /// Every answer passes through here.
    func finished(_ response: consuming Response) -> Response {
        if let allowedOrigin { CORS.permit(allowedOrigin, in: &response) }
        return response
    }

    func response(refusing refusal: RequestRefusal) -> Response {
        // Telegraf's 1.x output throws a batch away on any 4xx.
        let status = refusal.status == 429 && dialect == .v1 ? 503 : refusal.status
        var response = error(status: status, message: refusal.message)
        if let seconds = refusal.retryAfterSeconds { response.addHeader("Retry-After", "\(seconds)") }
        // A client such as wget sends its password only when it is challenged.
        if status == 401 { response.addHeader("WWW-Authenticate", #"Basic realm="weir""#) }
        return finished(response)
    }

    func response(badLinesOf results: LineResults, isStored: Bool) -> Response {
        let summary = results.summary(partial: isStored)
        guard dialect == .v3 else { return finished(error(status: 400, message: summary)) }
        let details = results.errors.map { error in
            #"{"error_message":\#(jsonString(error.message)),"line_number":\#(error.line),"#
                + #""original_line":\#(jsonString(error.excerpt))}"#
        }
        // 3.x lists the lines of a partial write, and otherwise gives the first. Its clients know the
        // two by their opening words.
        let (opening, data) =
            isStored
            ? ("partial write of line protocol occurred", "[\(details.joined(separator: ","))]")
            : ("line protocol parsing error", details.first ?? "null")
        let counts = summary.drop { !$0.isNumber }
        return finished(error(status: 400, message: "\(opening): \(counts)", data: data))
    }

    func wrongMethod(allowed methods: String) -> Response {
        var response = error(status: 405, message: "this route takes only \(methods)")
        response.addHeader("Allow", methods)
        return finished(response)
    }

    private func error(status: Int, message: String, data: String? = nil) -> Response {
        let text = jsonString(message)
        let json =
            switch dialect {
            case .v1: #"{"error":\#(text)}"#
            case .v2: #"{"code":"\#(Self.code(for: status))","message":\#(text)}"#
            case .v3: #"{"error":\#(text),"data":\#(data ?? "null")}"#
            }
        var response = Response.influx(status: status, json: Array(json.utf8) + "\n".utf8)
        if dialect == .v1 {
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
