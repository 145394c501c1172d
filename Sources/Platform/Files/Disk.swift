/// What weir asks of a file system, so that tests can hand in one that fails and loses power.
///
/// Nothing is durable until it is synced: a file's bytes by `File.sync`, and its name by `syncFolder`.
public protocol Disk: Sendable {
    func open(_ path: String, _ access: FileAccess) throws(FileError) -> any File
    /// The names in a folder, sorted. What is missing, or is a file, has none.
    func list(_ folder: String) throws(FileError) -> [String]
    /// Makes a folder and its parents, durably. It may exist already.
    func makeFolder(_ path: String) throws(FileError)
    /// Removes a file or an empty folder. It may be gone already.
    func remove(_ path: String) throws(FileError)
    /// Gives a file another name in its folder, replacing any file of that name.
    func rename(_ path: String, to newPath: String) throws(FileError)
    func syncFolder(_ path: String) throws(FileError)
    func freeBytes(at path: String) throws(FileError) -> Int
}

public enum FileAccess: Sendable {
    case read
    /// Reads and writes, making the file if it is missing.
    case write
    /// As `write`, but the file starts empty.
    case replace
}

/// An open file. It closes when the last reference goes.
public protocol File: AnyObject, Sendable {
    func size() throws(FileError) -> Int
    /// Fewer than `count` bytes come back only at the file's end.
    func read(at offset: Int, count: Int) throws(FileError) -> [UInt8]
    func write(_ bytes: Span<UInt8>, at offset: Int) throws(FileError)
    func truncate(to size: Int) throws(FileError)
    /// Returns once all earlier writes are on stable storage. After a failure they may be lost even
    /// though a later sync succeeds.
    func sync() throws(FileError)
    /// Takes the file's lock until it closes. Returns false if another holds it.
    func lock() throws(FileError) -> Bool
    /// It has no name any more, so its contents end when it closes.
    var isDeleted: Bool { get }
}

public struct FileError: Error, Equatable, Sendable, CustomStringConvertible {
    public let action: String
    public let path: String
    public let cause: Errno

    public init(_ action: String, _ path: String, _ cause: Errno) {
        self.action = action
        self.path = path
        self.cause = cause
    }

    public var description: String { "cannot \(action) \(path): \(cause)" }
}

/// The folder that holds `path`.
public func parentFolder(of path: String) -> String {
    var bytes = path.utf8[...]
    while bytes.count > 1, bytes.last == UInt8(ascii: "/") { bytes = bytes.dropLast() }
    guard let slash = bytes.lastIndex(of: UInt8(ascii: "/")) else { return "." }
    return slash == bytes.startIndex ? "/" : String(decoding: bytes[..<slash], as: UTF8.self)
}
