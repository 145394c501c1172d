import WeirPlatform
import WeirSimulated
import WeirSpool

extension World {
    /// Not an error of the disk's, so the simulated one neither writes nor forgets anything for it.
    private static let processIsGone = Errno(code: 108)

    func injectFault() throws {
        let fault = random.pick(Scenario.Fault.allCases + [.crashes, .upstreamFailures, .preallocation])
        guard scenario.has(fault) else { return }
        let database = database(random.pick(settings.upstreams).name)
        trace("fault: \(fault)")
        switch fault {
        case .crashes:
            operationsToLive = random.number(0...random.pick([3, 12, 40]))
        case .diskErrors:
            diskErrorRate = random.pick([0, 0, 0.05, 0.3, 1])
        case .fullDisk:
            disk.capacityBytes = random.chance(0.5) ? .max : disk.usedBytes + random.number(0...500)
        case .bitFlips:
            flipBit()
        case .clockJumps:
            coverage.note(.clockJumps)
            time.jumpWallClock(by: .seconds(random.number(-300...300)))
        case .reloads:
            reload()
        case .upstreamFailures, .dropOldest:
            database.behavior = random.chance(0.3) ? .healthy : random.pick(Database.Behavior.allCases)
            if random.chance(0.2) { database.maxBodyBytes = 300 }
        case .lostBuckets:
            database.missingBuckets.formSymmetricDifference([random.pick(Settings.buckets)])
        case .preallocation:
            try reachPreallocation()
        case .refusedLines, .smallSpool, .smallRollup:
            break
        }
    }

    func diskFault(in operation: SimulatedDisk.Operation, of path: String) -> Errno? {
        if operation == .sync { interleave() }
        if operation == .rename, path.hasSuffix(".spare") { coverage.note(.reusedSegments) }
        if operation == .sync, disk.isPreallocated(path) { coverage.note(.preallocatedSyncs) }
        if diesNow() { return Self.processIsGone }
        // Startup has to read its files; it is the other operations that it must get by without.
        let isNeededToStart = process == nil && operation != .sync && operation != .write
        guard diskErrorRate > 0, random.chance(isNeededToStart ? min(diskErrorRate, 0.02) : diskErrorRate)
        else { return nil }
        trace("    \(operation) \(path) fails")
        coverage.note(.diskErrors)
        return .inputOutput
    }

    func storeFault() -> SimulatedRollupStore.CommitFault? {
        let wasDead = isDead
        guard diesNow() || (diskErrorRate > 0 && random.chance(diskErrorRate)) else { return nil }
        return wasDead
            ? SimulatedRollupStore.CommitFault.allCases.first
            : random.pick(SimulatedRollupStore.CommitFault.allCases)
    }

    private func diesNow() -> Bool {
        if let left = operationsToLive { (operationsToLive, isDead) = (left - 1, left <= 0) }
        return isDead
    }

    /// A sync takes long, and the other threads do not wait for it.
    private func interleave() {
        guard mayInterleave, acting.count == 1 else { return }
        for _ in 0..<random.pick([0, 0, 1, 4]) {
            let actor = random.pick(Actor.allCases)
            let sharesThread = [actor, acting[0]].allSatisfy { $0 == .sender || $0 == .network }
            guard actor != acting[0], !sharesThread else { continue }
            do { try turn(of: actor) } catch { violation = error }
        }
    }

    /// Ends the process. Its requests that were on their way may still arrive.
    func endProcess() throws {
        for sent in process?.requests ?? [] where random.chance(0.5) { try carry(sent) }
        (process, isDead, operationsToLive) = (nil, false, nil)
        store.close()
        for request in oracle.requests { request.isWaiting = false }
        let losesPower = random.chance(0.7)
        trace(losesPower ? "POWER CUT" : "KILLED")
        coverage.note(losesPower ? .powerCuts : .kills)
        if losesPower, disk.isWritingInPreallocatedSpace { coverage.note(.powerCutsInPreallocatedSpace) }
        if losesPower { disk.losePower(using: &random) } else { disk.killProcess() }
        if scenario.has(.crashes), random.chance(0.2) { operationsToLive = random.number(0...30) }
    }

    private func reload() {
        guard let process else { return }
        var next = settings
        next.change(using: &random)
        let leaving = next.second == nil ? settings.second : nil
        // The file has changed whether or not the process lives to apply it.
        if let name = next.second { _ = database(name) }
        do {
            try process.reload(next, forgetting: random.chance(0.5) ? leaving : nil, on: self)
            if next.windowSeconds != settings.windowSeconds { oracle.hasWindowChanged = true }
            settings = next
            coverage.note(.reloads)
        } catch {
            trace("the reload was refused: \(error)")
        }
    }

    /// Damage to the newest record, before any checkpoint has seen it, looks just like a torn tail. So
    /// a checkpoint comes first.
    private func flipBit() {
        guard (try? process?.spool.checkpointer.checkpoint()) != nil else { return }
        coverage.note(.bitFlips)
        oracle.isDamaged = true
        guard random.chance(0.85) else { return store.flipBit(using: &random) }
        let path = random.pick(disk.paths)
        trace("a bit flips in \(path)")
        if path.hasPrefix("/spool/keys") { oracle.areKeysDamaged = true }
        let isCheckpoint = path.hasPrefix("/spool/checkpoint")
        disk.damage(path) { bytes in
            guard !bytes.isEmpty else { return }
            bytes[random.number(0...(isCheckpoint ? 100 : bytes.count - 1))] ^= 1 << random.number(0...7)
        }
        // A copy of the checkpoint is read only at startup.
        if isCheckpoint || random.chance(0.5) { (isDead, operationsToLive) = (true, nil) }
    }
}
