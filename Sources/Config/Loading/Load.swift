extension Configuration {
    /// Reads and checks a file. Every path in the result is absolute.
    public static func load(file: String, surroundings: Surroundings = .system) throws(ConfigError)
        -> Configuration
    {
        try read(file, surroundings) { root, loading in root.whole { Configuration($0, loading: loading) } }
    }

    /// Reads only `admin_listen` and `admin_secret`. A command that talks to a running gateway then
    /// needs none of its other secrets, and works while the rest of the file is being edited.
    /// A `secret` that is given stands in for the file's, which is then not read.
    public static func loadAdminAccess(
        file: String, secret: Secret? = nil, surroundings: Surroundings = .system
    ) throws(ConfigError) -> (address: ListenAddress, secret: Secret?) {
        try read(file, surroundings, reportsUnknownKeys: false) { root, _ in
            root.table("server") { table in
                (
                    table.optional("admin_listen", .address) ?? ServerSettings().adminListen,
                    secret ?? table.optional("admin_secret", .secret)
                )
            }
        }
    }

    /// Reads only `[spool]`.
    public static func loadSpool(file: String, surroundings: Surroundings = .system) throws(ConfigError)
        -> SpoolSettings
    {
        try read(file, surroundings) { root, loading in
            root.table("spool") { SpoolSettings($0, folder: loading.substitution.folder) }
        }
    }

    /// Reads only the upstreams' names.
    public static func loadUpstreamNames(file: String, surroundings: Surroundings = .system)
        throws(ConfigError) -> [String]
    {
        try read(file, surroundings, reportsUnknownKeys: false) { root, _ in
            root.tables("upstream") { $0.optional("name", .upstreamName) }.compactMap(\.value)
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
        let loading = Loading(substitution: Substitution(surroundings: .system, folder: "/"))
        _ = Configuration(TableReader([], heading: "", line: 1, loading: loading), loading: loading)
        return loading.knownKeys
    }

    private init(_ root: TableReader, loading: Loading) {
        let server = root.table("server", ServerSettings.init)
        let spool = root.table("spool") { SpoolSettings($0, folder: loading.substitution.folder) }
        let tokens = root.tables("token", Token.init)
        let schemas = root.tables("schema", Schema.init)
        let rules = root.tables("rollup", RollupRule.init)
        let upstreams = root.tables("upstream", Upstream.init)
        self.init(
            server: server, spool: spool, tokens: tokens.map(\.value), schemas: schemas.map(\.value),
            rollups: rules.map(\.value), upstreams: upstreams.map(\.value))
        // Stand-ins for bad values would clash with each other, and be reported as more problems.
        guard loading.problems.isEmpty else { return }
        CrossChecks.check(tokens: tokens)
        CrossChecks.check(upstreams: upstreams)
        CrossChecks.check(rules: rules, against: self.upstreams)
    }

    private static func read<Value>(
        _ file: String, _ surroundings: Surroundings, reportsUnknownKeys: Bool = true,
        _ body: (TableReader, Loading) -> Value
    ) throws(ConfigError) -> Value {
        let path = absolutePath(file, from: surroundings.workingDirectory)
        var members: [TOMLNode] = []
        do {
            if case .table(let found) = try TOMLNode.parse(surroundings.contents(path)).value {
                members = found
            }
        } catch {
            let problem =
                error as? ConfigError.Problem ?? .init(line: nil, message: "cannot be read: \(error)")
            throw ConfigError(file: file, problems: [problem])
        }
        // A file that is caught while it is being rewritten must not reload as "no tokens".
        guard !members.isEmpty else {
            throw ConfigError(file: file, cause: "the file has no settings; `weir init` writes an example")
        }
        let folder = "/" + path.split(separator: "/").dropLast().joined(separator: "/")
        let loading = Loading(substitution: Substitution(surroundings: surroundings, folder: folder))
        let value = body(TableReader(members, heading: "", line: 1, loading: loading), loading)
        let problems = reportsUnknownKeys ? loading.allProblems : loading.problems
        guard problems.isEmpty else { throw ConfigError(file: file, problems: Array(problems.prefix(20))) }
        return value
    }
}
