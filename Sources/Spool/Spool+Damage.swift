import WeirPlatform

extension Spool {
    private static let mostDamagedFiles = 64
    private static let mostDamagedFileBytes = 4 << 20
    private static let mostKnownDamage = 256

    /// Counts a damaged stretch of a log, and copies it to `damaged/` for whoever wants to look.
    func setAside(_ range: Range<Position>, of name: LogName) {
        let label = name.folder.split(separator: "/").joined(separator: "-") + "-\(range.lowerBound.offset)"
        let isNew = state.withLock { state in
            let damage = Checkpoint.Damage(log: name.folder, position: range.lowerBound)
            guard !state.checkpoint.knownDamage.contains(damage) else { return false }
            state.checkpoint.knownDamage =
                state.checkpoint.knownDamage.suffix(Self.mostKnownDamage - 1) + [damage]
            state.checkpoint.corruptRecords += 1
            return true
        }
        guard isNew else { return }
        let size = range.upperBound - range.lowerBound
        logger.error(
            "skipped a damaged part of the spool",
            ["log": name.folder, "position": "\(range.lowerBound.offset)", "bytes": "\(size)"])

        // The copy is a courtesy, so a disk that refuses it stops nothing.
        let log = log(named: name)
        let folder = "\(directory)/damaged"
        guard case .segment(let segment) = log.source(at: range.lowerBound),
            let kept = try? disk.list(folder), kept.count < Self.mostDamagedFiles,
            let bytes = try? disk.open(log.path(of: segment), .read)
                .read(
                    at: segment.fileOffset(of: range.lowerBound), count: min(size, Self.mostDamagedFileBytes))
        else { return }
        try? disk.makeFolder(folder)
        try? disk.open("\(folder)/\(label)", .replace).write(bytes.span, at: 0)
    }
}
