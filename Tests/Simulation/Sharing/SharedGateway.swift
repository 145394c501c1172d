import WeirConfig
import WeirDelivery
import WeirHTTPClient
import WeirPlatform
import WeirRollup
import WeirSimulated
import WeirSpool

/// One run of a bully beside a bystander. The disk works and time passes evenly, so that delays can be judged.
final class SharedGateway: Machine, Simulation {
    private struct Configuration: GatewaySettings {
        let limits: SpoolLimits
        let rollupLimits: RollupLimits
        let upstreams: [Upstream]
        let tokenCount = 2
        let rules = RuleSet(rules: [
            RollupRule(
                measurement: Glob("m*"), window: .seconds(Bystander.windowSeconds), by: ["k"], fields: ["*"],
                stats: [.count], name: "{measurement}_rows", grace: .seconds(1), reviseEvery: .seconds(1),
                reviseFor: .seconds(3600))
        ])
    }

    private static let tick = Duration.milliseconds(200)
    /// What each thread gets done in a tick, so that work for the bully takes time.
    private static let stepsPerTick = 40

    let disk = SimulatedDisk()
    let store = SimulatedRollupStore()
    let time = SimulatedTime()
    let logger: Logger
    var random: SeededRandom
    private(set) var coverage = Coverage()
    private(set) var bully: Bully
    private let bystander: Bystander
    private let writingTicks: Int
    private let isTracing: Bool
    private let settings: Configuration
    private var onTheWire: [(sent: SentRequest, answerAt: Instant)] = []

    init(seed: UInt64, isTracing: Bool) {
        var random = SeededRandom(seed: ~seed)
        bully = Bully(using: &random)
        // Most runs are short, so that many seeds are cheap. The long ones fill the spool.
        writingTicks = random.pick([10, 10, 10, 20, 40, 100])
        bystander = Bystander(time: time, writingFor: Self.tick * writingTicks, using: &random)
        let upstream = Upstream(
            name: "first", url: "", api: .v1, compression: .none, batchBytes: random.pick([2000, 100_000]),
            timeout: .seconds(8), whenFull: random.chance(0.15) ? .dropOldest : .reject)
        // The smaller state holds several times what the bystander needs.
        var rollupLimits = RollupLimits(
            memoryBytes: random.pick([20_000, 1 << 20]), stateBytes: random.pick([12_000, 1 << 30]))
        rollupLimits.sideLaneBytes = random.pick([6000, 8 << 20])
        settings = Configuration(
            limits: SpoolLimits(
                maxBytes: random.pick([60_000, 120_000]), minFreeBytes: 0, deadLetterBytes: 4000,
                idempotencyKeys: 10),
            rollupLimits: rollupLimits,
            upstreams: [upstream])
        (self.random, self.isTracing) = (random, isTracing)
        logger = isTracing ? Logger(format: .text, time: time) { print("    \($0)") } : .silent
    }

    var description: String { "\(bully)" }

    func run() throws {
        var process = try Process(on: self, settings)
        var killAt = random.chance(0.3) ? random.number(0...writingTicks) : .max
        for tick in 0... {
            let isWriting = tick < writingTicks
            guard isWriting || !bystander.hasAllItsData else { break }
            if tick >= killAt, !bystander.isWaiting {
                disk.killProcess()
                store.close()
                (onTheWire, killAt) = ([], .max)
                process = try Process(on: self, settings)
            }
            // The bully goes on while the bystander waits for its last rows.
            sendBullysRequests(to: process)
            if isWriting, tick % 2 == 0 {
                bystander.write(to: process.spool, rules: process.generation, using: &random)
            }
            // A write that waits for room wakes the other threads at once.
            for _ in 0..<8 where try !runThreads(of: process) { break }
            time.advance(by: Self.tick)
            if isTracing { trace(process) }
            try bystander.check()
        }
        process.senders[0].save()
        try bystander.checkDeadLetters(in: process.spool)
        coverage.note(.evictedDeadLetters, process.senders[0].status.lostDeadLetterPoints)
    }

