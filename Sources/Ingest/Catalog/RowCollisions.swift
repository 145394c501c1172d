import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirRouting

/// Finds bucket names that are rolled up separately but lead to one bucket in an upstream, where their rows
/// overwrite each other: `db` and `db/POLICY` for its default policy, or names that `bucket_map` joins.
final class RowCollisions: Sendable {
    /// All that the findings depend on.
    private struct Inputs: Equatable {
        let configurationVersion: Int
        let writtenVersion: Int
        let defaultPolicies: [UpstreamListing.Key: String]
    }

    private struct Findings {
        var inputs: Inputs?
        var groups = Set<[Bucket]>()
    }

    /// The default policy of any further database is taken to be `autogen`.
    private static let maxWatchedDatabases = 32

    private let findings = Locked(Findings())
    private let catalog: BucketCatalog
    private let logger: Logger

    init(catalog: BucketCatalog, logger: Logger) { (self.catalog, self.logger) = (catalog, logger) }

    /// The number of buckets whose rows collide. It logs the names when it first finds them.
    func count(in current: IngestShared.VersionedConfiguration) -> Int {
        findings.withLock { findings in
            let inputs = Inputs(
                configurationVersion: current.version, writtenVersion: catalog.used.writtenVersion,
                defaultPolicies: catalog.defaultPolicies)
            guard inputs != findings.inputs else { return findings.groups.count }
            let groups = groups(in: current.table.configuration, defaultPolicies: inputs.defaultPolicies)
            for names in groups.subtracting(findings.groups) {
                logger.warn(
                    "rollup rows overwrite each other, because these names lead to one bucket",
                    [
                        "names": names.map(\.name).joined(separator: ", "),
                        "remedy": "give the rule a to_bucket",
                    ])
            }
            findings = Findings(inputs: inputs, groups: groups)
            return groups.count
        }
    }

    private func groups(in configuration: Configuration, defaultPolicies: [UpstreamListing.Key: String])
        -> Set<[Bucket]>
    {
        let rules = configuration.rollups.filter { $0.rowBucket == .source }
        let written = rules.isEmpty ? [] : catalog.used.written.sorted()
        func sharingARule(_ names: [Bucket], by key: (Bucket) -> Bucket) -> [(key: Bucket, value: [Bucket])] {
            Dictionary(grouping: names, by: key)
                .filter { _, names in
                    rules.contains { rule in names.count { rule.selector.buckets.anyMatches($0.name) } > 1 }
                }
                .sorted { $0.key < $1.key }
        }

        var groups: [[Bucket]] = []
        var watched: [UpstreamListing] = []
        for upstream in configuration.upstreams {
            let route = UpstreamRoute(upstream)
            let names = written.filter { route.takes(.rollups, of: $0) }
            guard upstream.api == .v1 else {
                groups += sharingARule(names, by: route.mapped).map(\.value)
                continue
            }
            let databases = sharingARule(names) { Bucket(route.mapped($0).databaseAndPolicy.database) }
            for (database, names) in databases {
                let listing = UpstreamListing(upstream: upstream, subject: .policies(ofDatabase: database))
                let isWatched = watched.count < Self.maxWatchedDatabases
                if isWatched { watched.append(listing) }
                guard let defaultPolicy = isWatched ? defaultPolicies[listing.key] : "autogen" else {
                    continue
                }
                let policies = sharingARule(names) {
                    Bucket(route.mapped($0).databaseAndPolicy.policy ?? defaultPolicy)
                }
                groups += policies.map(\.value)
            }
        }
        catalog.watch(watched)
        return Set(groups)
    }
}
