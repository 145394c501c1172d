import WeirConfig
import WeirLineProtocol

/// The buckets that are known to exist, and that one token may write to.
struct KnownBuckets: Sendable {
    private let token: Token
    private var names = Set<Bucket>()
    /// As an upstream listed them.
    private var listedPolicies: [Bucket: [ListedName]] = [:]

    /// Starts with the buckets that the configuration names without a wildcard.
    init(to token: Token, in configuration: Configuration) {
        self.token = token
        let patterns = token.buckets + configuration.upstreams.flatMap(\.buckets)
        add(
            patterns.compactMap(\.literal).map(Bucket.init)
                + configuration.upstreams.flatMap(\.bucketMap.keys))
    }

    mutating func add(_ buckets: some Sequence<Bucket>) {
        names.formUnion(buckets.lazy.filter(token.mayWrite))
    }

    /// The first upstream to list a database's policies describes them.
    mutating func add(_ policies: [ListedName], of database: Bucket) {
        guard !policies.isEmpty, listedPolicies[database] == nil else { return }
        listedPolicies[database] = policies
        add(policies.map { Bucket("\(database)/\($0.name)") })
    }

    var buckets: [Bucket] { names.sorted() }

    var databases: [Bucket] { Set(names.map { Bucket($0.databaseAndPolicy.database) }).sorted() }

    func contains(_ bucket: Bucket) -> Bool {
        names.contains(bucket) || bucket.databaseIfAutogen.map(names.contains) == true
    }

    /// Nil if the database is not known.
    func policies(of database: Bucket) -> [ListedName]? {
        let named = names.filter { Bucket($0.databaseAndPolicy.database) == database }.sorted()
        guard !named.isEmpty else { return nil }
        let listed = listedPolicies[database]
        var policies = (listed ?? []).filter { names.contains(Bucket("\(database)/\($0.name)")) }
        for bucket in named {
            // A write to the database alone goes to `autogen`, unless the upstream says otherwise.
            guard let name = bucket.databaseAndPolicy.policy ?? (listed == nil ? "autogen" : nil),
                !policies.contains(where: { $0.name == name })
            else { continue }
            policies.append(ListedName(name: name, isDefault: listed == nil && name == "autogen"))
        }
        return policies
    }
}
