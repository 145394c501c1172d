import WeirHTTPClient
import WeirLineProtocol

/// What came of a write. Each message is the upstream's error, for an operator to read.
public enum Verdict: Equatable, Sendable {
    /// What a failure is known to be about. One that is not known to be the bucket's still counts as the
    /// bucket's once others succeed.
    public enum Scope: Sendable { case bucket, upstream }

    case stored
    /// These lines are rejected for good, each by its index in the request, and all the others are stored.
    case storedExcept([Int: String])
    /// It may pass by itself.
    case retry(String, after: Duration? = nil)
    case timedOut(String)
    /// Somebody has to fix something, and the data is not to blame.
    case hold(Scope, String)
    case tooLarge(String)
    case rejected(UpstreamRejection)

    public var errorMessage: String? {
        switch self {
        case .stored: nil
        case .storedExcept(let reasons): reasons.min { $0.key < $1.key }?.value
        case .rejected(let rejection): rejection.message
        case .retry(let message, _), .timedOut(let message), .hold(_, let message), .tooLarge(let message):
            message
        }
    }
}

/// An upstream's rejection of some lines, and whatever its answer tells about which.
public struct UpstreamRejection: Equatable, Sendable {
    enum Clue: Equatable, Sendable {
        /// These lines are rejected, each by its index in the request and with its own reason.
        case lines([Int: String])
        /// Types are fixed for each shard's time range only.
        case typeConflict(measurement: [UInt8], field: [UInt8], type: FieldType)
        /// A type holds for a whole measurement, but the message does not say which.
        case columnConflict(field: [UInt8], type: FieldType)
        case tooOld
        /// A line's index, without a promise that it is right or the only one.
        case around(line: Int)
        /// The same request will get a more exact answer the next time.
        case askAgain
    }

    var message: String
    /// The message is known to be about the data. Any other may mean that the server is in trouble.
    var isAboutData: Bool
    var clue: Clue?
    /// How many lines the upstream says that it dropped. It can leave out other shards' losses.
    var dropped: Int?
}

extension Verdict {
    init(_ failure: NoReply) {
        switch failure.cause {
        case .unreachable, .interrupted: self = .retry(failure.description)
        case .timeout: self = .timedOut(failure.description)
        case .tls: self = .hold(.upstream, "TLS: \(failure.description)")
        }
    }

    /// A section could not be decompressed. A search then counts it as dropped, and sends the rest.
    static let damaged = Verdict.rejected(
        UpstreamRejection(message: "a section of the spool is damaged", isAboutData: false, clue: .askAgain))
}
