import Foundation

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

/// Records points, keeps them on disk, and sends them to a weir gateway.
///
/// Make one when the app starts, and keep it. Every method is safe from any thread.
public final class WeirClient: Sendable {
    let endpoint: Endpoint
    let pathTemplates: PathTemplates
    let session: URLSession?
    let inbox: Inbox
    private let worker: UploadWorker
    private let background: BackgroundObserver?

    /// Makes and locks the queue's folder, and never waits for the lock. What an earlier launch left in the
    /// folder is read and sent in the background.
    ///
    /// - Parameters:
    ///   - url: The gateway, such as `https://metrics.example.com`. It may have a path prefix.
    ///   - token: The secret of one of the gateway's tokens.
    ///   - bucket: Where the points go.
    ///   - queueDirectory: A folder for this client alone. It is made if it is missing.
    ///   - policy: What may be recorded and sent. It can be changed later.
    ///   - options: What stays fixed for the client's life.
    /// - Throws: `SetupError`, for a bad argument or a folder that cannot be made or that another client has.
    public convenience init(
        url: URL, token: String, bucket: String, queueDirectory: URL,
        policy: Policy = Policy(), options: Options = Options()
    ) throws {
        try self.init(
            url: url, token: token, bucket: bucket, queueDirectory: queueDirectory,
            policy: policy, options: options, environment: Environment())
    }

    package init(
        url: URL, token: String, bucket: String, queueDirectory: URL,
        policy: Policy, options: Options, environment: Environment
    ) throws {
        let pins = try KeyPins(options.pinnedKeys)
        try options.validate(for: url)
        endpoint = try Endpoint(
            url: url, token: token, bucket: bucket, isDryRun: options.isDebug, sealing: options.sealing)
        pathTemplates = PathTemplates(options.pathPatterns)
        session = options.session
        inbox = Inbox(policy: policy, wallClock: environment.wallClock)

        // A separate queue, so that a dry run never uses up real points, nor leaves its own to be stored.
        let folder =
            options.isDebug
            ? queueDirectory.appendingPathComponent("debug", isDirectory: true) : queueDirectory
        let worker = UploadWorker(
            inbox: inbox, claim: try FolderClaim(folder), endpoint: endpoint,
            transport: environment.transport ?? SessionTransport(options: options, pins: pins),
            options: options, environment: environment)
        self.worker = worker
        background =
            options.flushesInBackground
            ? BackgroundObserver(center: environment.notifications, flush: worker.flush) : nil
    }

    deinit { worker.close() }

    /// What may be recorded and sent. A change applies at once, and is not kept across launches.
    /// Where the gateway's `client_policy` is stricter, that applies instead.
    ///
    /// Changing one property reads and writes the whole, so make changes from one thread.
    public var policy: Policy {
        get { inbox.policy }
        set {
            inbox.policy = newValue
            worker.wake(.now)
        }
    }

    /// Queues a point, without waiting for disk or network.
    ///
    /// A point that cannot be written is reported to `Options.diagnostics`.
    public func record(_ point: Point) {
        if let urgency = inbox.add(point) { worker.wake(urgency) }
    }

    /// Returns once all that was recorded before the call is on disk and, network allowing, sent.
    ///
    /// - Returns: Whether none of it is left waiting. What is left is sent later.
    @discardableResult
    public func flush() async -> Bool {
        await withCheckedContinuation { continuation in
            worker.flush { continuation.resume(returning: $0) }
        }
    }
}

extension WeirClient {
    /// Why a client could not be made.
    public struct SetupError: LocalizedError, CustomStringConvertible {
        public let description: String
        public var errorDescription: String? { description }

        package init(_ description: String) { self.description = description }
    }
}
