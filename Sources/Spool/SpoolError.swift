import WeirPlatform

public enum SpoolError: Error, Equatable, CustomStringConvertible {
    case file(FileError)
    case inUse(directory: String)
    case newerFormat(path: String, version: Int)
    case full
    case pendingPoints(upstream: String, count: Int)
    case unknownUpstream(String)
    case stillConfigured(upstream: String)

    public var description: String {
        switch self {
        case .file(let error):
            error.description
        case .inUse(let directory):
            "another weir is using \(directory); stop it, or give this one a spool.dir of its own"
        case .newerFormat(let path, let version):
            "\(path) has format version \(version), from a newer weir; this one reads up to "
                + "\(FileHeader.version) and has left the spool untouched"
        case .full:
            "the spool has reached max_size"
        case .pendingPoints(let upstream, let count):
            "the upstream \(upstream) is not in the configuration but has \(count) points pending; put it "
                + "back until they are delivered, or discard them with `weir spool forget \(upstream)`"
        case .unknownUpstream(let name):
            "the spool has no upstream named \(name)"
        case .stillConfigured(let upstream):
            "the upstream \(upstream) is still in the configuration; take it out first"
        }
    }

    public static func wrap<Value>(_ work: () throws(FileError) -> Value) throws(SpoolError) -> Value {
        do { return try work() } catch { throw .file(error) }
    }
}
