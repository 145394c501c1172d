import WeirHTTPClient

/// What an upstream's answer to a write means.
enum Verdict: Equatable {
    /// Whose fault a failure is, which decides what has to wait.
    enum Scope { case bucket, upstream }

    case stored
    /// It may pass by itself.
    case retry(Scope, String, after: Duration? = nil)
    case timedOut(String)
    /// Somebody has to mend something, and the data is not to blame.
    case hold(Scope, String)
    /// Or no right to it, which some servers do not tell apart.
    case noSuchBucket(String)
    case tooLarge(String)
    /// Some of the lines will never be taken.
    case refused(LineRefusal)
    /// The words do not say whether the lines are to blame, or anything would be refused.
    case unexplained(LineRefusal)

    /// The status decides first and the text second, since a 401 from 1.x says `unable to parse`.
    init(_ result: Result<Reply, NoReply>) {
        switch result {
        case .success(let reply):
            self.init(reply)
        case .failure(let failure):
            switch failure.cause {
            case .unreachable: self = .retry(.upstream, failure.description)
            case .interrupted: self = .retry(.bucket, failure.description)
            case .timeout: self = .timedOut(failure.description)
            case .tls: self = .hold(.upstream, "TLS: \(failure.description)")
            }
        }
    }

    private init(_ reply: Reply) {
        if reply.isSuccess, !reply.isWebPage {
            self = .stored
            return
        }
        let body = ErrorBody(reply)
        let words = body.message.isEmpty ? "HTTP \(reply.status)" : "HTTP \(reply.status): \(body.message)"
        let topic = Topic(of: body.message)
        switch reply.status {
        case 413:
            self = .tooLarge(words)
        case 408, 429:
            self = .retry(.upstream, words, after: reply.retryAfter)
        case 500...:
            // By itself, `partial write` is how a cluster says that too few nodes answered.
            switch Topic(of: body.message, ignoring: "partial write") {
            case .queued: self = .stored
            case .missingBucket: self = .noSuchBucket(words)
            case .data: self = .refused(LineRefusal(body))
            default:
                self = .retry(reply.retryAfter == nil ? .bucket : .upstream, words, after: reply.retryAfter)
            }
        case 300..<400:
            self = .hold(.upstream, "HTTP \(reply.status): redirected to \(reply.location ?? "nowhere")")
        case _ where reply.isWebPage:
            self = .hold(.upstream, words)
        case 403:
            self = .noSuchBucket(words)
        case 404 where topic == .missingBucket:
            self = .noSuchBucket(words)
        case 400, 422:
            switch topic {
            case .missingBucket: self = .noSuchBucket(words)
            case .unusableBucket: self = .hold(.bucket, words)
            case .serverTrouble: self = .retry(.bucket, words)
            case .request: self = .hold(.upstream, words)
            case nil where body.message.isEmpty: self = .hold(.upstream, words)
            case nil, .queued: self = .unexplained(LineRefusal(body))
            case .data: self = .refused(LineRefusal(body))
            }
        default:
            self = .hold(.upstream, words)
        }
    }

    var complaint: String? {
        switch self {
        case .stored: nil
        case .refused(let refusal), .unexplained(let refusal): refusal.words
        case .retry(_, let words, _), .timedOut(let words), .hold(_, let words), .noSuchBucket(let words),
            .tooLarge(let words):
            words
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
