import WeirDelivery
import WeirPlatform
import WeirRollup
import WeirSpool

extension World {
    /// With every fault gone, the gateway must finish by itself.
    func drain() throws {
        trace("the faults end")
        if isDead { try endProcess() }
        (operationsToLive, diskErrorRate, disk.capacityBytes) = (nil, 0, .max)
        try ensureRunning()
        guard let process else { return }
        if scenario.has(.lostBuckets) { try deliverPastABrokenBucket(process) }
        fixUpstreams()

        var hasFlushed = false
        for _ in 0..<2000 {
            let unanswered = oracle.requests.filter { $0.isWaiting || ($0.hasKey && !$0.isAcknowledged) }
            for request in unanswered where !request.isWaiting { send(request) }
            try settle(process)
            guard unanswered.isEmpty else { continue }
            if !hasFlushed {
                process.rollup.flush()
                hasFlushed = true
            } else if !process.rollup.isFlushing, process.spool.status.bytes == 0,
                process.senders.allSatisfy({ $0.status.ledger.pending == 0 })
            {
                return try require(process.spool.writer.refusal == nil, "an empty spool refuses writes")
            }
        }
        throw BrokenPromise(
            description: "it does not drain: \(process.spool.status) \(process.senders.map(\.status.ledger))"
        )
    }

    private func fixUpstreams() {
        for database in databases.values { (database.behavior, database.missingBuckets) = (.healthy, []) }
    }

    /// Promise 5: while one bucket stays broken, the others' points still arrive.
    private func deliverPastABrokenBucket(_ process: Process) throws {
        fixUpstreams()
        let (broken, first) = (Settings.buckets[1], database("first"))
        if random.chance(0.5) { first.behavior = .oneBucketFails } else { first.missingBuckets = [broken] }
        let awaited = oracle.requests.filter { $0.isAcknowledged && $0.bucket != broken }.map {
            $0.points[0].id
        }
        for _ in 0..<200 {
            let mayLose = oracle.isDamaged || process.spool.upstream("first").ledger.dropped > 0
            if mayLose || first.storedIDs.isSuperset(of: awaited) { return }
            try settle(process)
        }
        throw BrokenPromise(description: "a broken bucket holds up the others: \(process.spool.status)")
    }
}
