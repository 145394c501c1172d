import WeirConfig
import WeirHTTP
import WeirPlatform
import WeirRouting
import WeirSpool

/// The client port: its loops, and everything between a socket and the spool. Any thread may call it.
public final class IngestService: Sendable {
    private let shared: IngestShared
    private let server: HTTPServer
    private let openUpstreams: OpenUpstreamCheck
    private let certificate: Locked<TLSContext?>

    /// Serves from the moment it returns, so the spool must be configured. `threads` is at least 1.
    public init(
        table: RoutingTable, rules: RuleGeneration, certificate: TLSContext?, geoIP: GeoDatabase?,
        listener: Listener, threads: Int, spool: SpoolWriter,
        time: any TimeSource, logger: Logger
    ) throws(NetworkError) {
        let configured = table.configuration.server
        let shared = IngestShared(
            table: table, rules: rules, geoIP: geoIP, loops: threads, store: spool, time: time, logger: logger
        )
        var settings = HTTPServer.Settings()
        settings.threads = threads
        settings.maxConnections = configured.maxConnections
        settings.readTimeout = configured.readTimeout
        settings.idleTimeout = configured.idleTimeout
        settings.memory = shared.memory
        settings.tls = certificate
        server = try HTTPServer(
            name: "http", listener: listener, settings: settings, time: time, logger: logger
        ) {
            events in
            let loop = IngestLoop(shared: shared, events: events)
            events.atEndOfEachIteration { loop.coalescer.flush() }
            return ClientHandler(loop: loop)
        }
        self.shared = shared
        self.certificate = Locked(certificate)

        openUpstreams = OpenUpstreamCheck(logger: logger)
        openUpstreams.check(table.configuration)
        Thread(name: "weir-auth-check", body: openUpstreams.run).detach()
        Thread(name: "weir-catalog") {
            shared.catalog.run(time: time) { shared.configuration.table.configuration }
        }.detach()
        Thread(name: "weir-proxy", body: shared.passThrough.run).detach()
    }

    /// Reads the certificate that the settings name, if they name one. It is separate from `update` so that
    /// a reload can find every error before it changes anything.
    public static func certificate(for settings: ServerSettings) throws(NetworkError) -> TLSContext? {
        guard let files = settings.tls else { return nil }
        return try TLSContext(certificateFile: files.certificate, keyFile: files.key)
    }

    /// The address that it listens on. If port 0 was configured, this has the port that the system chose.
    public var address: SocketAddress { server.address }

    /// Applies to new requests and connections. Counters and rate limits are kept, by token name.
    public func update(
        table: RoutingTable, rules: RuleGeneration, certificate: TLSContext?, geoIP: GeoDatabase?
    ) {
        shared.update(table: table, rules: rules, geoIP: geoIP)
        openUpstreams.check(table.configuration)
        server.useCertificate(certificate)
        self.certificate.withLock { $0 = certificate }
    }

    /// Writes get 503 from now on. Returns once each of those under way has been refused too, or has
    /// been handed to the spool.
    public func drain() {
        shared.startDraining()
        server.waitForIteration()
    }

    /// Stops accepting, and gives the requests under way up to `grace` to be answered. The spool must run
    /// until it returns.
    public func stop(within grace: Duration) {
        server.stop(within: grace)
        shared.passThrough.stop()
    }

    public var status: IngestStatus {
        var status = shared.status
        status.connections = server.openConnections
        status.refusedConnections = server.refusedConnections
        status.certificateExpiry = certificate.withLock { $0?.expiresAt }
        return status
    }

    /// Samples a token's lines for as long as the result is kept. Nil if there is no such token.
    public func tap(token name: String) -> Tap? { shared.tap(token: name) }

    /// Counts all traffic for as long as the result is kept. Nil if too many watches are open.
    public func watchTraffic() -> TrafficWatch? { TrafficWatch(among: shared.lines.watchers) }
}
