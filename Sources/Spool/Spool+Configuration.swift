import WeirLineProtocol
import WeirPlatform

/// What the spool needs to know of an upstream.
public struct SpoolUpstream: Sendable {
    public var name: String
    public var dropsOldest: Bool
    public var takesRows: @Sendable (Bucket) -> Bool

    public init(
        name: String, dropsOldest: Bool = false,
        takesRows: @escaping @Sendable (Bucket) -> Bool = { _ in true }
    ) {
        self.name = name
        self.dropsOldest = dropsOldest
        self.takesRows = takesRows
    }
}

extension Spool {
    /// Sets the upstreams and the rollup rules, which are opaque here. Returns the rules' generation.
    ///
    /// A new upstream starts at the end of the logs. One that is left out with points pending makes
    /// this throw and change nothing, unless it is the one to forget.
    @discardableResult
    public func configure(
        upstreams: [SpoolUpstream], rules: [UInt8], forgetting forgotten: String? = nil
    ) throws(SpoolError) -> RuleGeneration {
        try reconfigure { state throws(SpoolError) in
            try setUpstreams(upstreams, forgetting: forgotten, in: &state)
            if state.checkpoint.rules.last?.encoded != rules {
                let generation = RuleGeneration(
                    number: (state.checkpoint.rules.last?.generation.number ?? 0) + 1)
                state.checkpoint.rules.append(
                    .init(generation: generation, since: points.tip.end, encoded: rules))
            }
        }
        return ruleGeneration
    }

    /// Discards all that is kept for an upstream, in a spool that no gateway is using. Returns how
    /// many points were pending.
    public func forget(_ name: String) throws(SpoolError) -> Int {
        let pending = ledger(of: name).pending
        try reconfigure { state throws(SpoolError) in
            let others = points.tip.totals.keys.filter { $0 != .rollup && $0.name != name }
            try setUpstreams(others.map { SpoolUpstream(name: $0.name) }, forgetting: name, in: &state)
        }
        if let error = state.withLock({ $0.checkpointError }) { throw .file(error) }
        return pending
    }

    /// Makes a change between records and between checkpoints, and saves it before the next record.
    private func reconfigure(_ change: (inout State) throws(SpoolError) -> Void) throws(SpoolError) {
        try writer.withLock { _ throws(SpoolError) in
            try rowsWriter.withLock { _ throws(SpoolError) in
                try housekeeper.withLock { housekeeper throws(SpoolError) in
                    try state.withLock(change)
                    housekeeper.hasLeftovers = true
                    // On a disk that refuses, delivery goes on, and writes wait for a later checkpoint.
                    do {
                        try save(with: &housekeeper.files)
                        free(includingLastSegments: false)
                    } catch {
                        state.withLock { $0.isConfigurationDurable = false }
                    }
                }
            }
        }
        wakeWatchers()
    }

    private func setUpstreams(
        _ upstreams: [SpoolUpstream], forgetting forgotten: String?, in state: inout State
    ) throws(SpoolError) {
        var now = snapshot(state)
        let names = Set(upstreams.map(\.name))
        if let forgotten, now.upstreams[forgotten] == nil { throw .unknownUpstream(forgotten) }
        if let forgotten, names.contains(forgotten) { throw .stillConfigured(upstream: forgotten) }

        for (name, progress) in now.upstreams.sorted(by: { $0.key < $1.key }) where !names.contains(name) {
            let pending = Ledger(of: name, progress, tips: [now.points, now.rows]).pending
            guard pending == 0 || name == forgotten else {
                throw .pendingPoints(upstream: name, count: pending)
            }
            now.points.totals[.upstream(name)] = nil
            now.rows.totals[.upstream(name)] = nil
            if name == forgotten || progress.dead.points == 0 { now.upstreams[name] = nil }
        }
        for name in names where !now.isActive(name) {
            // One that comes back for its dead letters goes on with its ledger.
            var progress = now.upstreams[name] ?? Progress()
            now.points.totals[.upstream(name)] = progress.settled
            now.rows.totals[.upstream(name)] = 0
            for stream in Stream.allCases {
                progress[stream] = Progress.Feed(cursor: now.tip(of: stream).cursor(of: .upstream(name)))
            }
            now.upstreams[name] = progress
        }
        points.setTotals(now.points.totals)
        rows.setTotals(now.rows.totals)
        (state.checkpoint, state.upstreams) = (now, upstreams)
    }
}
