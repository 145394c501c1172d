import WeirPlatform

/// The files of a busy log's freed segments, kept to become its next ones.
///
/// Overwriting a file costs a third of growing one, and deleting one can hold up the disk's syncs. The old
/// records in a spare do no harm: each is valid only at its old position, and a log's positions never repeat.
final class Spares: Sendable {
    private static let suffix = ".spare"
    private static let maxFiles = 4

    private let folder: String
    private let disk: any Disk
    private let paths = Locked<[String]>([])

    init(in folder: String, on disk: any Disk) { (self.folder, self.disk) = (folder, disk) }

    /// Takes a freed segment's file out of the log.
    func keepOrRemove(_ path: String) throws(FileError) {
        let spare = path + Self.suffix
        guard paths.withLock({ $0.count < Self.maxFiles }), (try? disk.rename(path, to: spare)) != nil else {
            return try disk.remove(path)
        }
        // Or else a crash could bring the old name back, over new contents.
        do { try disk.syncFolder(folder) } catch {
            try? disk.remove(spare)
            throw error
        }
        paths.withLock { $0.append(spare) }
    }

    /// Moves a spare to `path`. False if there is none.
    func move(to path: String) -> Bool {
        guard let spare = paths.withLock({ $0.popLast() }) else { return false }
        let isMoved = (try? disk.rename(spare, to: path)) != nil
        if !isMoved { try? disk.remove(spare) }
        return isMoved
    }

    func removeAll() throws(FileError) {
        while let spare = paths.withLock({ $0.popLast() }) {
            do { try disk.remove(spare) } catch {
                paths.withLock { $0.append(spare) }
                throw error
            }
        }
    }

    /// Removes those that an earlier process left. They are never used, since a crash may have put back
    /// the name of one that already holds records for the log's next positions.
    func removeLeftovers() throws(FileError) {
        for name in try disk.list(folder) where name.hasSuffix(Self.suffix) {
            try disk.remove("\(folder)/\(name)")
        }
    }
}
