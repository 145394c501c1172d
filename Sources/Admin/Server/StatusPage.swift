import WeirHTTP

/// Serves the status page. Its files are in `Resources`, and SwiftPM compiles them into the binary.
enum StatusPage {
    /// The page shows clients' text, so no inline script and no script from another origin may run.
    static let contentSecurityPolicy =
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        + "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

    static var html: Response { response(PackageResources.status_html, type: "text/html") }
    static var styleSheet: Response { response(PackageResources.status_css, type: "text/css") }
    static var script: Response { response(PackageResources.status_js, type: "text/javascript") }

    private static func response(_ file: [UInt8], type: String) -> Response {
        Response(status: 200, headers: ["Content-Type": "\(type); charset=utf-8"], body: file)
    }
}
