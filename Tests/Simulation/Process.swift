import WeirDelivery
import WeirPlatform
import WeirRollup
import WeirSpool

/// One life of the gateway: the real parts, with their threads left to the world.
final class Process {
    let spool: Spool
    let rollup: RollupEngine
    private(set) var generation: RuleGeneration
    private(set) var couriers: [Courier] = []
    /// Requests that have left, and have not been answered.
    var parcels: [(courier: Courier, parcel: Parcel)] = []

    /// When each courier asked to be stepped, unless the spool or an answer has woken it since.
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
            spool: spool, store: world.store, time: world.time, limits: settings.rollupLimits,
            seed: world.random.next(),
            logger: world.logger)
        matchCouriers(to: settings, in: world)
    }

    func reload(_ settings: Settings, forgetting: String?, in world: World) throws(SpoolError) {
        generation = try Self.configure(spool, settings, forgetting: forgetting)
        matchCouriers(to: settings, in: world)
    }

    private static func configure(_ spool: Spool, _ settings: Settings, forgetting: String?)
        throws(SpoolError) -> RuleGeneration
    {
        try spool.configure(
            upstreams: settings.upstreams.map(SpoolUpstream.init), rules: settings.rules.encoded(),
            forgetting: forgetting)
    }

    private func matchCouriers(to settings: Settings, in world: World) {
        couriers = settings.upstreams.map { upstream in
            let running = couriers.first { $0.upstream.name == upstream.name }
            running?.reconfigure(upstream)
            spool.watch(for: .upstream(upstream.name)) { [alarms] in
                alarms.withLock { $0[upstream.name] = nil }
            }
            alarms.withLock { $0[upstream.name] = nil }
            return running
                ?? Courier(
                    upstream, spool: spool, time: world.time, logger: world.logger, seed: world.random.next())
        }
        parcels.removeAll { sent in !couriers.contains { $0 === sent.courier } }
    }
}
