import WeirAdmin
import WeirAlerts
import WeirConfig
import WeirDelivery
import WeirIngest
import WeirPlatform
import WeirRollup
import WeirRouting
import WeirSpool

/// The running gateway: it starts the parts in the order that data needs them, and stops them in reverse.
final class Gateway: GatewayControl {
    private struct Settings {
        var configuration: Configuration
        var lastReload: ReloadOutcome?
    }

    private struct NoConfigurationFile: Error, CustomStringConvertible {
        let description = "weir was started without a configuration file, so there is nothing to reload"
    }

    let delivery: DeliveryService
    let alerts: AlertService
    private let spool: Spool
    private let spoolService: SpoolService
    private let rollup: RollupService
    private let ingest: IngestService
    private let file: String?
    private let logger: Logger
    private let settings: Locked<Settings>
    /// Held for a whole reload. It is separate from `settings`, so that `/health` never waits for a reload.
    private let reloading = Locked(())

    init(_ configuration: Configuration, file: String?, passedListener: Listener?, logger: Logger) throws {
        self.file = file
        self.logger = logger
        settings = Locked(Settings(configuration: configuration))
        let (server, directory) = (configuration.server, configuration.spool.directory)
        let certificate = try IngestService.certificate(for: server)
        let geoIP = try GeoDatabase.load(for: server)

        let statePath = "\(directory)/rollup.db"
        try refuseNewerRollupFormats(
            spoolDirectory: directory, on: SystemDisk(), store: SQLiteStore(path: statePath))
        spool = try Spool(
            directory: directory, limits: SpoolLimits(configuration), disk: SystemDisk(), time: SystemTime(),
            logger: logger)
        let rowBuckets = RowBuckets(configuration.upstreams)
        try rowBuckets.check(spool: spool.rollup, store: SQLiteStore(path: statePath))
        let rules = try spool.configure(for: configuration)
        alerts = try AlertService(
            AlertSettings(configuration), spool: spool.alerts, folder: directory, logger: logger)
        rollup = try RollupService(
            spool: spool.rollup, store: SQLiteStore(path: statePath),
            limits: RollupLimits(configuration.spool), rowBuckets: rowBuckets,
            logger: logger)
        spoolService = SpoolService(spool)
        delivery = DeliveryService(spool: spool, hookCommand: server.errorHook, logger: logger)
        delivery.configure(configuration.upstreams)
        ingest = try IngestService(
            table: RoutingTable(configuration), rules: rules, certificate: certificate, geoIP: geoIP,
            listener: passedListener
                ?? Listener(on: SocketAddress(host: server.listen.host, port: server.listen.port)),
            threads: server.threads > 0 ? server.threads : usableProcessors(), spool: spool.writer,
            time: SystemTime(),
            logger: logger)
        alerts.watchSurroundings { [self] in
            let server = self.configuration.server
            return Surroundings(
                snapshot(), health: !server.notify.isEmpty, instance: server.instance,
                wallNanoseconds: SystemTime().wallNanoseconds)
        }
    }

    var address: SocketAddress { ingest.address }
    var configuration: Configuration { settings.withLock { $0.configuration } }

    /// Whatever is not delivered waits on disk.
    func stop() {
        // First, so that they do not take the stop for trouble. They read the last points after the next start.
        alerts.stop(within: .seconds(1))
        ingest.stop(within: .seconds(3))
        rollup.stop(within: .seconds(2))
        delivery.stop()
        spoolService.stop()
    }

    func snapshot() -> Snapshot {
        var snapshot = Snapshot(
            ingest: ingest.status, spool: spool.status, rollup: rollup.status, upstreams: delivery.statuses)
        snapshot.alerts = alerts.status
        snapshot.lastReload = settings.withLock { $0.lastReload }
        return snapshot
    }

    func tap(token: String) -> Tap? { ingest.tap(token: token) }

    func watchTraffic() -> TrafficWatch? { ingest.watchTraffic() }

    func startDraining() {
        ingest.drain()
        // Writes are stored in order, so the answer to an empty one comes after all that were in progress.
        _ = spool.writer.store([Submission(parts: [])])
        logger.info("draining: writes get 503 from now on")
    }

    func flush() throws { try waitForResult(of: rollup.flush).get() }

    @discardableResult
    func reload() -> ReloadOutcome {
        do { return .applied(needsRestart: try reload(forgetting: nil)) } catch {
            return .refused(cause: "\(error)")
        }
    }

    func forget(upstream: String) throws -> Int {
        let pending = spool.upstream(upstream).ledger.pending
        _ = try reload(forgetting: upstream)
        logger.warn("forgot an upstream", ["upstream": upstream, "pending": "\(pending)"])
        return pending
    }

    /// Returns the changed settings that need a restart.
    private func reload(forgetting forgotten: String?) throws -> [String] {
        try reloading.withLock { _ in
            do {
                guard let file else { throw NoConfigurationFile() }
                // All that can fail comes before the first change.
                let (next, needsRestart) = configuration.reloaded(from: try Configuration.load(file: file))
                let certificate = try IngestService.certificate(for: next.server)
                let geoIP = try GeoDatabase.load(for: next.server)
                let rowBuckets = RowBuckets(next.upstreams)
                if forgotten == nil { try rollup.checkRows(against: rowBuckets) }
                let rules = try spool.configure(for: next, forgetting: forgotten)
                rollup.setRowBuckets(rowBuckets)
                delivery.configure(next.upstreams)
                alerts.configure(AlertSettings(next))
                ingest.update(table: RoutingTable(next), rules: rules, certificate: certificate, geoIP: geoIP)

                settings.withLock {
                    $0 = Settings(configuration: next, lastReload: .applied(needsRestart: needsRestart))
                }
                logger.info("reloaded the configuration")
                for warning in next.warnings { logger.warn("check the configuration", ["warning": warning]) }
                for key in needsRestart { logger.warn("a changed setting needs a restart", ["setting": key]) }
                return needsRestart
            } catch {
                switch error as? SpoolError {
                // The name to forget is at fault, not the file, so the reload's alert must not fire.
                case .unknownUpstream, .stillConfigured: throw error
                default: break
                }
                settings.withLock { $0.lastReload = .refused(cause: "\(error)") }
                logger.error("the reload was refused, and nothing has changed", ["error": "\(error)"])
                throw error
            }
        }
    }
}
