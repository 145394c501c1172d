import CWeirSystem
import Glibc

/// The real file system.
public struct SystemDisk: Disk {
    public init() {}

    public func open(_ path: String, _ access: FileAccess) throws(FileError) -> any File {
        switch access {
        case .read: try SystemFile(path, flags: O_RDONLY)
        case .write: try SystemFile(path, flags: O_RDWR | O_CREAT)
        case .replace: try SystemFile(path, flags: O_RDWR | O_CREAT | O_TRUNC)
        }
    }

    public func list(_ folder: String) throws(FileError) -> [String] {
        guard let stream = opendir(folder) else {
            if errno == ENOENT || errno == ENOTDIR { return [] }
            throw FileError("list", folder, .current)
        }
        defer { closedir(stream) }
        var names: [String] = []
        while true {
            errno = 0
            guard let entry = readdir(stream) else { break }
            let name = String(cString: weir_entry_name(entry))
            if name != ".", name != ".." { names.append(name) }
        }
        guard errno == 0 else { throw FileError("list", folder, .current) }
        return names.sorted()
    }

    public func makeFolder(_ path: String) throws(FileError) {
        let parent = parentFolder(of: path)
        if access(parent, F_OK) != 0, parent != path { try makeFolder(parent) }
        let isNew = mkdir(path, 0o750) == 0
        guard isNew || errno == EEXIST else { throw FileError("make the folder", path, .current) }
        // An existing folder is synced too, since whoever made it may have died before doing so.
        do { try syncFolder(parent) } catch { if isNew || error.cause.code != EACCES { throw error } }
    }

    public func remove(_ path: String) throws(FileError) {
        guard Glibc.remove(path) == 0 || errno == ENOENT else { throw FileError("remove", path, .current) }
    }

    public func rename(_ path: String, to newPath: String) throws(FileError) {
        guard Glibc.rename(path, newPath) == 0 else { throw FileError("rename", path, .current) }
    }

    public func syncFolder(_ path: String) throws(FileError) {
        let folder = try SystemFile(path, flags: O_RDONLY | O_DIRECTORY)
        try folder.call("sync") { fsync($0) }
    }

    public func freeBytes(at path: String) throws(FileError) -> Int {
        var info = statvfs()
        guard statvfs(path, &info) == 0 else { throw FileError("measure", path, .current) }
        let (bytes, overflow) = info.f_bavail.multipliedReportingOverflow(by: info.f_frsize)
        return overflow ? .max : Int(clamping: bytes)
    }
}

private final class SystemFile: File {
    private let path: String
    private let descriptor: Int32

    init(_ path: String, flags: Int32) throws(FileError) {
        self.path = path
        descriptor = try retrying("open", path) { Glibc.open(path, flags | O_CLOEXEC, 0o640) }
    }

    deinit { close(descriptor) }

    @discardableResult
    func call<Result: SignedInteger>(_ action: String, _ body: (Int32) -> Result) throws(FileError) -> Result
    {
        try retrying(action, path) { body(descriptor) }
    }

    func size() throws(FileError) -> Int {
        var info = stat()
        try call("measure") { fstat($0, &info) }
        return Int(info.st_size)
    }

    var isDeleted: Bool {
        var info = stat()
        return (try? call("measure") { fstat($0, &info) }) != nil && info.st_nlink == 0
    }

    func read(at offset: Int, count wanted: Int) throws(FileError) -> [UInt8] {
        var failure: FileError?
        let bytes = [UInt8](unsafeUninitializedCapacity: wanted) { buffer, count in
            while count < wanted, let start = buffer.baseAddress {
                do throws(FileError) {
                    let got = try call("read") { pread($0, start + count, wanted - count, offset + count) }
                    if got == 0 { return }
                    count += got
                } catch {
                    failure = error
                    return
                }
            }
        }
        if let failure { throw failure }
        return bytes
    }

    func write(_ bytes: Span<UInt8>, at offset: Int) throws(FileError) {
        var written = 0
        while written < bytes.count {
            let rest = bytes.extracting(written..<bytes.count)
            written += try rest.withUnsafeBytes { rest throws(FileError) in
                try call("write") { pwrite($0, rest.baseAddress, rest.count, offset + written) }
            }
        }
    }

    func truncate(to size: Int) throws(FileError) { try call("truncate") { ftruncate($0, size) } }

    func sync() throws(FileError) { try call("sync") { fdatasync($0) } }

    func lock() throws(FileError) -> Bool {
        do { try call("lock") { flock($0, LOCK_EX | LOCK_NB) } } catch {
            guard error.cause == .wouldBlock else { throw error }
            return false
        }
        return true
    }
}

/// Runs a system call again for as long as a signal interrupts it.
private func retrying<Result: SignedInteger>(
    _ action: String, _ path: String, _ call: () -> Result
) throws(FileError) -> Result {
    while true {
        let result = call()
        if result >= 0 { return result }
        guard errno == EINTR else { throw FileError(action, path, .current) }
    }
}

/// All of a small file, such as a configuration. It may be a pipe.
public func readFile(_ path: String, limit: Int = 16 << 20) throws(FileError) -> [UInt8] {
    let file = try SystemFile(path, flags: O_RDONLY)
    var contents: [UInt8] = []
    var piece = [UInt8](repeating: 0, count: 16 << 10)
    while true {
        let count = try file.call("read") { Glibc.read($0, &piece, 16 << 10) }
        if count == 0 { return contents }
        guard count <= limit - contents.count else { throw FileError("read", path, Errno(code: EFBIG)) }
        contents += piece[..<count]
    }
}
