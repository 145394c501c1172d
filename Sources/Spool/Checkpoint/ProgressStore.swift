import WeirLineProtocol
import WeirPlatform

/// Owns the checkpoint in memory: the next one to be saved, and the last one that was.
///
/// Its lock may be held while a log's is taken, but never the other way round.
final class ProgressStore: Sendable {
    private struct State {
        /// As it would be saved now, apart from the tips, which the logs know.
        var current: Checkpoint
        var durable: Checkpoint
        var configuration = SpoolConfiguration(upstreams: [], rules: [])
        var isConfigurationDurable = false
        /// One for each configured upstream, summarised from its progress.
        var usage: [UpstreamUsage] = []
    }

    private static let maxKnownDamage = 256
    /// This many outdated rule sets are always kept, for requests that were under way during a reload.
    private static let spareRuleSets = 8

    private let logs: LogSet
    private let state: Locked<State>

    init(_ checkpoint: Checkpoint, logs: LogSet) {
        self.logs = logs
        state = Locked(State(current: checkpoint, durable: checkpoint))
    }

    var snapshot: Checkpoint { state.withLock { withTips($0.current) } }
    var durable: Checkpoint { state.withLock { $0.durable } }
    var configuration: SpoolConfiguration { state.withLock { $0.configuration } }
    /// Nothing is appended under a configuration until a checkpoint knows of it.
    var isConfigurationDurable: Bool { state.withLock { $0.isConfigurationDurable } }
    var usage: [UpstreamUsage] { state.withLock { $0.usage } }
    var rollupCursor: Cursor { state.withLock { $0.current.rollupCursor } }
    var rules: [Checkpoint.Rules] { state.withLock { $0.current.rules } }
    var corruptRecords: Int { state.withLock { $0.current.corruptRecords } }

    /// Tips are read after progress, so no cursor is ever past its log's tip.
    private func withTips(_ checkpoint: Checkpoint) -> Checkpoint {
        var checkpoint = checkpoint
        (checkpoint.points, checkpoint.rows) = (logs.points.tip, logs.rows.tip)
        return checkpoint
    }

    // MARK: Progress

    func progress(of upstream: String) -> Progress {
        state.withLock { $0.current.upstreams[upstream] ?? Progress() }
    }

    func ledger(of upstream: String) -> Ledger {
        state.withLock { state in
            guard let progress = state.durable.upstreams[upstream] else { return Ledger() }
            return Ledger(of: upstream, progress, tips: [logs.points.syncedTip, logs.rows.syncedTip])
        }
    }

    /// Returns whether that changed anything.
    func record(_ progress: Progress, of upstream: String) -> Bool {
        guard progress != self.progress(of: upstream) else { return false }
        // Summarising takes time for each bucket, so it is done outside the lock that the writer needs.
        var usage = UpstreamUsage(of: upstream, progress, logs: logs)
        return state.withLock { state in
            guard let index = state.usage.firstIndex(where: { $0.name == upstream }) else { return false }
            usage.dropsOldest = state.usage[index].dropsOldest
            (state.current.upstreams[upstream], state.usage[index]) = (progress, usage)
            return true
        }
    }

    /// Returns whether that changed anything.
    func advanceRollup(to cursor: Cursor) -> Bool {
        state.withLock { state in
            guard cursor.position > state.current.rollupCursor.position else { return false }
            state.current.rollupCursor = cursor
            return true
        }
    }

    /// Returns false if another reader has already met this damage.
    func count(_ damage: Checkpoint.Damage) -> Bool {
        state.withLock { state in
            guard !state.current.knownDamage.contains(damage) else { return false }
            state.current.knownDamage = state.current.knownDamage.suffix(Self.maxKnownDamage - 1) + [damage]
            state.current.corruptRecords += 1
            return true
        }
    }

    // MARK: Saving

    var isDirty: Bool {
        let (current, durable, isConfigurationDurable) = state.withLock {
            (withTips($0.current), $0.durable, $0.isConfigurationDurable)
        }
        return !isConfigurationDurable || current != durable || current.keysSavedBefore < current.points.end
    }

    /// The checkpoint to save, given how far idempotency keys have been copied to their log.
    func checkpoint(keys: Range<Position>, keysSavedBefore: Position) -> Checkpoint {
        state.withLock { state in
            (state.current.keys, state.current.keysSavedBefore) = (keys, keysSavedBefore)
            let needed = logs.points.tip.neededFrom(state.current.rollupCursor, by: .rollup)
            while state.current.rules.count > Self.spareRuleSets,
                state.current.rules[Self.spareRuleSets].since <= needed
            {
                state.current.rules.removeFirst()
            }
            return withTips(state.current)
        }
    }

    func markDurable(_ checkpoint: Checkpoint) {
        state.withLock { ($0.durable, $0.isConfigurationDurable) = (checkpoint, true) }
    }

    func markConfigurationUnsaved() { state.withLock { $0.isConfigurationDurable = false } }

    // MARK: Configuration

    /// No record may be appended, and no checkpoint saved, while this runs.
    func configure(_ configuration: SpoolConfiguration, forgetting forgotten: String?) throws(SpoolError) {
        try state.withLock { state throws(SpoolError) in
            var next = withTips(state.current)
            try next.setUpstreams(Set(configuration.upstreams.map(\.name)), forgetting: forgotten)
            next.setRules(configuration.rules)
            // The count outlives the alerts, so that a cursor of theirs never meets a total that has restarted.
            if configuration.hasAlerts, next.points.totals[.alerts] == nil { next.points.totals[.alerts] = 0 }
            logs.points.setTotals(next.points.totals)
            logs.rows.setTotals(next.rows.totals)
            (state.current, state.configuration) = (next, configuration)
            state.usage = configuration.upstreams.map { upstream in
                var usage = UpstreamUsage(
                    of: upstream.name, next.upstreams[upstream.name] ?? Progress(), logs: logs)
                usage.dropsOldest = upstream.dropsOldest
                return usage
            }
        }
    }
}

extension Checkpoint {
    fileprivate mutating func setRules(_ encoded: [UInt8]) {
        guard rules.last?.encoded != encoded else { return }
        let generation = RuleGeneration(number: (rules.last?.generation.number ?? 0) + 1)
        rules.append(Rules(generation: generation, since: points.end, encoded: encoded))
    }

    fileprivate mutating func setUpstreams(_ names: Set<String>, forgetting forgotten: String?)
        throws(SpoolError)
    {
        if let forgotten, upstreams[forgotten] == nil { throw .unknownUpstream(forgotten) }
        if let forgotten, names.contains(forgotten) { throw .stillConfigured(upstream: forgotten) }

        for (name, progress) in upstreams.sorted(by: { $0.key < $1.key }) where !names.contains(name) {
            let pending = Ledger(of: name, progress, tips: [points, rows]).pending
            guard pending == 0 || name == forgotten else {
                throw .pendingPoints(upstream: name, count: pending)
            }
            points.totals[.upstream(name)] = nil
            rows.totals[.upstream(name)] = nil
            if name == forgotten || progress.dead.points == 0 { upstreams[name] = nil }
        }
        for name in names where !isActive(name) {
            // An upstream that was kept for its dead letters continues its ledger.
            var progress = upstreams[name] ?? Progress()
            points.totals[.upstream(name)] = progress.settled
            rows.totals[.upstream(name)] = 0
            for stream in Stream.allCases {
                progress[stream] = Progress.Feed(cursor: tip(of: stream).cursor(of: .upstream(name)))
            }
            upstreams[name] = progress
        }
    }
}
