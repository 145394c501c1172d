import Foundation

/// One client's turn with a folder. Taking it never waits.
///
/// A file lock keeps other processes out. The clients of this process share that lock and one serial queue, so
/// one that was just released writes its last points before the next one reads the folder.
struct FolderClaim: Sendable {
    /// The same for every path that leads to a folder.
    private struct Identity: Hashable {
        let device: dev_t
        let inode: ino_t
    }

    private struct Turns {
        /// The descriptor that holds the file lock.
        let lock: Int32
        let serial = DispatchQueue(label: "weir.client", qos: .utility)
        var isClaimed = false
        /// The clients that have not finished closing.
        var clients = 0
    }

    private static let turnsByFolder = Locked<[Identity: Turns]>([:])

    let folder: Folder
    let serial: DispatchQueue
    private let identity: Identity

    /// Makes the folder if it is missing.
    init(_ url: URL) throws {
        guard url.isFileURL else { throw WeirClient.SetupError("queueDirectory is not a file URL") }
        do {
            try FileManager.default.createDirectory(at: url, withIntermediateDirectories: true)
        } catch {
            throw WeirClient.SetupError("could not make \(url.path): \(error.localizedDescription)")
        }
        var status = stat()
        let descriptor = open(url.path, O_RDONLY | O_CLOEXEC)
        guard descriptor >= 0, fstat(descriptor, &status) == 0 else {
            defer { if descriptor >= 0 { close(descriptor) } }
            throw WeirClient.SetupError(Folder.Failure(action: "open \(url.path)").description)
        }
        let identity = Identity(device: status.st_dev, inode: status.st_ino)
        guard let serial = Self.turnsByFolder.withLock({ Self.claim(&$0[identity], descriptor) }) else {
            throw WeirClient.SetupError("another WeirClient uses \(url.path); give each its own folder")
        }
        (self.folder, self.serial, self.identity) = (Folder(url), serial, identity)
    }

    /// Keeps `descriptor` as the lock, or else closes it. Returns nil if the folder is in use.
    private static func claim(_ turns: inout Turns?, _ descriptor: Int32) -> DispatchQueue? {
        // A file system that has no locks is used without one.
        if turns == nil, flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK {
            turns = Turns(lock: descriptor)
        } else {
            close(descriptor)
        }
        guard turns?.isClaimed == false else { return nil }
        turns?.isClaimed = true
        turns?.clients += 1
        return turns?.serial
    }

    /// Lets another client of this process claim the folder at once. `lastWork` runs before any of that
    /// client's work, and before the file lock is given up.
    func release(after lastWork: @escaping @Sendable () -> Void) {
        Self.turnsByFolder.withLock { all in
            all[identity]?.isClaimed = false
            serial.async {
                lastWork()
                Self.turnsByFolder.withLock { Self.leave(&$0[identity]) }
            }
        }
    }

    private static func leave(_ turns: inout Turns?) {
        turns?.clients -= 1
        guard turns?.clients == 0, let lock = turns?.lock else { return }
        // Closing alone would leave the lock with any child process that is just being started.
        _ = flock(lock, LOCK_UN)
        close(lock)
        turns = nil
    }
}
