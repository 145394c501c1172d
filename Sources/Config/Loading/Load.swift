extension Configuration {
    /// Reads and checks a file. Every path in the result is absolute.
    public static func load(file: String, environment: HostEnvironment = .system) throws(ConfigError)
        -> Configuration
    {
        try read(file, environment) { root, context in root.readAll { Configuration($0, context: context) } }
    }

    /// Reads only `admin_listen` and `admin_secret`. A command that talks to a running gateway then
    /// needs none of its other secrets, and works while the rest of the file is being edited.
    /// If `secret` is given, it is used and the file's `admin_secret` is not read.
    public static func loadAdminAccess(
        file: String, secret: Secret? = nil, environment: HostEnvironment = .system
    ) throws(ConfigError) -> (address: ListenAddress, secret: Secret?) {
        try read(file, environment, reportsUnknownKeys: false) { root, _ in
            root.table("server") { table in
                (
                    table.optional("admin_listen", .address) ?? ServerSettings().adminListen,
                    secret ?? table.optional("admin_secret", .secret)
                )
            }
        }
    }

    /// Reads only `[spool]`.
    public static func loadSpool(file: String, environment: HostEnvironment = .system) throws(ConfigError)
        -> SpoolSettings
    {
        try read(file, environment) { root, context in
            root.table("spool") { SpoolSettings($0, folder: context.substitution.folder) }
        }
    }

    /// Reads only the upstreams' names.
    public static func loadUpstreamNames(file: String, environment: HostEnvironment = .system)
        throws(ConfigError) -> [String]
    {
        try read(file, environment, reportsUnknownKeys: false) { root, _ in
            root.tables("upstream") { $0.optional("name", .upstreamName) }.compactMap(\.value)
        }
    }

    /// Reads only the alerts, which need no secret.
    public static func loadAlerts(file: String, environment: HostEnvironment = .system) throws(ConfigError)
        -> [AlertRule]
    {
        try read(file, environment) { root, _ in
            let alerts = root.tables("alert", AlertRule.init)
            CrossChecks.check(alerts: alerts)
            return alerts.map(\.value)
        }
    }

    /// Reads only the notifiers.
    public static func loadNotifiers(file: String, environment: HostEnvironment = .system) throws(ConfigError)
        -> [Notifier]
    {
        try read(file, environment) { root, _ in root.tables("notifier", Notifier.init).map(\.value) }
    }

    /// Reads what a query for rollup rows depends on. That needs no secret, unless the query is to be sent.
    public static func loadQuerySettings(
        file: String, withCredentials: Bool, environment: HostEnvironment = .system
    ) throws(ConfigError) -> QuerySettings {
        try read(file, environment, reportsUnknownKeys: false) { root, _ in
            QuerySettings(
                rules: root.tables("rollup", RollupRule.rules).flatMap(\.value),
                hasReplicas: root.table("server") { $0.has("instance") },
                writableBuckets: root.tables("token") { $0.optional("buckets", ValueParser.glob.list) ?? [] }
                    .flatMap(\.value),
                upstreams: root.tables("upstream") {
                    withCredentials ? Upstream($0) : Upstream(routingOf: $0)
                }
                .map(\.value))
        }
    }

    /// What `weir serve` runs with no file: loopback, one token, and a folder of line protocol.
    public static func starter(secret: Secret, folder: String) -> Configuration {
        Configuration(
            spool: SpoolSettings(directory: absolutePath(SpoolSettings().directory, from: folder)),
            tokens: [Token(name: "default", secrets: [secret], buckets: ["*"])],
            upstreams: [Upstream(name: "files", url: absolutePath("weir-out", from: folder), api: .file)])
    }

    /// The keys of each table, by its heading.
    static var keys: [String: [String]] {
        let context = LoadContext(substitution: Substitution(environment: .system, folder: "/"))
        _ = Configuration(TableReader([], heading: "", line: 1, context: context), context: context)
        return context.knownKeys
    }

    private init(_ root: TableReader, context: LoadContext) {
        let (server, serverTable) = root.table("server") { (ServerSettings($0), $0) }
        let spool = root.table("spool") { SpoolSettings($0, folder: context.substitution.folder) }
        let tokens = root.tables("token", Token.init)
        let transforms = root.tables("transform", Transform.init)
        let schemas = root.tables("schema", Schema.init)
        let rules = root.tables("rollup", RollupRule.rules).flatMap { entry in
            entry.value.map { Entry(value: $0, table: entry.table) }
        }
        let alerts = root.tables("alert", AlertRule.init)
        let notifiers = root.tables("notifier", Notifier.init)
        let upstreams = root.tables("upstream") { Upstream($0) }
        self.init(
            server: server, spool: spool, tokens: tokens.map(\.value), transforms: transforms.map(\.value),
            schemas: schemas.map(\.value),
            rollups: rules.map(\.value), upstreams: upstreams.map(\.value))
        (self.alerts, self.notifiers) = (alerts.map(\.value), notifiers.map(\.value))
        // Placeholders for invalid values would conflict with each other, and be reported as more problems.
        guard context.problems.isEmpty else { return }
        CrossChecks.check(tokens: tokens)
        CrossChecks.checkGeoTags(of: tokens, server: server)
        CrossChecks.checkSealing(of: tokens, server: server)
        CrossChecks.check(upstreams: upstreams)
        CrossChecks.check(transforms: transforms, against: self.upstreams)
        CrossChecks.checkPassThrough(of: tokens, against: self.upstreams)
        CrossChecks.check(rules: rules, tokens: self.tokens, upstreams: self.upstreams)
        CrossChecks.check(alerts: alerts)
        CrossChecks.check(
            notifiers: notifiers,
            namedBy: alerts.map { Entry(value: $0.value.notify, table: $0.table) }
                + [Entry(value: server.notify, table: serverTable)])
    }

    private static func read<Value>(
        _ file: String, _ environment: HostEnvironment, reportsUnknownKeys: Bool = true,
        _ body: (TableReader, LoadContext) -> Value
    ) throws(ConfigError) -> Value {
        let path = absolutePath(file, from: environment.workingDirectory)
        var members: [TOMLNode] = []
        do {
            if case .table(let found) = try TOMLNode.parse(environment.contents(path)).value {
                members = found
            }
        } catch {
            let problem =
                error as? ConfigError.Problem ?? .init(line: nil, message: "cannot be read: \(error)")
            throw ConfigError(file: file, problems: [problem])
        }
        // A file that is empty because an editor is rewriting it must not reload as "no tokens".
        guard !members.isEmpty else {
            throw ConfigError(file: file, cause: "the file has no settings; `weir init` writes an example")
        }
        let folder = "/" + path.split(separator: "/").dropLast().joined(separator: "/")
        let context = LoadContext(substitution: Substitution(environment: environment, folder: folder))
        let value = body(TableReader(members, heading: "", line: 1, context: context), context)
        let problems = reportsUnknownKeys ? context.allProblems : context.problems
        guard problems.isEmpty else { throw ConfigError(file: file, problems: Array(problems.prefix(20))) }
        return value
    }
}
