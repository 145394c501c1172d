import WeirDelivery
import WeirPlatform
import WeirRollup
import WeirRouting
import WeirSpool

/// A request that has left for an upstream, as its sink encoded it.
struct SentRequest {
    let sender: UpstreamSender
    let request: UpstreamRequest
    let step: SinkStep
}

/// One life of the gateway: the real parts, with their threads left to the world.
final class Process {
    let spool: Spool
    let rollup: RollupEngine
    private(set) var generation: RuleGeneration
    private(set) var senders: [UpstreamSender] = []
    /// Requests that have left, and have not been answered.
    var requests: [SentRequest] = []

    /// When each sender asked to be stepped, unless the spool or an answer has woken it since.
    let alarms = Locked<[String: Instant]>([:])

    init(in world: World) throws(SpoolError) {
        let settings = world.settings
        spool = try Spool(
            directory: "/spool", limits: settings.limits, disk: world.disk, time: world.time,
            logger: world.logger)
        do { generation = try Self.configure(spool, settings, forgetting: nil) } catch {
            // The reload that removed it did not reach the disk, so the operator does as weir says.
            guard case .pendingPoints(let name, _) = error,
                !settings.upstreams.contains(where: { $0.name == name })
            else { throw error }
            generation = try Self.configure(spool, settings, forgetting: name)
        }
        rollup = RollupEngine(
            spool: spool.rollup, store: world.store, time: world.time, limits: settings.rollupLimits,
            seed: world.random.next(),
            logger: world.logger)
        matchSenders(to: settings, in: world)
    }

    func reload(_ settings: Settings, forgetting: String?, in world: World) throws(SpoolError) {
        generation = try Self.configure(spool, settings, forgetting: forgetting)
        matchSenders(to: settings, in: world)
    }

    private static func configure(_ spool: Spool, _ settings: Settings, forgetting: String?)
        throws(SpoolError) -> RuleGeneration
    {
        let routes = settings.upstreams.map(UpstreamRoute.init)
        let configuration = SpoolConfiguration(
            upstreams: settings.upstreams.map {
                SpoolUpstream(name: $0.name, dropsOldest: $0.whenFull == .dropOldest)
            }, rules: settings.rules.encoded(), routeRows: { routes.names(taking: .rollups, of: $0) })
        return try spool.configure(configuration, forgetting: forgetting)
    }

    private func matchSenders(to settings: Settings, in world: World) {
        senders = settings.upstreams.map { upstream in
            let running = senders.first { $0.upstream.name == upstream.name }
            running?.reconfigure(upstream)
            spool.upstream(upstream.name).watch { [alarms] in
                alarms.withLock { $0[upstream.name] = nil }
            }
            alarms.withLock { $0[upstream.name] = nil }
            return running
                ?? UpstreamSender(
                    upstream, spool: spool.upstream(upstream.name), time: world.time, logger: world.logger,
                    seed: world.random.next())
        }
        requests.removeAll { sent in !senders.contains { $0 === sent.sender } }
    }
}
