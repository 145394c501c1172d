import Glibc

/// An error number from a system call.
public struct Errno: Error, Hashable, Sendable, CustomStringConvertible {
    public let code: Int32

    public init(code: Int32) { self.code = code }

    /// The error of this thread's last failed call.
    public static var current: Errno { Errno(code: errno) }

    public static let noSuchFile = Errno(code: ENOENT)
    public static let noSpace = Errno(code: ENOSPC)
    public static let inputOutput = Errno(code: EIO)
    public static let wouldBlock = Errno(code: EWOULDBLOCK)

    public var description: String { String(cString: strerror(code)) }
}
