import WeirHTTP

/// The answers that clients and load balancers ask for before they write. None needs a token.
enum Probes {
    static func ping(_ head: RequestHead) -> Response {
        // For load balancers that take nothing but a 200 as healthy.
        guard let verbose = head.query["verbose"], !verbose.equals("false"), !verbose.equals("0") else {
            return .influx(status: 204)
        }
        return answer(#"{"version":"\#(influxVersion)"}"#, isReady: true)
    }

    /// `obstacle` is why writes cannot be taken now.
    static func health(obstacle: String?) -> Response {
        let (status, message) = (
            obstacle == nil ? "pass" : "fail", jsonString(obstacle ?? "ready for writes")
        )
        return answer(
            #"{"name":"influxdb","status":"\#(status)","message":\#(message),"version":"\#(influxVersion)"}"#,
            isReady: obstacle == nil)
    }

    static func ready(obstacle: String?) -> Response {
        guard let obstacle else { return answer(#"{"status":"ready"}"#, isReady: true) }
        return answer(#"{"status":"not ready","message":\#(jsonString(obstacle))}"#, isReady: false)
    }

    private static func answer(_ json: String, isReady: Bool) -> Response {
        var response = Response.influx(status: isReady ? 200 : 503, json: Array(json.utf8) + "\n".utf8)
        if !isReady { response.addHeader("Retry-After", "5") }
        return response
    }
}
