import WeirDelivery
import WeirLineProtocol
import WeirPlatform
import WeirRollup
import WeirSimulated
import WeirSpool

/// One run: clients write, the gateway's threads take turns at random, and faults strike. Then the
/// faults end, everything drains, and the oracle judges what the databases hold.
final class World: Machine, @unchecked Sendable, Simulation {
    enum Actor: CaseIterable { case writer, checkpointer, rollup, sender, network }

    let scenario: Scenario
    let disk = SimulatedDisk()
    let store = SimulatedRollupStore()
    let time = SimulatedTime()
    let logger: Logger
    var random: SeededRandom
    var settings: Settings
    var coverage = Coverage()
    var oracle = Oracle()
    var databases: [String: Database] = [:]
    var process: Process?

    /// Disk operations until the process dies, in the middle of whatever it is doing.
    var operationsToLive: Int?
    var isDead = false
    var diskErrorRate = 0.0
    /// Those that are in the middle of a turn, outermost first.
    var acting: [Actor] = []
    /// Whether another thread may take a turn during this one's sync.
    var mayInterleave = false
    /// Found where it could not be thrown.
    var violation: (any Error)?
    private let isTracing: Bool
    private var attemptCount = 0

    init(seed: UInt64, isTracing: Bool) {
        var random = SeededRandom(seed: seed)
        scenario = Scenario(using: &random)
        settings = Settings(scenario, using: &random)
        self.random = random
        self.isTracing = isTracing
        logger = isTracing ? Logger(format: .text, time: time) { print("    \($0)") } : .silent
        disk.fault = { [unowned self] in diskFault(in: $0, of: $1) }
        store.commitFault = { [unowned self] in storeFault() }
    }

    func trace(_ event: @autoclosure () -> String) { if isTracing { print(event()) } }

    func database(_ name: String) -> Database {
        let database = databases[name] ?? Database()
        databases[name] = database
        return database
    }

    var description: String { "\(scenario)" }

    func run() throws {
        for _ in 0..<random.number(60...300) {
            try ensureRunning()
            switch random.number(0...99) {
            case 0..<16: write()
            case 16..<24: time.advance(by: .milliseconds(random.pick([50, 300, 2000, 12_000])))
            case 24..<32: try injectFault()
            case 32: process?.rollup.flush()
            default: try turn(of: random.pick(Actor.allCases))
            }
            try observe()
        }
        try drain()
        guard let process else { throw BrokenPromise(description: "the gateway does not start") }
        try oracle.judge(self, spool: process.spool)
        coverage.add(oracle.coverage)
    }

    // MARK: Clients

    /// A client with a key sends again until it is acknowledged, and now and then even after that.
    func write() {
        let repeatable = oracle.requests.filter { $0.hasKey && (!$0.isAcknowledged || random.chance(0.03)) }
        guard repeatable.isEmpty || random.chance(0.5) else { return send(random.pick(repeatable)) }
        let request = Request(
            firstID: oracle.requests.count * 10, nowSeconds: Int(time.wallNanoseconds / 1_000_000_000),
            scenario: scenario,
            using: &random)
        oracle.requests.append(request)
        send(request)
    }

    func send(_ request: Request) {
        guard let process else { return }
        attemptCount += 1
        let attempt = Request.Attempt(
            order: attemptCount, upstreams: settings.upstreams.map(\.name),
            hasExtraRule: settings.hasExtraRule)
        if !request.isAcknowledged { request.attempts.append(attempt) }
        request.isWaiting = true
        trace("send \(request.bucket) key=\(request.hasKey) \(request.points.map(\.line))")
        let id = request.points[0].id
        process.spool.writer.submit([
            request.submission(upstreams: attempt.upstreams, rules: process.generation)
        ]) {
            [unowned self] in
            answer(oracle.requests[id / 10], attempt, with: $0[0])
        }
    }

