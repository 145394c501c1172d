import WeirPlatform

/// A disk in memory that keeps only what it has promised to. For one thread.
///
/// When power is lost, each unsynced write is kept, dropped or torn, and each name made or removed
/// since its folder was synced may go either way. As on Linux, a failed sync forgets that the writes
/// were dirty: they can still be read, but no later sync stores them.
public final class SimulatedDisk: Disk, @unchecked Sendable {
    public enum Operation: Sendable {
        case open, list, makeFolder, remove, rename, read, write, truncate, sync
    }

    fileprivate enum Change {
        case write([UInt8], offset: Int)
        case truncate(Int)

        func apply(to bytes: inout [UInt8]) {
            switch self {
            case .write(let new, let offset):
                bytes += [UInt8](repeating: 0, count: max(offset - bytes.count, 0))
                bytes.replaceSubrange(offset..<min(offset + new.count, bytes.count), with: new)
            case .truncate(let size):
                bytes = Array(bytes.prefix(size)) + [UInt8](repeating: 0, count: max(size - bytes.count, 0))
            }
        }
    }

    fileprivate final class Contents {
        var visible: [UInt8] = []
        var durable: [UInt8] = []
        var unsynced: [Change] = []
        weak var lockHolder: SimulatedFile?

        func make(_ change: Change) {
            change.apply(to: &visible)
            unsynced.append(change)
        }
    }

    /// Asked before each operation, which fails with the error that it returns. It may also do what
    /// other threads would do meanwhile.
    public var fault: (Operation, _ path: String) -> Errno? = { _, _ in nil }
    public var capacityBytes = Int.max
    /// Bytes that cannot be read.
    public var badSectors: [String: Range<Int>] = [:]

    private var files: [String: Contents] = [:]
    private var durableNames: [String: Contents] = [:]
    private var folders: Set<String> = []

    public init() {}

    public var paths: [String] { files.keys.sorted() }
    /// The files with changes that a power cut could lose.
    public var unsyncedPaths: [String] { files.filter { !$0.value.unsynced.isEmpty }.keys.sorted() }
    public var usedBytes: Int { files.values.reduce(0) { $0 + $1.visible.count } }

    public func contents(of path: String) -> [UInt8]? { files[path]?.visible }

    /// A snapshot of all that has been written, synced or not.
    public func copy() -> SimulatedDisk {
        let copy = SimulatedDisk()
        copy.files = files.mapValues { file in
            let contents = Contents()
            (contents.visible, contents.durable) = (file.visible, file.visible)
            return contents
        }
        (copy.durableNames, copy.folders) = (copy.files, folders)
        return copy
    }

    /// Changes a file behind weir's back, as a failing medium would.
    public func damage(_ path: String, _ change: (inout [UInt8]) -> Void) {
        guard let file = files[path] else { return }
        change(&file.visible)
        file.durable = file.visible
        file.unsynced = []
    }

    /// Ends the process but not the machine: locks go, and unsynced writes stay unsynced.
    public func killProcess() {
        for file in files.values { file.lockHolder = nil }
    }

    public func losePower(using random: inout some RandomNumberGenerator) {
        killProcess()
        for path in Set(files.keys).union(durableNames.keys).sorted() {
            if Bool.random(using: &random) { files[path] = durableNames[path] }
            guard let file = files[path] else { continue }
            for change in file.unsynced where Int.random(in: 0..<3, using: &random) > 0 {
                if case .write(let bytes, let offset) = change, Bool.random(using: &random) {
                    let cut = Int.random(in: 0...bytes.count, using: &random)
                    let keepsStart = Bool.random(using: &random)
                    let kept = Array(keepsStart ? bytes[..<cut] : bytes[cut...])
                    Change.write(kept, offset: keepsStart ? offset : offset + cut).apply(to: &file.durable)
                } else {
                    change.apply(to: &file.durable)
                }
            }
            file.visible = file.durable
            file.unsynced = []
        }
        durableNames = files
    }

