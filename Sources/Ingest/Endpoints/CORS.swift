import WeirConfig
import WeirHTTP

/// Lets the web pages of `cors_origins` write, and read their answers.
struct CORS {
    private static let allowedHeaders =
        "Accept, Authorization, Content-Encoding, Content-Type, Dry-Run, Idempotency-Key, Sent-At, User-Agent, "
        + "Weir-Key"

    let origins: [Glob]

    func allowedOrigin(of head: RequestHead) -> String? {
        guard !origins.isEmpty, let origin = head["origin"], origin.count <= 512,
            origins.anyMatches(origin.span)
        else { return nil }
        return origin.text
    }

    static func permit(_ origin: String, in response: inout Response) {
        response.addHeader("Access-Control-Allow-Origin", origin)
        response.addHeader(
            "Access-Control-Expose-Headers", "Retry-After, Weir-Policy, X-Influxdb-Error, X-Influxdb-Version")
        response.addHeader("Vary", "Origin")
    }

    /// A browser sends no credentials with a preflight request, so none are required.
    static func answerPreflight(_ head: RequestHead, in style: ResponseStyle) -> Response {
        var response = Response.influx(status: 204)
        guard style.allowedOrigin != nil else {
            guard head["origin"] == nil else { return style.response(for: .unknownOrigin) }
            response.addHeader("Allow", ClientRoute(head).methods)
            return response
        }
        // Other headers, such as a tracing library's, are ignored, so they may as well be allowed.
        let requested = head["access-control-request-headers"].map { ", " + $0.prefix(1024).text } ?? ""
        response.addHeader("Access-Control-Allow-Methods", "GET, POST, OPTIONS")
        response.addHeader("Access-Control-Allow-Headers", allowedHeaders + requested)
        response.addHeader("Access-Control-Max-Age", "7200")
        return style.finished(response)
    }
}
