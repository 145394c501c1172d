import WeirPlatform

/// Works out what a spool's folder holds. Making one changes nothing on disk.
struct Recovery {
    let files: CheckpointFiles
    let checkpoint: Checkpoint
    /// Both copies of the checkpoint were lost, and it was made up from the logs.
    let isRebuilt: Bool
    let points: Log
    let rows: Log
    let keysLog: Log
    private(set) var upstreamLogs: [LogName: Log] = [:]

    private let shelf: Shelf

    /// The segments on disk, before anything is known of them.
    struct Shelf {
        let directory: String
        let limits: Spool.Limits
        let disk: any Disk
        var segments: [LogName: [Segment]] = [:]

        func folder(of name: LogName) -> String { "\(directory)/\(name.folder)" }

        func log(_ name: LogName, tip: Tip, synced: Tip? = nil) -> Log {
            let kept = (segments[name] ?? []).filter { $0.start < tip.end }
            return Log(
                folder: folder(of: name), disk: disk, tuning: limits.tuning(of: name),
                segments: kept.map { Segment(start: $0.start, end: min($0.end, tip.end)) }, tip: tip,
                synced: synced ?? tip)
        }

        /// Calls `visit` with each whole record from `start` on, and where it ends.
        func scan(_ name: LogName, from start: Position, _ visit: (Record, Range<Position>) -> Void)
            throws(FileError)
        {
            var walker = LogWalker(log(name, tip: Tip(end: segments[name]?.last?.end ?? start)), from: start)
            while let step = try walker.next() {
                if case .record(let record, let position) = step { visit(record, position..<walker.position) }
            }
        }
    }

    init(directory: String, limits: Spool.Limits, disk: any Disk) throws(SpoolError) {
        files = try CheckpointFiles(in: directory, on: disk)
        var shelf = Shelf(directory: directory, limits: limits, disk: disk)
        for name in try SpoolError.wrap({ () throws(FileError) in try LogName.all(in: directory, on: disk) })
        {
            shelf.segments[name] = try Segment.all(in: shelf.folder(of: name), on: disk)
        }
        self.shelf = shelf
        isRebuilt = files.found == nil && shelf.segments.values.contains { !$0.isEmpty }
        do throws(FileError) {
            checkpoint = if let found = files.found { found } else { try Checkpoint(rebuiltFrom: shelf) }
            points = try Self.mainLog(.points, from: checkpoint.points, on: shelf)
            rows = try Self.mainLog(.rows, from: checkpoint.rows, on: shelf)
        } catch { throw .file(error) }
        keysLog = shelf.log(.keys, tip: Tip(end: checkpoint.keys.upperBound))
        for (upstream, progress) in checkpoint.upstreams {
            for (name, _, end) in progress.logs(of: upstream) {
                upstreamLogs[name] = shelf.log(
                    name, tip: Tip(end: end.position, totals: [.upstream(upstream): end.total]))
            }
        }
    }

    /// Takes in the records that came after the checkpoint. What follows the last whole one is a torn
    /// tail: it was never synced, so no client was told that it was stored.
    private static func mainLog(_ name: LogName, from saved: Tip, on shelf: Shelf) throws(FileError) -> Log {
        var (tip, synced) = (saved, saved)
        try shelf.scan(name, from: saved.end) { record, range in
            // A record is written only once the one before it is synced, so just the last is in doubt.
            synced = tip
            synced.end = range.lowerBound
            tip.advance(past: record, to: range.upperBound)
            tip.totals = tip.totals.filter { saved.totals[$0.key] != nil }
        }
        if let start = shelf.segments[name]?.last?.start, start > tip.end {
            tip.end = start
            synced = tip
        }
        return shelf.log(name, tip: tip, synced: synced)
    }

    /// Side logs, dead letters and keys are written ahead of the checkpoint that names them. What
    /// got ahead will be written again.
    func discardWhatTheCheckpointDoesNotName() throws(FileError) {
        try files.removeUnreadCopy()
        try points.spares.removeLeftovers()
        for (name, segments) in shelf.segments.sorted(by: { $0.key.folder < $1.key.folder }) {
            if case .main = name { continue }
            guard let log = name == .keys ? keysLog : upstreamLogs[name] else {
                try shelf.log(name, tip: Tip()).destroy()
                continue
            }
            for segment in segments where segment.start >= log.tip.end {
                try shelf.disk.remove(log.path(of: segment))
            }
        }
    }
}

extension Progress {
    /// Its own logs, and the part of each that is needed.
    func logs(of upstream: String) -> [(name: LogName, start: Cursor, end: Cursor)] {
        sides.map { (.side(upstream: upstream, $0.stream, id: $0.id), $0.cursor, $0.end) }
            + [(.dead(upstream: upstream), dead.start, dead.end)]
    }
}
