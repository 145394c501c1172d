import Glibc
import WeirPlatform

/// What a configuration can refer to outside its own text: environment variables and other files.
public struct HostEnvironment {
    public var variable: (_ name: String) -> String?
    public var contents: (_ path: String) throws(Errno) -> [UInt8]
    public var workingDirectory: String

    public init(
        variable: @escaping (String) -> String?, contents: @escaping (String) throws(Errno) -> [UInt8],
        workingDirectory: String
    ) {
        self.variable = variable
        self.contents = contents
        self.workingDirectory = workingDirectory
    }

    public static var system: HostEnvironment {
        HostEnvironment(
            variable: { name in
                // Shells know HOSTNAME but do not export it.
                getenv(name).map { String(cString: $0) }
                    ?? (name == "HOSTNAME" ? text { gethostname($0, $1) == 0 } : nil)
            },
            contents: { path throws(Errno) in
                do throws(FileError) { return try readFile(path) } catch { throw error.cause }
            },
            workingDirectory: text { getcwd($0, $1) != nil } ?? ".")
    }

    private static func text(from fill: (UnsafeMutablePointer<CChar>, Int) -> Bool) -> String? {
        var buffer = [CChar](repeating: 0, count: Int(PATH_MAX) + 1)
        guard fill(&buffer, Int(PATH_MAX)) else { return nil }
        return String(decoding: buffer.prefix { $0 != 0 }.map(UInt8.init(bitPattern:)), as: UTF8.self)
    }
}

/// Resolves a relative `path` against `folder`. `..` is kept, since it may follow a symbolic link.
func absolutePath(_ path: String, from folder: String) -> String {
    let whole = path.hasPrefix("/") ? path : folder + "/" + path
    return "/" + whole.split(separator: "/").filter { $0 != "." }.joined(separator: "/")
}
