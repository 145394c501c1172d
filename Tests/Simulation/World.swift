import Delivery
import Platform
import Rollup
import Simulated
import Spool

/// One run: clients write, the gateway's threads take turns at random, and faults strike. Then the
/// faults end, everything drains, and the oracle judges what the databases hold.
final class World: @unchecked Sendable {
    enum Actor: CaseIterable { case writer, housekeeper, rollup, courier, network }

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
    private func write() {
        let repeatable = oracle.requests.filter { $0.hasKey && (!$0.isAcknowledged || random.chance(0.03)) }
        guard repeatable.isEmpty || random.chance(0.5) else { return send(random.pick(repeatable)) }
        let request = Request(
            firstID: oracle.requests.count * 10, nowSeconds: Int(time.wallNanoseconds / 1_000_000_000),
            scenario: scenario,
            using: &random)
        oracle.requests.append(request)
        send(request)
    }

    private func send(_ request: Request) {
        guard let process else { return }
        attemptCount += 1
        let attempt = Request.Attempt(
            order: attemptCount, upstreams: settings.upstreams.map(\.name),
            hasExtraRule: settings.hasExtraRule)
        if !request.isAcknowledged { request.attempts.append(attempt) }
        request.isWaiting = true
        trace("send \(request.bucket) key=\(request.hasKey) \(request.points.map(\.line))")
        let id = request.points[0].id
        process.spool.submit([request.submission(upstreams: attempt.upstreams, rules: process.generation)]) {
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
            if outcome == .stored, request.isAcknowledged, !oracle.areKeysDamaged {
                violation = BrokenPromise(
                    description: "request \(request.points[0].id) was stored twice under one key")
            }
            if !request.isAcknowledged { coverage.note(.acknowledgedPoints, request.points.count) }
            request.acknowledgedAt = request.acknowledgedAt ?? attemptCount
        case .keyConflict:
            violation = BrokenPromise(description: "a faithful repeat got 422")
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
        if acting.isEmpty { mayInterleave = process.spool.refusal != .diskFailing }
        acting.append(actor)
        defer { acting.removeLast() }
        trace("\(acting)")
        switch actor {
        case .writer: process.spool.commitWaiting()
        case .housekeeper: process.spool.keepHouse()
        case .rollup:
            for _ in 0..<random.number(1...8) where !isDead && process.rollup.step() != .now { break }
        case .courier: step(random.pick(process.couriers), of: process)
        case .network:
            if !process.parcels.isEmpty {
                try carry(process.parcels.remove(at: random.number(0...process.parcels.count - 1)))
            }
        }
    }

    private func step(_ courier: Courier, of process: Process) {
        let parcels = courier.step().parcels
        if !isDead { process.parcels += parcels.map { (courier, $0) } }
        if !courier.status.heldBuckets.isEmpty { coverage.note(.heldBuckets) }
    }

    func carry(_ sent: (courier: Courier, parcel: Parcel)) throws {
        let name = sent.courier.upstream.name
        let result = try database(name).answer(sent.parcel, using: &random)
        if case .write(let payload) = sent.parcel.errand {
            trace(
                "\(name)/\(sent.parcel.bucket) \(result.map(\.status)) \(finishedLines(in: (try? payload.text()) ?? []))"
            )
        }
        if !isDead { sent.courier.finish(sent.parcel.id, with: result) }
    }

    private func ensureRunning() throws {
        while isDead || process == nil {
            if isDead { try bury() }
            do { process = try Process(in: self) } catch {
                trace("the start failed: \(error)")
                guard case .file = error else { throw BrokenPromise(description: "cannot start: \(error)") }
                disk.killProcess()
                if disk.capacityBytes != .max { disk.capacityBytes = .max }
            }
        }
    }

    /// An upstream that was forgotten by a reload whose checkpoint did not survive.
    func forgettable(in spool: Spool) -> String? {
        databases.keys.sorted().first { name in
            !settings.upstreams.contains { $0.name == name } && spool.ledger(of: name).pending > 0
        }
    }

    private func observe() throws {
        if let violation { throw violation }
        // A start that could not sync shows only what it is sure of.
        guard let process, !isDead, process.spool.refusal != .diskFailing else { return }
        for upstream in settings.upstreams {
            try oracle.observe(process.spool.ledger(of: upstream.name), of: upstream.name)
        }
    }

    /// With every fault gone, the gateway must finish by itself.
    private func drain() throws {
        trace("the faults end")
        if isDead { try bury() }
        (operationsToLive, diskErrorRate, disk.capacityBytes) = (nil, 0, .max)
        for database in databases.values { (database.mood, database.missingBuckets) = (.well, []) }
        try ensureRunning()
        guard let process else { return }

        var hasFlushed = false
        for _ in 0..<2000 {
            for request in oracle.requests
            where request.hasKey && !request.isAcknowledged && !request.isWaiting { send(request) }
            while process.spool.commitWaiting() == .zero {}
            for _ in 0..<100 where process.rollup.step() != .now { break }
            for _ in 0..<100 {
                for courier in process.couriers { step(courier, of: process) }
                guard !process.parcels.isEmpty else { break }
                while let sent = process.parcels.popLast() { try carry(sent) }
            }
            time.advance(by: .seconds(2))
            process.spool.keepHouse()
            try observe()

            guard !oracle.requests.contains(where: { $0.isWaiting || ($0.hasKey && !$0.isAcknowledged) })
            else { continue }
            if !hasFlushed {
                process.rollup.flush()
                hasFlushed = true
            } else if !process.rollup.isFlushing, process.spool.status.bytes == 0,
                process.couriers.allSatisfy({ $0.status.ledger.pending == 0 })
            {
                return try require(process.spool.refusal == nil, "an empty spool refuses writes")
            }
        }
        throw BrokenPromise(
            description:
                "it does not drain: \(process.spool.status) \(process.rollup.status) \(process.couriers.map(\.status.ledger))"
        )
    }
}
