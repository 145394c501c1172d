import WeirConfig
import WeirDelivery
import WeirPlatform
import WeirRollup
import WeirSimulated
import WeirSpool

/// One machine of several, with a gateway that can die at any disk operation.
final class Node: Machine {
    struct Settings: GatewaySettings {
        var limits: SpoolLimits
        var upstreams: [Upstream]
        var rollups: [RollupRule]
        let rollupLimits = RollupLimits()
        let tokenCount = 1

        var rules: RuleSet { RuleSet(rules: rollups) }
    }

    /// Not an error of the disk's, so the simulated one neither writes nor forgets anything for it.
    private static let processIsGone = Errno(code: 108)

    let disk: SimulatedDisk
    let store = SimulatedRollupStore()
    let time: SimulatedTime
    let logger: Logger
    let settings: Settings
    var random: SeededRandom
    private(set) var process: Process?
    /// Disk operations until the process dies.
    var operationsToLive: Int?
    var isDead = false
    var diskErrorRate = 0.0
    /// What other threads do during a sync.
    var duringSync: () -> Void = {}

    init(
        _ settings: Settings, disk: SimulatedDisk = SimulatedDisk(), time: SimulatedTime, logger: Logger,
        seed: UInt64
    ) {
        (self.settings, self.disk, self.time, self.logger) = (settings, disk, time, logger)
        random = SeededRandom(seed: seed)
        disk.fault = { [unowned self] operation, _ in fault(in: operation) }
        store.commitFault = { [unowned self] in isDead ? .failsBefore : nil }
    }

    /// Nil while it is dead.
    var running: Process? { isDead ? nil : process }

    /// Starts the process, if it has died or has never run. Returns whether it had to.
    @discardableResult
    func ensureRunning() throws -> Bool {
        guard running == nil else { return false }
        while running == nil {
            (process, isDead, operationsToLive) = (nil, false, nil)
            store.close()
            if random.chance(0.7) { disk.losePower(using: &random) } else { disk.killProcess() }
            do { process = try Process(on: self, settings) } catch {
                guard case .file = error else { throw BrokenPromise(description: "cannot start: \(error)") }
            }
        }
        return true
    }

    /// Gives one thread a turn, and returns the requests that it makes.
    func turn() -> [SentRequest] {
        guard let process = running else { return [] }
        switch random.number(0...5) {
        case 0, 1: process.spool.writer.commitWaiting()
        case 2: process.spool.checkpointer.checkpointIfDue()
        case 3: for _ in 0..<8 where !isDead && process.rollup.step() != .now { break }
        default: return send()
        }
        return []
    }

    /// Lets every thread do all that it can, and returns the requests that they make.
    func work() -> [SentRequest] {
        guard let process = running else { return [] }
        while process.spool.writer.commitWaiting() == .zero {}
        for _ in 0..<100 where process.rollup.step() != .now { break }
        process.spool.checkpointer.checkpointIfDue()
        return send()
    }

    var isDrained: Bool {
        guard let process = running else { return false }
        return !process.rollup.isFlushing && process.spool.status.bytes == 0
            && process.senders.allSatisfy { $0.status.ledger.pending == 0 }
    }

    private func send() -> [SentRequest] {
        guard let sender = running?.senders.first else { return [] }
        let requests = sender.step().requests
        return isDead ? [] : requests.map { SentRequest($0, by: sender) }
    }

    private func fault(in operation: SimulatedDisk.Operation) -> Errno? {
        if operation == .sync, running != nil { duringSync() }
        if let left = operationsToLive { (operationsToLive, isDead) = (left - 1, isDead || left <= 0) }
        if isDead { return Self.processIsGone }
        return (operation == .sync || operation == .write) && random.chance(diskErrorRate)
            ? .inputOutput : nil
    }
}
