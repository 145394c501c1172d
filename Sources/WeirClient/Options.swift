import Foundation

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

extension WeirClient {
    /// The settings that stay fixed for a client's life.
    public struct Options: Sendable {
        /// A send starts once this many points are waiting.
        public var flushPoints = 100
        /// A send also starts once a point has waited this many seconds.
        public var flushInterval: TimeInterval = 15
        /// Whether a send starts when the app goes to the background.
        public var flushesInBackground = true
        /// When the queue on disk exceeds this size, the oldest points are deleted.
        public var maxQueueBytes = 20 << 20
        /// Points that have waited this many seconds are deleted.
        public var maxQueueAge: TimeInterval = 7 * 24 * 3600
        /// A measured request's `path` tag is the first of these that fits, such as `/shops/*/items/**`.
        /// `*` is one segment and `**` any number. Where none fits, what looks like an id becomes `*`.
        public var pathPatterns: [String] = []
        /// Sends with `Dry-Run`: nothing is stored, and `diagnostics` reports what would have been.
        public var isDebug = false
        /// The app's own session, for uploads and measured requests. Not a background session.
        public var session: URLSession?
        /// Which certificate the gateway must show. Apple systems only, and not with `session`.
        public var trust = Trust.system
        /// Unless this is empty, one of these keys must be in the gateway's valid chain. Each is the SHA-256
        /// of a SubjectPublicKeyInfo, in base64. Apple systems only, and not with `session` or `trust`.
        public var pinnedKeys: [String] = []
        /// Hides the points from a CDN or proxy that ends TLS.
        public var sealing: Sealing?
        /// Receives a report of every loss or delay. It is called on the client's own serial queue,
        /// so it should return quickly.
        public var diagnostics: (@Sendable (Diagnostic) -> Void)?

        public init() {}
    }
}

extension WeirClient.Options {
    func validate(for url: URL) throws {
        func require(_ condition: Bool, _ message: String) throws {
            guard condition else { throw WeirClient.SetupError(message) }
        }
        try require(flushPoints >= 1, "flushPoints is \(flushPoints); use 1 or more")
        try require(flushInterval >= 0, "flushInterval is \(flushInterval); use 0 seconds or more")
        try require(maxQueueBytes >= 16384, "maxQueueBytes is \(maxQueueBytes); use 16384 or more")
        try require(maxQueueAge >= 1, "maxQueueAge is \(maxQueueAge); use 1 second or more")
        for pattern in pathPatterns {
            try require(pattern.hasPrefix("/"), "the path pattern '\(pattern)' must start with /")
        }
        try require(
            session.map(OperatingSystem.isBackgroundSession) != true,
            "session is a background session, which cannot run data tasks; use an ordinary one")
        guard trust != .system || !pinnedKeys.isEmpty else { return }
        let name = pinnedKeys.isEmpty ? "trust" : "pinnedKeys"
        try require(trust == .system || pinnedKeys.isEmpty, "set either trust or pinnedKeys, not both")
        try require(trust != .pinned([]), "trust pins no certificate, so nothing could be sent")
        try require(session == nil, "\(name) does not apply to the app's own session; use its delegate")
        try require(
            pinnedKeys.isEmpty || url.scheme?.lowercased() == "https",
            "pinnedKeys needs an https url, since there is no key to check without TLS")
        try require(
            OperatingSystem.canCheckCertificates, "\(name) needs an Apple system; use the system's store")
    }
}
