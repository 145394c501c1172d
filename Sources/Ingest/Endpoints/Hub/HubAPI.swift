import WeirConfig
import WeirHTTP
import WeirHub

/// Line protocol from another weir, which numbers its lines so that each is stored once.
struct HubAPI: WriteEndpoint {
    init() {}

    init?(path: ArraySlice<UInt8>, contentType: ArraySlice<UInt8>?) {
        guard path.equals(HubRoute.write) else { return nil }
    }

    func parameters(in query: Parameters) -> WriteParameters {
        WriteParameters(precision: .nanoseconds, acceptsPartial: true)
    }

    func bucketName(in query: Parameters, for token: Token) throws(RequestError) -> ArraySlice<UInt8> {
        try Self.admit(token)
        guard let name = query["bucket"], !name.isEmpty else {
            throw .badParameter("bucket is required: add ?bucket=NAME")
        }
        return name
    }

    func decoder(for token: TokenContext) -> any BodyDecoder {
        HubDecoder(token: token.settings.name, store: token.store)
    }

    /// Anybody could make the hub forget an anonymous token's senders. And an edge with a wrong secret would be
    /// taken for that token, and get its rules.
    static func admit(_ token: Token) throws(RequestError) {
        if token.isAnonymous { throw .unknownSecret }
    }

    // MARK: Responses

    var success: Response { Self.response(200, HubAnswer(refused: [])) }

    func response(forRejectionsIn results: WriteResults, isStored: Bool) -> Response {
        Self.response(200, HubAnswer(refused: results.forwarded?.refusals ?? []))
    }

    func response(for error: RequestError) -> Response {
        Self.response(error.status, HubAnswer(error: error.message, cause: error.cause.rawValue))
    }

    private static func response(_ status: Int, _ answer: HubAnswer) -> Response {
        Response(status: status, headers: ["Content-Type": "application/json"], body: answer.encoded())
    }
}
