import WeirPlatform

/// Counts damaged parts of logs, and copies each to `damaged/` for an operator to inspect.
struct DamageReporter: Sendable {
    private static let maxFiles = 64
    private static let maxFileBytes = 4 << 20

    let logs: LogSet
    let progress: ProgressStore
    let folder: SpoolFolder
    let logger: Logger

    /// A reader that reports here whatever damage it skips.
    func reader(of name: LogName, for consumer: Consumer, from cursor: Cursor) -> LogReader {
        LogReader(logs[name], for: consumer, from: cursor) { report($0, in: name) }
    }

    private func report(_ range: Range<Position>, in name: LogName) {
        guard progress.count(Checkpoint.Damage(log: name.folder, position: range.lowerBound)) else { return }
        let size = range.upperBound - range.lowerBound
        logger.error(
            "skipped a damaged part of the spool",
            ["log": name.folder, "position": "\(range.lowerBound.offset)", "bytes": "\(size)"])

        // Nothing depends on the copy, so a disk that refuses it stops nothing.
        let (log, disk, copies) = (logs[name], folder.disk, "\(folder.path)/damaged")
        guard case .segment(let segment) = log.source(at: range.lowerBound),
            let kept = try? disk.list(copies), kept.count < Self.maxFiles,
            let bytes = try? disk.open(log.path(of: segment), .read)
                .read(at: segment.fileOffset(of: range.lowerBound), count: min(size, Self.maxFileBytes))
        else { return }
        let label = name.folder.split(separator: "/").joined(separator: "-") + "-\(range.lowerBound.offset)"
        try? disk.makeFolder(copies)
        try? disk.open("\(copies)/\(label)", .replace).write(bytes.span, at: 0)
    }
}
