import WeirConfig
import WeirRollup
import WeirRouting
import WeirSpool

// The spool knows nothing of the configuration file, so the two meet here.

extension SpoolLimits {
    init(_ configuration: Configuration) {
        self.init(
            maxBytes: configuration.spool.maxSize, minFreeBytes: configuration.spool.minFree,
            deadLetterBytes: configuration.spool.deadLetterSize,
            idempotencyKeys: configuration.server.idempotencyKeys)
    }
}

extension Spool {
    func configure(for configuration: Configuration, forgetting forgotten: String? = nil) throws(SpoolError)
        -> RuleGeneration
    {
        let routes = configuration.upstreams.map(UpstreamRoute.init)
        var settings = SpoolConfiguration(
            upstreams: configuration.upstreams.map {
                SpoolUpstream(name: $0.name, dropsOldest: $0.whenFull == .dropOldest, isHub: $0.api == .weir)
            }, rules: RuleSet(configuration).encoded(), tokenCount: configuration.tokens.count,
            maxBytes: configuration.spool.maxSize, routeRows: { routes.names(taking: .rollups, of: $0) })
        settings.hasAlerts = !configuration.alerts.isEmpty
        return try configure(settings, forgetting: forgotten)
    }
}
