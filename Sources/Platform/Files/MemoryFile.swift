import CWeirSystem
import Glibc

/// A private copy of a file, in memory, for a library that opens files only by their path.
public final class MemoryFile {
    private let descriptor: Int32

    public init(copying source: String, limit: Int) throws(FileError) {
        let file = try SystemDisk().open(source, .read)
        let size = try file.size()
        guard size <= limit else { throw FileError("read", source, Errno(code: EFBIG)) }
        let copy = weir_memory_file()
        guard copy >= 0 else { throw FileError("copy", source, .current) }
        descriptor = copy
        for offset in stride(from: 0, to: size, by: 1 << 20) {
            let piece = try file.read(at: offset, count: min(1 << 20, size - offset))
            guard pwrite(copy, piece, piece.count, offset) == piece.count else {
                throw FileError("copy", source, .current)
            }
        }
    }

    deinit { close(descriptor) }

    /// Valid for as long as this is kept. What has been opened or mapped through it outlasts it.
    public var path: String { "/proc/self/fd/\(descriptor)" }
}
