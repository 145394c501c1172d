import WeirConfig

/// A limit on a body's size, with the name under which an operator can find it.
struct SizeLimit {
    let bytes: Int
    let name: String

    var error: RequestError {
        RequestError(413, .tooLarge, "the body is larger than \(name), \(Units.text(bytes: bytes))")
    }

    func check(_ size: Int) throws(RequestError) { if size > bytes { throw error } }
}

/// The limits on the body of one token's writes.
final class SizeLimits {
    /// As it arrives.
    let received: SizeLimit
    /// After decompression.
    let inflated: SizeLimit
    /// As finished lines, with added tags and full timestamps.
    let rewritten: SizeLimit

    init(server: ServerSettings, token: Token) {
        received = SizeLimit(bytes: server.maxBody, name: "max_body")
        rewritten = SizeLimit(bytes: server.maxInflated, name: "max_inflated once rewritten")
        if let own = token.maxBody, own <= server.maxInflated {
            inflated = SizeLimit(bytes: own, name: "the token's max_body")
        } else {
            inflated = SizeLimit(bytes: server.maxInflated, name: "max_inflated")
        }
    }
}
