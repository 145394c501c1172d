import Synchronization
import WeirConfig
import WeirHTTP
import WeirPlatform
import WeirRouting
import WeirSpool

/// What requests need of the spool.
protocol WriteStore: Sendable {
    var refusal: SpoolRefusal? { get }
    /// The maximum text that is stored or refused together, unless a single request is larger.
    var groupTextBytes: Int { get }
    func submit(_ submissions: [Submission], completion: @escaping @Sendable ([WriteOutcome]) -> Void)
    func recall(_ numbers: Range<Int>, of sender: UInt64, token: String, acceptedAtSeconds: UInt32)
        -> Recollection
}

extension SpoolWriter: WriteStore {}

/// The state that the loops of the client port share: the configuration in force, and what outlasts a reload.
final class IngestShared: Sendable {
    /// Everything that a reload replaces.
    struct VersionedConfiguration {
        let version: Int
        let table: RoutingTable
        let rules: RuleGeneration
        let geoIP: GeoDatabase?
    }

    let store: any WriteStore
    let time: any TimeSource
    let memory: MemoryBudget
    let lines = SharedLineState()
    /// Counts the requests that showed no known secret.
    let unauthenticated: TokenAccount

    /// How many sealed bodies each key has opened, by its identifier.
    let openedBodies = Locked<[String: Int]>([:])

    let catalog: BucketCatalog
    let passThrough = PassThroughService()
    let logger: Logger

    private let rowCollisions: RowCollisions
    private let loops: Int
    private let loopsStarted = Atomic(0)
    private let current: Locked<VersionedConfiguration>
    /// Lets a loop see that nothing has changed without taking the lock.
    private let currentVersion = Atomic(0)
    private let draining = Atomic(false)
    /// A token that leaves the configuration keeps its account, so that totals by cause never fall.
    private let accounts = Locked<[String: TokenAccount]>([:])

    init(
        table: RoutingTable, rules: RuleGeneration, geoIP: GeoDatabase? = nil, loops: Int,
        store: any WriteStore, time: any TimeSource,
        logger: Logger
    ) {
        (self.loops, self.store, self.time, self.logger) = (loops, store, time, logger)
        catalog = BucketCatalog()
        rowCollisions = RowCollisions(catalog: catalog, logger: logger)
        let limit = table.configuration.server.maxInFlight
        memory = MemoryBudget(limit: limit, reserve: limit / 8)
        unauthenticated = TokenAccount(name: nil, loops: loops, memory: memory)
        current = Locked(VersionedConfiguration(version: 0, table: table, rules: rules, geoIP: geoIP))
    }

    var configuration: VersionedConfiguration { current.withLock { $0 } }
    var configurationVersion: Int { currentVersion.load(ordering: .acquiring) }
    var isDraining: Bool { draining.load(ordering: .sequentiallyConsistent) }

    /// Why writes cannot be taken now, or nil if they can.
    var reasonWritesFail: String? { isDraining ? RequestError.draining.message : store.refusal?.message }

    /// Each loop calls this once, for its index into the counters of every account.
    func takeLoopIndex() -> Int { loopsStarted.add(1, ordering: .relaxed).oldValue }

    func update(table: RoutingTable, rules: RuleGeneration, geoIP: GeoDatabase? = nil) {
        current.withLock { current in
            current = VersionedConfiguration(
                version: current.version + 1, table: table, rules: rules, geoIP: geoIP)
            currentVersion.store(current.version, ordering: .releasing)
        }
        let limited = table.configuration.tokens.filter { $0.maxSeries != nil }
        lines.forgetSeries(ofTokensOtherThan: Set(limited.map(\.name)))
        lines.forgetValues(ofTagsOtherThan: LimitedTag.all(in: table.configuration))
    }

    func startDraining() { draining.store(true, ordering: .sequentiallyConsistent) }

    func account(of name: String) -> TokenAccount {
        accounts.withLock { accounts in
            let account = accounts[name] ?? TokenAccount(name: name, loops: loops, memory: memory)
            accounts[name] = account
            return account
        }
    }

    func recorder(for account: TokenAccount, loopIndex: Int) -> RequestRecorder {
        RequestRecorder(for: account, loopIndex: loopIndex, time: time, logger: logger)
    }

    func tap(token name: String) -> Tap? {
        configuration.table.configuration.tokens.contains { $0.name == name }
            ? Tap(on: account(of: name).taps) : nil
    }

    var status: IngestStatus {
        var status = IngestStatus(
            configured: configuration.table.configuration.tokens.map(\.name),
            accounts: accounts.withLock { $0 }.mapValues(\.totals), unauthenticated: unauthenticated.totals,
            now: time.now)
        addTransformsAndTags(to: &status)
        for key in configuration.table.configuration.server.bodyKeys.map(\.identifier) {
            status.openedBodies[key] = openedBodies.withLock { $0[key] } ?? 0
        }
        status.isDraining = isDraining
        status.bucketsWithCollidingRows = rowCollisions.count(in: configuration)
        status.requestMemoryBytes = memory.used
        status.requestMemoryLimit = memory.limit
        return status
    }

    private func addTransformsAndTags(to status: inout IngestStatus) {
        let (settings, accounts) = (configuration.table.configuration, accounts.withLock { $0 })
        for transform in settings.transforms { status.transforms[transform.name] = TransformCounts() }
        for account in accounts.values {
            account.transformCounts.withLock {
                for (name, counts) in $0 { status.transforms[name]?.add(counts) }
            }
        }
        for token in settings.tokens {
            status.series[token.name] = token.maxSeries.map {
                lines.series(ofToken: token.name).usage(of: $0, at: time.now)
            }
        }
        status.missingTags = settings.tokens.flatMap {
            accounts[$0.name]?.tagSightings.missingTags(of: $0) ?? []
        }
    }
}
