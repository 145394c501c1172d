/// Everything that a configuration file says. Sizes are in bytes throughout.
public struct Configuration: Equatable, Sendable {
    public var server: ServerSettings
    public var spool: SpoolSettings
    public var tokens: [Token]
    public var transforms: [Transform]
    public var schemas: [Schema]
    public var rollups: [RollupRule]
    public var upstreams: [Upstream]
    public var alerts: [AlertRule] = []
    public var notifiers: [Notifier] = []

    public init(
        server: ServerSettings = ServerSettings(),
        spool: SpoolSettings = SpoolSettings(),
        tokens: [Token] = [],
        transforms: [Transform] = [],
        schemas: [Schema] = [],
        rollups: [RollupRule] = [],
        upstreams: [Upstream] = []
    ) {
        self.server = server
        self.spool = spool
        self.tokens = tokens
        self.transforms = transforms
        self.schemas = schemas
        self.rollups = rollups
        self.upstreams = upstreams
    }
}