    public func open(_ path: String, _ access: FileAccess) throws(FileError) -> any File {
        try check(.open, path)
        guard files[path] != nil || (access != .read && folders.contains(parentFolder(of: path))) else {
            throw FileError("open", path, .noSuchFile)
        }
        let contents = files[path] ?? Contents()
        files[path] = contents
        if access == .replace { contents.make(.truncate(0)) }
        return SimulatedFile(disk: self, path: path, contents: contents)
    }

    public func list(_ folder: String) throws(FileError) -> [String] {
        try check(.list, folder)
        return names(in: folder, among: Array(files.keys) + folders)
            .map { String(decoding: $0.utf8.dropFirst(folder.utf8.count + 1), as: UTF8.self) }.sorted()
    }

    public func makeFolder(_ path: String) throws(FileError) {
        try check(.makeFolder, path)
        var folder = path
        while folders.insert(folder).inserted { folder = parentFolder(of: folder) }
    }

    public func remove(_ path: String) throws(FileError) {
        try check(.remove, path)
        files[path] = nil
        folders.remove(path)
    }

    public func rename(_ path: String, to newPath: String) throws(FileError) {
        try check(.rename, path)
        guard let contents = files.removeValue(forKey: path) else {
            throw FileError("rename", path, .noSuchFile)
        }
        files[newPath] = contents
    }

    public func syncFolder(_ path: String) throws(FileError) {
        try check(.sync, path)
        for name in names(in: path, among: Array(files.keys) + durableNames.keys) {
            durableNames[name] = files[name]
        }
    }

    public func freeBytes(at path: String) -> Int { capacityBytes == .max ? .max : capacityBytes - usedBytes }

    private func names(in folder: String, among paths: [String]) -> [String] {
        let prefix = folder + "/"
        return paths.filter {
            $0.hasPrefix(prefix) && !$0.utf8.dropFirst(prefix.utf8.count).contains(UInt8(ascii: "/"))
        }
    }

    fileprivate func check(_ operation: Operation, _ path: String) throws(FileError) {
        if let error = fault(operation, path) { throw FileError("\(operation)", path, error) }
    }
}

private final class SimulatedFile: File, @unchecked Sendable {
    private let disk: SimulatedDisk
    private let path: String
    private let contents: SimulatedDisk.Contents

    init(disk: SimulatedDisk, path: String, contents: SimulatedDisk.Contents) {
        self.disk = disk
        self.path = path
        self.contents = contents
    }

    func size() -> Int { contents.visible.count }

    func read(at offset: Int, count: Int) throws(FileError) -> [UInt8] {
        try disk.check(.read, path)
        if disk.badSectors[path]?.overlaps(offset..<offset + count) == true {
            throw FileError("read", path, .inputOutput)
        }
        return Array(contents.visible.dropFirst(offset).prefix(count))
    }

    func write(_ span: Span<UInt8>, at offset: Int) throws(FileError) {
        let bytes = [UInt8](span)
        do throws(FileError) {
            try disk.check(.write, path)
            guard offset + bytes.count - contents.visible.count <= max(disk.freeBytes(at: path), 0) else {
                throw FileError("write", path, .noSpace)
            }
        } catch {
            if error.cause == .inputOutput || error.cause == .noSpace {
                let room = max(contents.visible.count - offset, 0).saturatingAdd(
                    max(disk.freeBytes(at: path), 0))
                contents.make(.write(Array(bytes.prefix(min(bytes.count / 2, room))), offset: offset))
            }
            throw error
        }
        contents.make(.write(bytes, offset: offset))
    }

    func truncate(to size: Int) throws(FileError) {
        try disk.check(.truncate, path)
        contents.make(.truncate(size))
    }

    func sync() throws(FileError) {
        do { try disk.check(.sync, path) } catch {
            if error.cause == .inputOutput { contents.unsynced = [] }
            throw error
        }
        for change in contents.unsynced { change.apply(to: &contents.durable) }
        contents.unsynced = []
    }

    /// Only weir removes files here, and never one that it is writing.
    let isDeleted = false

    func lock() -> Bool {
        if contents.lockHolder == nil { contents.lockHolder = self }
        return contents.lockHolder === self
    }
}
