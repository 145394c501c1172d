import WeirConfig
import WeirDelivery
import WeirPlatform
import WeirRollup
import WeirRouting
import WeirSimulated
import WeirSpool

/// A request that has left for an upstream, as its sink encoded it.
struct SentRequest {
    let sender: UpstreamSender
    let request: UpstreamRequest
    let step: SinkStep

    init(_ request: UpstreamRequest, by sender: UpstreamSender) {
        (self.sender, self.request, step) = (sender, request, sender.upstream.sink.write(request))
    }
}

/// What outlives a process.
protocol Machine: AnyObject {
    var disk: SimulatedDisk { get }
    var store: SimulatedRollupStore { get }
    var time: SimulatedTime { get }
    var logger: Logger { get }
    var random: SeededRandom { get set }
}

protocol GatewaySettings {
    var limits: SpoolLimits { get }
    var rollupLimits: RollupLimits { get }
    var upstreams: [Upstream] { get }
    var rules: RuleSet { get }
    var tokenCount: Int { get }
}

/// One life of the gateway: the real parts, with their threads left to the machine.
final class Process {
    let spool: Spool
    let rollup: RollupEngine
    private(set) var generation: RuleGeneration
    private(set) var senders: [UpstreamSender] = []
    /// Requests that have left, and have not been answered.
    var requests: [SentRequest] = []

    /// When each sender asked to be stepped, unless the spool or an answer has woken it since.
    let alarms = Locked<[String: Instant]>([:])

    init(on machine: some Machine, _ settings: some GatewaySettings) throws(SpoolError) {
        spool = try Spool(
            directory: "/spool", limits: settings.limits, disk: machine.disk, time: machine.time,
            logger: machine.logger, seed: machine.random.next())
        do { generation = try Self.configure(spool, settings, forgetting: nil) } catch {
            // The reload that removed it did not reach the disk, so the operator does as weir says.
            guard case .pendingPoints(let name, _) = error,
                !settings.upstreams.contains(where: { $0.name == name })
            else { throw error }
            generation = try Self.configure(spool, settings, forgetting: name)
        }
        rollup = RollupEngine(
            spool: spool.rollup, store: machine.store, time: machine.time, limits: settings.rollupLimits,
            seed: machine.random.next(),
            logger: machine.logger)
        matchSenders(to: settings, on: machine)
    }

    func reload(_ settings: some GatewaySettings, forgetting: String?, on machine: some Machine)
        throws(SpoolError)
    {
        generation = try Self.configure(spool, settings, forgetting: forgetting)
        matchSenders(to: settings, on: machine)
    }

    private static func configure(_ spool: Spool, _ settings: some GatewaySettings, forgetting: String?)
        throws(SpoolError) -> RuleGeneration
    {
        let routes = settings.upstreams.map(UpstreamRoute.init)
        let configuration = SpoolConfiguration(
            upstreams: settings.upstreams.map {
                SpoolUpstream(name: $0.name, dropsOldest: $0.whenFull == .dropOldest)
            }, rules: settings.rules.encoded(), tokenCount: settings.tokenCount,
            routeRows: { routes.names(taking: .rollups, of: $0) })
        return try spool.configure(configuration, forgetting: forgetting)
    }

    private func matchSenders(to settings: some GatewaySettings, on machine: some Machine) {
        senders = settings.upstreams.map { upstream in
            let running = senders.first { $0.upstream.name == upstream.name }
            running?.reconfigure(upstream)
            spool.upstream(upstream.name).watch { [alarms] in
                alarms.withLock { $0[upstream.name] = nil }
            }
            alarms.withLock { $0[upstream.name] = nil }
            return running
                ?? UpstreamSender(
                    upstream, spool: spool.upstream(upstream.name), time: machine.time,
                    logger: machine.logger,
                    seed: machine.random.next())
        }
        requests.removeAll { sent in !senders.contains { $0 === sent.sender } }
    }
}
