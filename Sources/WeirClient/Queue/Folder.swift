import Foundation

/// The queue's folder, held by a lock. All of the library's file I/O is here.
final class Folder: Sendable {
    struct Failure: Error, CustomStringConvertible {
        private let code: Int32
        private let action: String

        /// Reads `errno` before building the text can change it.
        init(action: @autoclosure () -> String) {
            code = errno
            self.action = action()
        }

        var isMissingFile: Bool { code == ENOENT }
        var description: String { "could not \(action): \(String(cString: strerror(code)))" }
    }

    private let url: URL
    private let lock: Int32

    /// Fails at once if another process has the folder.
    init(locking url: URL) throws {
        self.url = url
        do {
            try Self.make(url)
        } catch {
            throw WeirClient.SetupError("could not make \(url.path): \(error.localizedDescription)")
        }
        let lock = open(url.path, O_RDONLY | O_CLOEXEC)
        guard lock >= 0 else { throw Failure(action: "open \(url.path)") }
        if flock(lock, LOCK_EX | LOCK_NB) != 0, errno == EWOULDBLOCK {
            close(lock)
            throw WeirClient.SetupError(Self.inUseMessage(for: url))
        }
        self.lock = lock
    }

    static func inUseMessage(for url: URL) -> String {
        "another WeirClient uses \(url.path); give each its own folder"
    }

    deinit { close(lock) }

    /// Lets another client have the folder.
    func release() { _ = flock(lock, LOCK_UN) }

    func fileNames() throws -> [String] {
        try FileManager.default.contentsOfDirectory(atPath: url.path)
    }

    /// The file's first `limit` bytes, and its whole size.
    func read(_ name: String, limit: Int) throws -> (bytes: [UInt8], size: Int) {
        try withFile(name, flags: O_RDONLY) { file in
            let bytes = try file.read(upToCount: limit) ?? Data()
            return (Array(bytes), Int(clamping: try file.seekToEnd()))
        }
    }

    /// A write at offset 0 makes the file, and the folder too if the system has cleared it away.
    func write(_ bytes: [UInt8], to name: String, at offset: Int) throws {
        if offset == 0, !FileManager.default.fileExists(atPath: url.path) { try Self.make(url) }
        try withFile(name, flags: offset == 0 ? O_WRONLY | O_CREAT | O_TRUNC : O_WRONLY) { file in
            try file.seek(toOffset: UInt64(offset))
            try file.write(contentsOf: bytes)
        }
    }

    func sync(_ name: String) throws {
        try withFile(name, flags: O_RDONLY) { try $0.synchronize() }
    }

    /// Makes new, renamed and removed files stay so through a power cut.
    func syncNames() throws { try sync(".") }

    func move(_ name: String, to newName: String) throws {
        guard rename(path(name), path(newName)) == 0 else { throw Failure(action: "rename \(name)") }
    }

    func remove(_ name: String) throws {
        guard unlink(path(name)) == 0 || errno == ENOENT else { throw Failure(action: "remove \(name)") }
    }

    private static func make(_ url: URL) throws {
        try FileManager.default.createDirectory(at: url, withIntermediateDirectories: true)
        OperatingSystem.excludeFromBackup(url)
    }

    private func path(_ name: String) -> String { url.path + "/" + name }

    private func withFile<Result>(_ name: String, flags: Int32, _ body: (FileHandle) throws -> Result) throws
        -> Result
    {
        let descriptor = open(path(name), flags | O_CLOEXEC, 0o600)
        guard descriptor >= 0 else { throw Failure(action: "open \(name)") }
        defer { close(descriptor) }
        return try body(FileHandle(fileDescriptor: descriptor, closeOnDealloc: false))
    }
}
