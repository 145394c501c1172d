import WeirHTTPClient

/// What InfluxDB's answer to a write means.
enum InfluxAnswer {
    case verdict(Verdict)
    /// Or no right to it, which some servers do not tell apart.
    case noSuchBucket(String)

    var verdict: Verdict {
        switch self {
        case .verdict(let verdict): verdict
        case .noSuchBucket(let message): .hold(.bucket, message)
        }
    }

    init(_ result: Result<Reply, NoReply>, to payload: Payload) {
        switch result {
        case .success(let reply):
            self = Self.meaning(of: reply, to: payload)
        case .failure(let failure):
            switch failure.cause {
            case .unreachable, .interrupted: self = .verdict(.retry(failure.description))
            case .timeout: self = .verdict(.timedOut(failure.description))
            case .tls: self = .verdict(.hold(.upstream, "TLS: \(failure.description)"))
            }
        }
    }

    /// The status decides first and the text second, since a 401 from 1.x says `unable to parse`.
    private static func meaning(of reply: Reply, to payload: Payload) -> InfluxAnswer {
        if reply.isSuccess, !reply.isWebPage { return .verdict(.stored) }
        let body = ErrorBody(reply)
        let message = body.message.isEmpty ? "HTTP \(reply.status)" : "HTTP \(reply.status): \(body.message)"
        let topic = Topic(of: body.message)
        switch reply.status {
        case 413:
            return .verdict(.tooLarge(message))
        case 408, 429:
            return .verdict(.retry(message, after: reply.retryAfter))
        case 500...:
            // By itself, `partial write` is how a cluster says that too few nodes answered.
            switch Topic(of: body.message, ignoring: "partial write") {
            case .queued: return .verdict(.stored)
            case .missingBucket: return .noSuchBucket(message)
            case .data: return .verdict(.rejected(UpstreamRejection(body, of: payload)))
            default: return .verdict(.retry(message, after: reply.retryAfter))
            }
        case 300..<400:
            return .verdict(
                .hold(.upstream, "HTTP \(reply.status): redirected to \(reply.location ?? "nowhere")"))
        case _ where reply.isWebPage:
            return .verdict(.hold(.upstream, message))
        case 403:
            return .noSuchBucket(message)
        case 404 where topic == .missingBucket:
            return .noSuchBucket(message)
        case 400, 422:
            switch topic {
            case .missingBucket: return .noSuchBucket(message)
            case .unusableBucket: return .verdict(.hold(.bucket, message))
            case .serverTrouble: return .verdict(.retry(message))
            case .request: return .verdict(.hold(.upstream, message))
            case nil where body.message.isEmpty: return .verdict(.hold(.upstream, message))
            case nil, .queued:
                return .verdict(.rejected(UpstreamRejection(message: body.message, isAboutData: false)))
            case .data: return .verdict(.rejected(UpstreamRejection(body, of: payload)))
            }
        default:
            return .verdict(.hold(.upstream, message))
        }
    }
}

/// What an error message is about.
private enum Topic {
    case data, missingBucket, unusableBucket, request, serverTrouble
    /// InfluxDB Enterprise has the lines, and will pass them on.
    case queued

    private static let phrases: [(Topic, [String])] = [
        (
            .data,
            [
                "partial write", "unable to parse", "field type conflict", "line protocol", "parsing failed",
                "invalid column type", "retention policy dropped", "points beyond retention",
                "points outside retention",
                "max-series-per-database", "max-values-per-tag", "invalid utf-8", "not valid utf8",
                "too long line",
                "would exceed", "write was empty",
            ]
        ),
        (
            .missingBucket,
            [
                "database not found", "retention policy not found", "no dbrp mapping", "bucket \"",
                "bucket not found",
            ]
        ),
        (
            .unusableBucket,
            ["adding a new database", "database name", "db name", "namespace name", "database is required"]
        ),
        (.serverTrouble, ["error from wal", "cache-max-memory-size", "queue is full"]),
        (
            .request,
            [
                "authoriz", "authentic", "credential", "organization", "orgid", "precision",
                "content-encoding",
                "content encoding", "http request",
            ]
        ),
        (.queued, ["hinted handoff queue not empty"]),
    ]

    /// The earliest phrase wins, because what follows may be a client's text that the server quotes.
    init?(of message: String, ignoring ignored: String? = nil) {
        let start = Array(String(decoding: message.utf8.prefix(2048), as: UTF8.self).lowercased().utf8)
        let matches = Self.phrases.flatMap { topic, phrases in
            phrases.filter { $0 != ignored }.compactMap {
                start[...].first($0).map { (topic: topic, index: $0.lowerBound) }
            }
        }
        guard let earliest = matches.min(by: { $0.index < $1.index }) else { return nil }
        self = earliest.topic
    }
}
