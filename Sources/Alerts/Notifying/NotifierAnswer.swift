import WeirHTTPClient

/// What came of a request to a notifier.
///
/// A cause is always in weir's own words. libcurl's messages name the host, and a server may echo the path, which
/// is the secret.
public enum NotifierAnswer: Equatable, Sendable {
    case taken
    case failed(cause: String, retryAfter: Duration?)
    /// Sending it again would not help.
    case refused(cause: String)

    public init(_ result: Result<Reply, NoReply>) {
        switch result {
        case .success(let reply) where reply.isSuccess:
            self = .taken
        case .success(let reply) where reply.status >= 500 || [408, 425, 429].contains(reply.status):
            self = .failed(cause: "it answered \(reply.status)", retryAfter: reply.retryAfter)
        case .success(let reply):
            let hint = (300..<400).contains(reply.status) ? ", and weir follows no redirect" : ""
            self = .refused(cause: "it answered \(reply.status)\(hint)")
        case .failure(let error):
            let cause =
                switch error.cause {
                case .unreachable:
                    error.connectError.map { "cannot connect: \($0.description.lowercased())" }
                        ?? "its host cannot be found or reached"
                case .tls: "the TLS handshake failed, or its certificate is not trusted"
                case .timeout: "it did not answer in time"
                case .interrupted: "the connection was lost, or its url is not valid"
                }
            self = .failed(cause: cause, retryAfter: nil)
        }
    }
}
