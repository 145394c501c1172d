import WeirPlatform

/// The spool's folder, which this process has locked for itself.
struct SpoolFolder: Sendable {
    let path: String
    let disk: any Disk
    private let lockFile: any File

    init(locking path: String, on disk: any Disk) throws(SpoolError) {
        (self.path, self.disk) = (path, disk)
        let locked = try SpoolError.wrap { () throws(FileError) -> (any File)? in
            // The folder's own name needs no sync if it is not new, and a failing disk must not stop startup.
            if try disk.list(path).isEmpty { try disk.makeFolder(path) }
            let file = try disk.open("\(path)/lock", .write)
            return try file.lock() ? file : nil
        }
        guard let locked else { throw .inUse(directory: path) }
        lockFile = locked
    }

    /// Set once somebody has deleted the folder. Writes to its open files would still succeed, and be lost.
    var deletionError: FileError? {
        lockFile.isDeleted ? FileError("use the deleted folder", path, .noSuchFile) : nil
    }
}
