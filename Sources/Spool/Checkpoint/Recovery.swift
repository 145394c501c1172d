import WeirPlatform

/// Works out what a spool's folder holds. Creating one changes nothing on disk.
struct Recovery {
    let files: CheckpointFiles
    let checkpoint: Checkpoint
    /// Both copies of the checkpoint were lost, and it was rebuilt from the logs.
    let isRebuilt: Bool
    let points: Log
    let rows: Log
    let keysLog: Log
    private(set) var upstreamLogs: [LogName: Log] = [:]

    private let inventory: SegmentInventory

    /// The segments on disk, before anything is known of them.
    struct SegmentInventory {
        let directory: String
        let limits: SpoolLimits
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

    init(directory: String, limits: SpoolLimits, disk: any Disk) throws(SpoolError) {
        files = try CheckpointFiles(in: directory, on: disk)
        var inventory = SegmentInventory(directory: directory, limits: limits, disk: disk)
        for name in try SpoolError.wrap({ () throws(FileError) in try LogName.all(in: directory, on: disk) })
        {
            inventory.segments[name] = try Segment.all(in: inventory.folder(of: name), on: disk)
        }
        self.inventory = inventory
        isRebuilt = files.found == nil && inventory.segments.values.contains { !$0.isEmpty }
        do throws(FileError) {
            checkpoint = if let found = files.found { found } else { try Checkpoint(rebuiltFrom: inventory) }
            points = try Self.mainLog(.points, from: checkpoint.points, on: inventory)
            rows = try Self.mainLog(.rows, from: checkpoint.rows, on: inventory)
        } catch { throw .file(error) }
        keysLog = inventory.log(.keys, tip: Tip(end: checkpoint.keys.upperBound))
        for (upstream, progress) in checkpoint.upstreams {
            for (name, _, end) in progress.logs(of: upstream) {
                upstreamLogs[name] = inventory.log(
                    name, tip: Tip(end: end.position, totals: [.upstream(upstream): end.total]))
            }
        }
    }

    /// Takes in the records that came after the checkpoint. What follows the last whole one is a torn
    /// tail: it was never synced, so no client was told that it was stored.
    private static func mainLog(_ name: LogName, from saved: Tip, on inventory: SegmentInventory)
        throws(FileError) -> Log
    {
        var (tip, synced) = (saved, saved)
        try inventory.scan(name, from: saved.end) { record, range in
            // A record is written only once the one before it is synced, so just the last is in doubt.
            synced = tip
            synced.end = range.lowerBound
            tip.advance(past: record, to: range.upperBound)
            tip.totals = tip.totals.filter { saved.totals[$0.key] != nil }
        }
        if let start = inventory.segments[name]?.last?.start, start > tip.end {
            tip.end = start
            synced = tip
        }
        return inventory.log(name, tip: tip, synced: synced)
    }

    /// Side logs, dead letters and keys are written ahead of the checkpoint that names them. What
    /// got ahead will be written again.
    func discardWhatTheCheckpointDoesNotName() throws(FileError) {
        try files.removeUnreadCopy()
        try points.spares.removeLeftovers()
        for (name, segments) in inventory.segments.sorted(by: { $0.key.folder < $1.key.folder }) {
            if case .main = name { continue }
            guard let log = name == .keys ? keysLog : upstreamLogs[name] else {
                try inventory.log(name, tip: Tip()).destroy()
                continue
            }
            for segment in segments where segment.start >= log.tip.end {
                try inventory.disk.remove(log.path(of: segment))
            }
        }
    }
}
