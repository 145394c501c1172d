import WeirHTTP
import WeirPlatform

/// The health checks that clients and load balancers make before they write. None needs a token.
enum Probes {
    static func ping(_ head: RequestHead) -> Response {
        // For load balancers that take nothing but a 200 as healthy.
        guard let verbose = head.query["verbose"], !verbose.equals("false"), !verbose.equals("0") else {
            return .influx(status: 204)
        }
        return response(#"{"version":"\#(influxVersion)"}"#, isReady: true)
    }

    /// `failure` is why writes cannot be taken now.
    static func health(failure: String?) -> Response {
        let (status, message) = (
            failure == nil ? "pass" : "fail", JSON.quoted(failure ?? "ready for writes")
        )
        return response(
            #"{"name":"influxdb","status":"\#(status)","message":\#(message),"version":"\#(influxVersion)"}"#,
            isReady: failure == nil)
    }

    static func ready(failure: String?) -> Response {
        guard let failure else { return response(#"{"status":"ready"}"#, isReady: true) }
        return response(#"{"status":"not ready","message":\#(JSON.quoted(failure))}"#, isReady: false)
    }

    private static func response(_ json: String, isReady: Bool) -> Response {
        var response = Response.influx(status: isReady ? 200 : 503, json: Array(json.utf8) + "\n".utf8)
        if !isReady { response.addHeader("Retry-After", "5") }
        return response
    }
}