    private func answer(_ request: Request, _ attempt: Request.Attempt, with outcome: WriteOutcome) {
        guard !isDead else { return }
        trace("answer \(request.points[0].id): \(outcome)")
        request.isWaiting = false
        switch outcome {
        case .stored, .repeated:
            if outcome != .stored { coverage.note(.repeatedKeys) }
            // While the key log cannot be written, a key's only copy is in its record, which may be damaged.
            if outcome == .stored, request.isAcknowledged, oracle.isDamaged, scenario.has(.diskErrors) {
                oracle.areKeysDamaged = true
            }
            if outcome == .stored, request.isAcknowledged, !oracle.areKeysDamaged {
                violation = BrokenPromise(
                    description: "request \(request.points[0].id) was stored twice under one key")
            }
            if !request.isAcknowledged { coverage.note(.acknowledgedPoints, request.points.count) }
            request.acknowledgedAt = request.acknowledgedAt ?? attemptCount
        case .keyConflict, .overtaken:
            violation = BrokenPromise(description: "a faithful repeat was answered with \(outcome)")
        case .refused(let refusal):
            coverage.note(.refusedWrites)
            // Only a failing disk leaves it open whether the request was stored.
            if refusal != .diskFailing { request.attempts.removeAll { $0.order == attempt.order } }
        }
    }

    // MARK: The gateway

    func turn(of actor: Actor) throws {
        guard let process, !isDead else { return }
        // While its configuration is not durable, a thread may hold locks that another would wait for.
        if acting.isEmpty { mayInterleave = process.spool.writer.refusal != .diskFailing }
        acting.append(actor)
        defer { acting.removeLast() }
        trace("\(acting)")
        switch actor {
        case .writer: process.spool.writer.commitWaiting()
        case .checkpointer: process.spool.checkpointer.checkpointIfDue()
        case .rollup:
            for _ in 0..<random.number(1...8) where !isDead && process.rollup.step() != .now { break }
        case .sender: step(random.pick(process.senders), of: process)
        case .network:
            if !process.requests.isEmpty {
                try carry(process.requests.remove(at: random.number(0...process.requests.count - 1)))
            }
        }
    }

    /// A sender runs only when its thread would, so a missed wake-up shows. Returns whether it ran.
    @discardableResult
    private func step(_ sender: UpstreamSender, of process: Process) -> Bool {
        let name = sender.upstream.name
        guard process.alarms.withLock({ $0[name].map { $0 <= time.now } ?? true }) else { return false }
        process.alarms.withLock { $0[name] = Instant(nanoseconds: .max) }
        let (requests, wakeAt) = sender.step()
        process.alarms.withLock { if $0[name] != nil, let wakeAt { $0[name] = wakeAt } }
        if !isDead {
            process.requests += requests.map {
                SentRequest($0, by: sender)
            }
        }
        if !sender.status.heldBuckets.isEmpty { coverage.note(.heldBuckets) }
        return true
    }

    func carry(_ sent: SentRequest) throws {
        let name = sent.sender.upstream.name
        let verdict = try sent.step.run { try database(name).answer($0, using: &random) }
        trace(
            "\(name)/\(sent.request.bucket) \(verdict) \(finishedLines(in: (try? sent.request.payload.text()) ?? []))"
        )
        if !isDead { sent.sender.finish(sent.request.id, with: verdict) }
        process?.alarms.withLock { $0[name] = nil }
    }

    func ensureRunning() throws {
        while isDead || process == nil {
            if isDead { try endProcess() }
            do { process = try Process(on: self, settings) } catch {
                trace("startup failed: \(error)")
                guard case .file = error else { throw BrokenPromise(description: "cannot start: \(error)") }
                disk.killProcess()

            }
        }
    }

    private func observe() throws {
        if let violation { throw violation }
        // A startup that could not sync shows only what it is sure of.
        guard let process, !isDead, process.spool.writer.refusal != .diskFailing else { return }
        for upstream in settings.upstreams {
            try oracle.observe(process.spool.upstream(upstream.name).ledger, of: upstream.name)
        }
    }

    /// Lets every thread do all that it can, and then two seconds pass.
    func settle(_ process: Process) throws {
        while process.spool.writer.commitWaiting() == .zero {}
        for _ in 0..<100 where process.rollup.step() != .now { break }
        var steps = 0
        while process.senders.map({ step($0, of: process) }).contains(true) || !process.requests.isEmpty {
            while let sent = process.requests.popLast() { try carry(sent) }
            steps += 1
            try require(steps < 5000, "a sender never rests")
        }
        time.advance(by: .seconds(2))
        process.spool.checkpointer.checkpointIfDue()
        try observe()
    }
}
