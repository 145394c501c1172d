import Foundation

/// The queue's folder, once it is claimed. All reading and writing of its files is here.
struct Folder: Sendable {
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

    init(_ url: URL) { self.url = url }

    func excludeFromBackup() { OperatingSystem.excludeFromBackup(url) }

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
        if offset == 0, !FileManager.default.fileExists(atPath: url.path) { try make() }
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

    private func make() throws {
        try FileManager.default.createDirectory(at: url, withIntermediateDirectories: true)
        excludeFromBackup()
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
