import WeirHTTP

/// Puts responses in the form that one request's client expects.
final class ResponseStyle {
    let errorFormat: any ErrorFormat
    /// The request's `Origin`, if it is one of `cors_origins`.
    let allowedOrigin: String?
    /// The value of `Weir-Policy`, if the request's token has a `client_policy`.
    let policy: String?

    init(errorFormat: any ErrorFormat, allowedOrigin: String?, policy: String?) {
        (self.errorFormat, self.allowedOrigin, self.policy) = (errorFormat, allowedOrigin, policy)
    }

    /// Adds the CORS headers and the policy. Every response passes through here.
    func finished(_ response: consuming Response) -> Response {
        if let allowedOrigin { CORS.permit(allowedOrigin, in: &response) }
        if let policy { response.addHeader("Weir-Policy", policy) }
        return response
    }

    func response(for error: RequestError) -> Response {
        var response = errorFormat.response(for: error)
        if let seconds = error.retryAfterSeconds { response.addHeader("Retry-After", "\(seconds)") }
        // A client such as wget sends its password only when it is challenged.
        // No password helps with an unknown key, and URLSession would hold back the answer to ask for one.
        if response.status == 401 {
            let scheme = error.cause == .unknownKey ? "Bearer" : "Basic"
            response.addHeader("WWW-Authenticate", #"\#(scheme) realm="weir""#)
        }
        return finished(response)
    }

    func wrongMethod(allowed methods: String) -> Response {
        var response = errorFormat.response(for: .wrongMethod(allowed: methods))
        response.addHeader("Allow", methods)
        return finished(response)
    }
}
