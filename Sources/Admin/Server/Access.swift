import WeirConfig
import WeirHTTP

/// Decides whether a request may use the admin routes that are not public.
struct Access {
    enum Decision: Equatable {
        case allowed
        case needsSecret
        case forbidden(String)
    }

    var isFromLoopback: Bool
    /// By their names in lower case.
    var headers: [String: String]
    /// Another site may link to the status page, as an alert does, but may not read it.
    var isForPage = false

    static let headerNames = [
        "authorization", "host", "origin", "sec-fetch-site", "sec-fetch-dest", "forwarded", "x-forwarded-for",
    ]

    func decide(secret: Secret?) -> Decision {
        // Checked even with a secret, since a browser adds a saved password to any site's requests.
        if isFromAnotherSite { return .forbidden("the admin routes are not served to another web origin") }
        if let secret {
            let offered = Authorization(ArraySlice(headers["authorization", default: ""].utf8))?.secret ?? []
            return secret.matches(offered.span) ? .allowed : .needsSecret
        }
        let remedy = "; set admin_secret to allow more"
        guard isFromLoopback, headers["forwarded"] == nil, headers["x-forwarded-for"] == nil else {
            return .forbidden("the admin routes are served to this machine only" + remedy)
        }
        // DNS rebinding: a site can point its name at 127.0.0.1, and the browser then treats weir as that site.
        guard headers["host"].map(Self.namesThisMachine) ?? true else {
            return .forbidden(
                "the admin routes are served under localhost or a loopback address only" + remedy)
        }
        return .allowed
    }

    private var isFromAnotherSite: Bool {
        if let site = headers["sec-fetch-site"] {
            return
                !(site == "same-origin" || site == "none"
                || (isForPage && headers["sec-fetch-dest"] == "document"))
        }
        guard let origin = headers["origin"]?.lowercased() else { return false }
        let host = headers["host"]?.lowercased() ?? ""
        return origin != "http://\(host)" && origin != "https://\(host)"
    }

    private static func namesThisMachine(_ host: String) -> Bool {
        guard let address = ListenAddress(host.lowercased()) ?? ListenAddress(host.lowercased() + ":80")
        else { return false }
        return address.isLoopback || address.isWildcard
    }
}
