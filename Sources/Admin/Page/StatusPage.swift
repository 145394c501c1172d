import WeirHTTP

/// The status page. It is part of the binary, and draws itself from `/stats`, `/history` and `/dead`.
enum StatusPage {
    /// Nothing inline and nothing from elsewhere may run, whatever a client's text holds.
    static let contentSecurityPolicy =
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        + "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

    static var page: Response { Response(status: 200, contentType: "text/html; charset=utf-8", text: markup) }
    static var styleSheet: Response {
        Response(status: 200, contentType: "text/css; charset=utf-8", text: style)
    }
    static var program: Response {
        Response(status: 200, contentType: "text/javascript; charset=utf-8", text: script)
    }
}
