import WeirConfig
import WeirHTTP
import WeirPlatform
import WeirSpool

/// A request that cannot be served, and the status that says why.
struct RouteError: Error {
    let status: Int
    let message: String

    init(_ status: Int, _ message: String) {
        self.status = status
        self.message = message
    }

    /// Any other error comes from the gateway, and gets 503 unless it is about a name in the request.
    init(_ error: any Error) {
        if case SpoolError.unknownUpstream(let name) = error {
            self.init(404, "no upstream is named \(name.quoted)")
        } else {
            self = error as? RouteError ?? RouteError(503, "\(error)")
        }
    }

    static let busy = RouteError(503, "too many admin requests are in progress")
}

/// The body of every error response.
public struct ErrorResponse: Codable, Sendable {
    public let error: String
}

/// The answer to a replay, a purge, a drop or a forget.
public struct PointCount: Codable, Sendable {
    public let points: Int

    public init(points: Int) { self.points = points }
}

/// The answer to a reload.
public struct ReloadResponse: Codable, Sendable {
    public let needsRestart: [String]
}

extension Response {
    init(status: Int = 200, json value: some Encodable) throws {
        self.init(
            status: status, headers: ["Content-Type": "application/json"],
            body: try JSON.encode(value) + [UInt8(ascii: "\n")])
    }

    init(_ error: any Error) {
        let error = RouteError(error)
        self =
            (try? Response(status: error.status, json: ErrorResponse(error: error.message)))
            ?? Response(status: error.status)
        if status == 401 { addHeader("WWW-Authenticate", #"Basic realm="weir", charset="UTF-8""#) }
        if status == 503 { addHeader("Retry-After", "1") }
    }

    /// Answers hold clients' text, which no browser may cache, reinterpret, frame or hand to another site.
    var withSecurityHeaders: Response {
        var response = self
        response.addHeader("Cache-Control", "no-store")
        response.addHeader("X-Content-Type-Options", "nosniff")
        response.addHeader("Cross-Origin-Resource-Policy", "same-origin")
        response.addHeader("Content-Security-Policy", StatusPage.contentSecurityPolicy)
        return response
    }
}
