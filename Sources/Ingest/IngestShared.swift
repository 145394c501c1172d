import Synchronization
import WeirConfig
import WeirHTTP
import WeirPlatform
import WeirRouting
import WeirSpool

/// What requests need of the spool.
protocol WriteStore: Sendable {
    var refusal: Refusal? { get }
    /// The most text that is stored or refused as one, unless a request has more.
    var groupTextBytes: Int { get }
    func submit(_ submissions: [Submission], completion: @escaping @Sendable ([WriteOutcome]) -> Void)
}

extension Spool: WriteStore {}

/// What requests need of their loop.
protocol RequestLoop: Sendable {
    func execute(_ task: @escaping @Sendable () -> Void)
    func yield(to task: @escaping () -> Void)
}

extension EventLoop: RequestLoop {}

/// What the loops of the client port share. It lasts as long as the process.
final class Intake: Sendable {
    /// All that a reload swaps.
    struct Routing {
        let version: Int
        let table: RoutingTable
        let rules: RuleGeneration
    }

    let store: any WriteStore
    let time: any TimeSource
    let logger: Logger
    let memory: MemoryBudget
    let lines = SharedLineState()
    /// Counts the requests that showed no known secret.
    let strangers: TokenAccount

    private let loops: Int
    private let loopsStarted = Atomic(0)
    private let current: Locked<Routing>
    /// Lets a loop see that nothing has changed without taking the lock.
    private let currentVersion = Atomic(0)
    private let draining = Atomic(false)
    /// A token that leaves the configuration keeps its account, so that totals by cause never fall.
    private let accounts = Locked<[String: TokenAccount]>([:])

    init(
        table: RoutingTable, rules: RuleGeneration, loops: Int, store: any WriteStore, time: any TimeSource,
        logger: Logger
    ) {
        (self.loops, self.store, self.time, self.logger) = (loops, store, time, logger)
        memory = MemoryBudget(limit: table.configuration.server.maxInFlight)
        strangers = TokenAccount(name: nil, loops: loops, memory: memory)
        current = Locked(Routing(version: 0, table: table, rules: rules))
    }

    var routing: Routing { current.withLock { $0 } }
    var routingVersion: Int { currentVersion.load(ordering: .acquiring) }
    var isDraining: Bool { draining.load(ordering: .sequentiallyConsistent) }

    /// Each loop calls this once, for its place among the tallies of an account.
    func takeLoopIndex() -> Int { loopsStarted.add(1, ordering: .relaxed).oldValue }

    func update(table: RoutingTable, rules: RuleGeneration) {
        current.withLock { routing in
            routing = Routing(version: routing.version + 1, table: table, rules: rules)
            currentVersion.store(routing.version, ordering: .releasing)
        }
    }

    func startDraining() { draining.store(true, ordering: .sequentiallyConsistent) }

    func account(of name: String) -> TokenAccount {
        accounts.withLock { accounts in
            let account = accounts[name] ?? TokenAccount(name: name, loops: loops, memory: memory)
            accounts[name] = account
            return account
        }
    }

    func tap(token name: String) -> Tap? {
        routing.table.configuration.tokens.contains { $0.name == name }
            ? Tap(on: account(of: name).taps) : nil
    }

    var status: IngestStatus {
        var status = IngestStatus()
        for token in routing.table.configuration.tokens { status.tokens[token.name] = TokenTotals() }
        for account in accounts.withLock({ Array($0.values) }) + [strangers] {
            // Read under the lock: a copy would share its storage with the loop that goes on counting.
            for tally in account.tallies { tally.withLock { status.add($0, ofToken: account.name) } }
        }
        status.keepNewestRefusals()
        status.isDraining = isDraining
        status.requestMemoryBytes = memory.used
        status.requestMemoryLimit = memory.limit
        return status
    }
}

/// What is kept for one token, across loops and reloads.
final class TokenAccount: Sendable {
    let name: String?
    let memory: MemoryBudget
    let limiter = Locked(RateLimiter())
    let taps = TapList()
    /// One for each loop, so that only a snapshot ever waits for one.
    let tallies: [Locked<Tally>]

    init(name: String?, loops: Int, memory all: MemoryBudget) {
        self.name = name
        memory = MemoryBudget(limit: all.limit / 2, within: all)
        tallies = (0..<loops).map { _ in Locked(Tally()) }
    }
}
