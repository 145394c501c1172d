import WeirPlatform

/// The versions of the spool's format that can be read. Format 2 stores the token of each section.
enum FormatVersion: UInt32, CaseIterable, Comparable {
    case one = 1
    case two

    static let current = two

    static func < (left: Self, right: Self) -> Bool { left.rawValue < right.rawValue }
}

// Every segment and checkpoint starts with these 16 bytes.
//
//     offset  size  field
//          0     8  "weir-log" or "weir-chk"
//          8     4  format version
//         12     4  low half of the XXH3 of the 12 bytes before
//
// The checksum keeps a flipped bit from passing for a newer version, which would stop startup.
enum FileHeader: String {
    case segment = "weir-log"
    case checkpoint = "weir-chk"

    static let size = 16
    static let version = FormatVersion.current.rawValue

    func encoded(version: UInt32 = FileHeader.version) -> [UInt8] {
        var writer = ByteWriter(capacity: Self.size)
        writer.bytes += rawValue.utf8
        writer.fixed(version)
        writer.fixed(UInt32(truncatingIfNeeded: hash64(writer.bytes.span, seed: 0)))
        return writer.bytes
    }

    /// A damaged header passes: each record and checkpoint has its own checksum, and tells its own version.
    func refuseNewer(_ bytes: [UInt8], at path: String) throws(SpoolError) {
        var reader = ByteReader(bytes, offset: rawValue.utf8.count)
        guard let version = try? reader.fixed(UInt32.self), version > Self.version else { return }
        if bytes.starts(with: encoded(version: version)) {
            throw .newerFormat(path: path, version: Int(version))
        }
    }
}
