import WeirHTTPClient

/// What InfluxDB's answer to a write means.
enum InfluxAnswer {
    case verdict(Verdict)
    /// Or no right to it, which some servers do not tell apart.
    case noSuchBucket(String)
    /// The upstream's list of the tag's values would tell which lines it rejected.
    case atTagLimit(TagLimit, UpstreamRejection)

    var verdict: Verdict {
        switch self {
        case .verdict(let verdict): verdict
        case .noSuchBucket(let message): .hold(.bucket, message)
        case .atTagLimit(_, let rejection): .rejected(rejection)
        }
    }

    init(_ result: Result<Reply, NoReply>, to payload: Payload) {
        switch result {
        case .success(let reply):
            self = Self.meaning(of: reply, to: payload)
        case .failure(let failure):
            self = .verdict(Verdict(failure))
        }
    }

    /// The status decides first. Only a 400, a 422 or a 500 can blame a line.
    private static func meaning(of reply: Reply, to payload: Payload) -> InfluxAnswer {
        if reply.isSuccess, !reply.isWebPage { return .verdict(.stored) }
        let body = ErrorBody(reply)
        let message = body.message.isEmpty ? "HTTP \(reply.status)" : "HTTP \(reply.status): \(body.message)"
        switch (reply.status, body.meaning) {
        case (413, _):
            return .verdict(.tooLarge(message))
        case (300..<400, _):
            return .verdict(
                .hold(.upstream, "HTTP \(reply.status): redirected to \(reply.location ?? "nowhere")"))
        case (500, .queued):
            return .verdict(.stored)
        case (400, .missingBucket), (404, .missingBucket), (422, .missingBucket), (500, .missingBucket):
            return .noSuchBucket(message)
        case (500, .badData):
            return rejection(body, of: payload)
        case (408, _), (429, _), (500..., _):
            return .verdict(.retry(message, after: reply.retryAfter))
        case _ where reply.isWebPage:
            return .verdict(.hold(.upstream, message))
        case (403, _):
            return .noSuchBucket(message)
        case (400, _), (422, _):
            return meaning(ofRefusal: body, message: message, to: payload)
        default:
            return .verdict(.hold(.upstream, message))
        }
    }

    private static func meaning(ofRefusal body: ErrorBody, message: String, to payload: Payload)
        -> InfluxAnswer
    {
        switch body.meaning {
        case .badData, .refusedLines: rejection(body, of: payload)
        case .missingBucket: .noSuchBucket(message)
        case .unusableBucket: .verdict(.hold(.bucket, message))
        case .serverTrouble: .verdict(.retry(message))
        case .tooLarge: .verdict(.tooLarge(message))
        case .badRequest: .verdict(.hold(.upstream, message))
        // If lines were sent, something on the way has lost them.
        case .emptyWrite: .verdict(payload.isEmpty ? .stored : .hold(.upstream, message))
        case nil where body.message.isEmpty: .verdict(.hold(.upstream, message))
        case nil, .queued, .prefix:
            .verdict(.rejected(UpstreamRejection(message: body.message, isAboutData: false)))
        }
    }

    private static func rejection(_ body: ErrorBody, of payload: Payload) -> InfluxAnswer {
        let rejection = UpstreamRejection(body, of: payload)
        return TagLimit(body.diagnosis).map { .atTagLimit($0, rejection) } ?? .verdict(.rejected(rejection))
    }
}
