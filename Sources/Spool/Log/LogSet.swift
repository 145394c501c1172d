import WeirPlatform

/// The spool's open logs, and the disk space that they take.
final class LogSet: Sendable {
    private struct State {
        var limits: SpoolLimits
        /// Side logs and dead letters, each with its size as last counted.
        var upstreamLogs: [LogName: (log: Log, bytes: Int)] = [:]
        var sideBytes = 0
        var sideLogCount = 0
        var deadLetterBytes = 0

        /// Brings the totals up to date with one log. Nil removes it.
        mutating func count(_ log: Log?, named name: LogName) {
            let (before, after) = (upstreamLogs[name]?.bytes ?? 0, log?.bytes ?? 0)
            upstreamLogs[name] = log.map { ($0, after) }
            if case .side = name {
                sideBytes += after - before
                sideLogCount += after.signum() - before.signum()
            } else {
                deadLetterBytes += after - before
            }
        }
    }

    let points: Log
    let rows: Log
    let keys: Log
    private let folder: SpoolFolder
    private let state: Locked<State>
    private let unfinishedRecovery: Locked<Recovery?>

    init(_ recovery: Recovery, in folder: SpoolFolder, limits: SpoolLimits) {
        (points, rows, keys) = (recovery.points, recovery.rows, recovery.keysLog)
        self.folder = folder
        var state = State(limits: limits)
        for (name, log) in recovery.upstreamLogs { state.count(log, named: name) }
        self.state = Locked(state)
        unfinishedRecovery = Locked(recovery)
    }

    var limits: SpoolLimits { state.withLock { $0.limits } }
    /// What counts against `max_size`. Dead letters and keys have limits of their own.
    var usedBytes: Int { points.bytes + rows.bytes + sideBytes }
    var sideBytes: Int { state.withLock { $0.sideBytes + $0.sideLogCount * $0.limits.sideLogOverheadBytes } }
    var deadLetterBytes: Int { state.withLock { $0.deadLetterBytes } }

    subscript(stream: Stream) -> Log { stream == .points ? points : rows }

    /// A side log or a dead-letter log that does not exist yet is empty.
    subscript(name: LogName) -> Log {
        switch name {
        case .main(let stream): return self[stream]
        case .keys: return keys
        case .side(let upstream, _, _), .dead(let upstream, _):
            return state.withLock { state in
                if let log = state.upstreamLogs[name]?.log { return log }
                let tip = Tip(totals: [.upstream(upstream): 0])
                let log = Log(
                    folder: "\(folder.path)/\(name.folder)", disk: folder.disk,
                    tuning: state.limits.tuning(of: name), tip: tip, synced: tip)
                state.count(log, named: name)
                return log
            }
        }
    }

    func resize(to maxBytes: Int) {
        state.withLock { state in
            guard maxBytes != state.limits.maxBytes else { return }
            state.limits.maxBytes = maxBytes
            for stream in Stream.allCases { self[stream].retune(state.limits.tuning(of: .main(stream))) }
            for (name, entry) in state.upstreamLogs { entry.log.retune(state.limits.tuning(of: name)) }
        }
    }

    /// Appends to a side log or a dead-letter log.
    func append(_ draft: Log.Draft, to name: LogName) throws(FileError) {
        try finishRecovery()
        let log = self[name]
        try log.append(draft)
        state.withLock { $0.count(log, named: name) }
    }

    /// Clears away what a crash left behind. A failing disk may delay that, and then no checkpoint is
    /// saved and no side log or dead letter is written until it is done.
    func finishRecovery() throws(FileError) {
        try unfinishedRecovery.withLock { recovery throws(FileError) in
            try recovery?.discardWhatTheCheckpointDoesNotName()
            recovery = nil
        }
    }

    /// Frees the parts of side logs and dead-letter logs that `checkpoint` no longer needs.
    func releaseUpstreamLogs(by checkpoint: Checkpoint) throws(FileError) {
        var starts: [LogName: Position] = [:]
        for (upstream, progress) in checkpoint.upstreams {
            for (name, start, _) in progress.logs(of: upstream) { starts[name] = start.position }
        }
        let shrinking = state.withLock { Array($0.upstreamLogs) }.filter { name, entry in
            starts[name].map { entry.log.bytes(before: $0) > 0 } ?? !checkpoint.mayYetName(name)
        }
        // Sorted, so that a simulation repeats exactly.
        for (name, (log, _)) in shrinking.sorted(by: { $0.value.log.folder < $1.value.log.folder }) {
            if let start = starts[name] {
                defer { state.withLock { $0.count(log, named: name) } }
                try log.release(before: start, includingLast: true)
            } else {
                try log.destroy()
                state.withLock { $0.count(nil, named: name) }
            }
        }
    }
}

extension Checkpoint {
    /// An upstream's own log is created before the checkpoint that first names it.
    fileprivate func mayYetName(_ log: LogName) -> Bool {
        switch log {
        case .side(let upstream, _, let id), .dead(let upstream, let id):
            upstreams[upstream].map { id >= $0.nextLogID } ?? false
        case .main, .keys:
            true
        }
    }
}
