import WeirConfig
import WeirDelivery
import WeirRollup
import WeirSpool

// The spool knows nothing of the configuration file, so the two meet here.

extension Spool.Limits {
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
        try configure(
            upstreams: configuration.upstreams.map(SpoolUpstream.init),
            rules: RuleSet(configuration).encoded(),
            forgetting: forgotten)
    }
}
