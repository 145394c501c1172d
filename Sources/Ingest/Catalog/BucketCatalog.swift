import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirRouting

/// Finds the buckets that exist for a token, for clients that look before they write.
///
/// Lookups are served in rounds, on a thread of its own. A round refreshes the upstreams' lists once, so a
/// database that has just been made is found, and any number of clients cost an upstream the same.
final class BucketCatalog: Sendable {
    struct Lookup {
        let token: Token
        let configuration: Configuration
        /// The databases whose retention policies are wanted.
        let databases: [Bucket]
        let completion: @Sendable (KnownBuckets) -> Void

        /// A stranger must not learn an upstream's names, or make weir ask for them.
        var upstreams: [Upstream] {
            token.isAnonymous ? [] : configuration.upstreams.filter { $0.api != .file }
        }
    }

    private struct Watched {
        var listings: [UpstreamListing] = []
        var defaults: [UpstreamListing.Key: String] = [:]
    }

    private static let refreshInterval = Duration.seconds(60)
    private static let pauseBetweenRounds = Duration.milliseconds(200)
    /// For each token and round. Further databases are answered from what is cached.
    private static let maxPolicyRefreshes = 8
    /// For each token and round. Its further lookups wait for the next round.
    private static let answeringTime = Duration.milliseconds(100)
    /// A longer list would keep a client's loop from other tokens' writes.
    private static let maxUsedBucketsAnsweredAtOnce = 32

    let used = UsedBuckets()
    /// Each lookup holds some of its token's request memory, which bounds this.
    private let waiting = Locked<[Lookup]>([])
    private let watched = Locked(Watched())
    private let arrived = Signal()

    /// The completion is called at once, or later on the catalog's thread.
    func find(_ lookup: Lookup) {
        if lookup.upstreams.isEmpty, used.count(of: lookup.token.name) <= Self.maxUsedBucketsAnsweredAtOnce {
            return lookup.completion(knownLocally(for: lookup))
        }
        waiting.withLock { $0.append(lookup) }
        arrived.notify()
    }

    /// The default policy of each database that `watch` named. A database is missing until its upstream has
    /// been asked, and has `autogen` if the upstream would not say.
    var defaultPolicies: [UpstreamListing.Key: String] { watched.withLock { $0.defaults } }

    /// Replaces the lists of policies that are kept fresh for `defaultPolicies`.
    func watch(_ listings: [UpstreamListing]) {
        let hasNew = watched.withLock { watched in
            watched.listings = listings
            return listings.contains { watched.defaults[$0.key] == nil }
        }
        if hasNew { arrived.notify() }
    }

    /// The thread's body, for as long as the process runs.
    func run(time: any TimeSource, configuration current: () -> Configuration) {
        var lists = UpstreamLists()
        var nextRefresh = time.now + Self.refreshInterval
        while true {
            arrived.wait(upTo: nextRefresh - time.now)
            let configuration = current()
            let byToken = Dictionary(grouping: waiting.withLock { exchange(&$0, with: []) }, by: \.token.name)
            let (policies, defaults) = watched.withLock { ($0.listings, $0.defaults) }
            var wanted = byToken.values.flatMap(Self.listings) + policies.filter { defaults[$0.key] == nil }
            if time.now >= nextRefresh {
                nextRefresh = time.now + Self.refreshInterval
                wanted += Self.listingsForAnOutage(in: configuration) + policies
            }
            lists.forgetAll(but: configuration.upstreams)
            lists.refresh(wanted, time: time)
            let unanswered = byToken.values.flatMap { answer($0, from: lists, time: time) }
            if !unanswered.isEmpty {
                waiting.withLock { $0 = unanswered + $0 }
                arrived.notify()
            }
            let found = policies.map { ($0.key, lists[$0].first(where: \.isDefault)?.name ?? "autogen") }
            watched.withLock { $0.defaults = Dictionary(found) { first, _ in first } }
            Thread.sleep(for: Self.pauseBetweenRounds)
        }
    }

    /// A client's first lookup may come while the upstream is down. Only a wildcard needs the upstream's list.
    private static func listingsForAnOutage(in configuration: Configuration) -> [UpstreamListing] {
        let isNeeded = configuration.tokens.contains { token in
            !token.isAnonymous && token.passThrough == nil && token.buckets.contains { $0.literal == nil }
        }
        return isNeeded
            ? configuration.upstreams.map { UpstreamListing(upstream: $0, subject: .buckets) } : []
    }

    private func knownLocally(for lookup: Lookup) -> KnownBuckets {
        var known = KnownBuckets(to: lookup.token, in: lookup.configuration)
        known.add(used.all(of: lookup.token.name))
        return known
    }

    /// `lookups` are one token's. Returns those for which its time did not suffice.
    private func answer(_ lookups: [Lookup], from lists: UpstreamLists, time: any TimeSource) -> [Lookup] {
        guard let newest = lookups.last else { return [] }
        var known = knownLocally(for: newest)
        for upstream in newest.upstreams {
            let route = UpstreamRoute(upstream)
            let listed = lists[UpstreamListing(upstream: upstream, subject: .buckets)].map { Bucket($0.name) }
            known.add(listed.filter { route.takes(.raw, of: $0) || route.takes(.rollups, of: $0) })
            for database in Set(lookups.flatMap(\.databases)) {
                known.add(lists[Self.policies(of: database, at: upstream)], of: database)
            }
        }
        let deadline = time.now + Self.answeringTime
        var rest = lookups[...]
        repeat { rest.removeFirst().completion(known) } while !rest.isEmpty && time.now < deadline
        return Array(rest)
    }

    /// `lookups` are one token's.
    private static func listings(for lookups: [Lookup]) -> [UpstreamListing] {
        let databases = Set(lookups.flatMap(\.databases)).prefix(maxPolicyRefreshes)
        return (lookups.last?.upstreams ?? []).flatMap { upstream in
            [UpstreamListing(upstream: upstream, subject: .buckets)]
                + databases.map { policies(of: $0, at: upstream) }
        }
    }

    private static func policies(of database: Bucket, at upstream: Upstream) -> UpstreamListing {
        UpstreamListing(
            upstream: upstream, subject: .policies(ofDatabase: UpstreamRoute(upstream).mapped(database)))
    }
}