    private func trace(_ process: Process) {
        let status = process.spool.status
        let folders = ["points", "rows"].map { folder in
            disk.paths.filter { $0.hasPrefix("/spool/\(folder)/") }.count
        }
        print(
            "\(status.bytes) of \(status.maxBytes) bytes, \(status.heldBytes) in side logs, \(folders) segments, "
                + "refused \(status.refusedTokens), \(process.senders[0].status.ledger)")
    }

    private func sendBullysRequests(to process: Process) {
        let seconds = Int(time.wallNanoseconds / 1_000_000_000)
        // The simulation has one thread.
        nonisolated(unsafe) let this = self
        process.spool.writer.submit(
            bully.requests(nowSeconds: seconds, rules: process.generation, using: &random)
        ) {
            this.coverage.note(.writesOverShare, $0.count { $0 == .refused(.overShare) })
            this.coverage.note(.writesToHeldBuckets, $0.count { $0 == .refused(.bucketHeld) })
        }
    }

    /// Returns whether a write is waiting for room.
    private func runThreads(of process: Process) throws -> Bool {
        var wait: Duration? = .zero
        while wait == .zero { wait = process.spool.writer.commitWaiting() }
        for _ in 0..<Self.stepsPerTick where process.rollup.step() != .now { break }
        let sender = process.senders[0]
        for _ in 0..<Self.stepsPerTick {
            let due = onTheWire.filter { $0.answerAt <= time.now }
            onTheWire.removeAll { $0.answerAt <= time.now }
            for (sent, _) in due { sender.finish(sent.request.id, with: try sent.step.run(through: answer)) }
            let (requests, wakeAt) = sender.step()
            onTheWire += requests.map { (SentRequest($0, by: sender), time.now + latency(of: $0)) }
            if wakeAt.map({ $0 > time.now }) ?? true { break }
        }
        process.spool.checkpointer.checkpointIfDue()
        return wait != nil
    }

    // MARK: The upstream

    private func latency(of request: UpstreamRequest) -> Duration {
        guard request.bucket != Bystander.bucket else { return Self.tick }
        switch bully.treatment(ofBucket: request.bucket.name[...]) {
        case .hanging: return settings.upstreams[0].timeout
        case .slow: return .milliseconds(900 + ((try? request.payload.text().count) ?? 0))
        case .healthy, .missing, .failing, .forbidden, .throttled: return Self.tick
        }
    }

    private func answer(_ request: OutgoingRequest) throws -> Result<Reply, NoReply> {
        let bucket = request.url.drop { $0 != "=" }.dropFirst().prefix { $0 != "&" }
        let isOwn = bucket == Bystander.bucket.name
        let isOut = bystander.outage?.contains(time.now) == true
        switch isOwn ? (isOut ? .missing : .healthy) : bully.treatment(ofBucket: bucket) {
        case .missing: return .error(404, "database not found")
        case .failing: return .error(500, "engine is closed")
        case .forbidden: return .error(401, "authorization failed")
        case .throttled: return .success(Reply(status: 429, retryAfter: .seconds(60)))
        case .hanging: return .failure(NoReply(.timeout, "timed out"))
        case .healthy, .slow: break
        }
        let lines = request.body.reduce([], +).split(separator: UInt8(ascii: "\n"))
        if lines.contains(where: { $0.starts(with: "poison".utf8) }) { return .error(400, "no") }
        if let bad = lines.first(where: { $0.starts(with: "unparsable".utf8) }) {
            let quoted = String(decoding: bad.prefix { $0 != UInt8(ascii: "\"") }, as: UTF8.self)
            return .error(400, "unable to parse '\(quoted)': invalid field format")
        }
        for line in lines where isOwn { try bystander.received(Substring(decoding: line, as: UTF8.self)) }
        return .success(Reply(status: 204))
    }
}
