import WeirConfig
import WeirHTTPClient
import WeirPlatform

/// A warning if `upstream` lists its databases for a request with no credentials. `pass_through` leaves every
/// decision to the upstream, and such a one allows everything.
public func passThroughWarning(for upstream: Upstream) throws(NoReply) -> String? {
    guard var request = UpstreamListing(upstream: upstream, subject: .buckets).request(offset: 0) else {
        return nil
    }
    request.headers.removeAll { $0.name == "Authorization" }
    guard try HTTPClient().send(request, readingBody: { _ in false }).isSuccess else { return nil }
    return
        "the upstream \"\(upstream.name)\" asks for no credentials, so a token with pass_through can read, "
        + "change and drop all of its data; turn on its authentication"
}

/// Logs `passThroughWarning` after the start and after each reload, as soon as each upstream answers.
final class OpenUpstreamCheck: Sendable {
    private static let retryInterval = Duration.seconds(10)

    private let next = Locked<[Upstream]?>(nil)
    private let changed = Signal()
    private let logger: Logger

    init(logger: Logger) { self.logger = logger }

    func check(_ configuration: Configuration) {
        next.withLock { $0 = configuration.passThroughUpstreams }
        changed.notify()
    }

    /// The thread's body, for as long as the process runs.
    func run() {
        var unchecked: [Upstream] = []
        while true {
            changed.wait(upTo: unchecked.isEmpty ? nil : Self.retryInterval)
            unchecked = (next.withLock { $0.take() } ?? unchecked).filter { !didCheck($0) }
        }
    }

    private func didCheck(_ upstream: Upstream) -> Bool {
        do {
            if let warning = try passThroughWarning(for: upstream) {
                logger.warn("check the configuration", ["warning": warning])
            }
            return true
        } catch {
            return false
        }
    }
}
