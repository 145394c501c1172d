import WeirHTTP
import WeirPlatform

/// A request that cannot be served, and the status that says why.
struct RouteError: Error {
    let status: Int
    let message: String

    init(_ status: Int, _ message: String) {
        self.status = status
        self.message = message
    }

    static let busy = RouteError(503, "too many admin requests are under way")
}

/// The body of every answer that is not a success.
public struct ErrorAnswer: Codable, Sendable {
    public let error: String
}

/// The answer to a replay, a purge or a forget.
public struct PointCount: Codable, Sendable {
    public let points: Int

    public init(points: Int) { self.points = points }
}

struct ReloadAnswer: Encodable {
    let needsRestart: [String]
}

extension Response {
    init(status: Int = 200, json value: some Encodable) throws {
        self.init(
            status: status, headers: ["Content-Type": "application/json"],
            body: try JSON.encode(value) + [UInt8(ascii: "\n")])
    }

    /// An error that names no status of its own comes from the gateway, which could not do as asked.
    init(_ error: any Error) {
        let error = error as? RouteError ?? RouteError(503, "\(error)")
        self =
            (try? Response(status: error.status, json: ErrorAnswer(error: error.message)))
            ?? Response(status: error.status)
        if status == 401 { addHeader("WWW-Authenticate", #"Basic realm="weir", charset="UTF-8""#) }
        if status == 503 { addHeader("Retry-After", "1") }
    }

    /// Answers hold clients' text, which no browser may cache, reinterpret, frame or hand to another site.
    var secured: Response {
        var response = self
        response.addHeader("Cache-Control", "no-store")
        response.addHeader("X-Content-Type-Options", "nosniff")
        response.addHeader("Cross-Origin-Resource-Policy", "same-origin")
        response.addHeader("Content-Security-Policy", StatusPage.contentSecurityPolicy)
        return response
    }
}
