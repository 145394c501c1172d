import WeirPlatform
import WeirSpool

/// Why a request, or a line of one, was refused.
public enum RefusalCause: Hashable, Sendable {
    case request(RequestErrorCause)
    case line(LineRejectionCause)

    public var label: String {
        switch self {
        case .request(let cause): cause.rawValue
        case .line(let cause): cause.label
        }
    }

    var exceededShare: SpoolRefusal? {
        switch self {
        case .request(.spoolShare): .overShare
        case .request(.bucketHeld): .bucketHeld
        case .request(.tooManyBuckets): .tooManyBuckets
        case .request(.rollupBehind): .rollupBehind
        case .request, .line: nil
        }
    }
}

/// The latest refusal of one token for one cause. A request with refused lines counts under its first.
public struct RecentRefusal: Equatable, Sendable {
    public let wallNanoseconds: Int64
    /// Nil where the request showed no known secret.
    public let token: String?
    public let client: IPAddress
    public let cause: RefusalCause
    public let message: String
    /// The start of the refused line, or the path of a request to an unknown route.
    public let line: String?
    /// The requests that have had this cause since the process started.
    public var count = 1

    func merged(with other: RecentRefusal) -> RecentRefusal {
        var latest = other.wallNanoseconds >= wallNanoseconds ? other : self
        latest.count = count + other.count
        return latest
    }
}

extension [[RecentRefusal]] {
    /// Takes from each token's list in turn, so that a noisy token cannot crowd the others out. The result has
    /// the newest first.
    func newest(upTo limit: Int) -> [RecentRefusal] {
        let ranked = flatMap { $0.sorted { $0.wallNanoseconds > $1.wallNanoseconds }.enumerated() }
        return ranked.sorted {
            ($0.offset, $1.element.wallNanoseconds) < ($1.offset, $0.element.wallNanoseconds)
        }
        .prefix(limit).map(\.element).sorted { $0.wallNanoseconds > $1.wallNanoseconds }
    }
}
