import WeirLineProtocol

/// What the comments of an `influx_inspect export` file say about the lines that follow them.
///
///     # INFLUXDB EXPORT: 1677-09-21T00:12:43Z - 2262-04-11T23:47:16Z
///     # DDL
///     CREATE DATABASE house WITH NAME autogen
///     # DML
///     # CONTEXT-DATABASE:house
///     # CONTEXT-RETENTION-POLICY:autogen
struct ExportContext {
    /// `db/rp`, or `db` if no policy is named. Nil before any database is.
    private(set) var bucket: Bucket?
    /// The file has `influx_inspect`'s heading, so its timestamps are in nanoseconds.
    private(set) var hasHeading = false
    private var isInDDL = false
    private var database: String?
    private var policy = ""

    /// Reads a comment or a blank line. Returns what is wrong with it, if anything is.
    mutating func read(comment line: ArraySlice<UInt8>) -> String? {
        guard let hash = line.firstIndex(of: UInt8(ascii: "#")) else { return nil }
        let parts = line[(hash + 1)...].split(
            separator: UInt8(ascii: ":"), maxSplits: 1, omittingEmptySubsequences: false)
        let label = String(decoding: Self.trimmed(parts[0].prefix(64)), as: UTF8.self).uppercased()
        switch (label, parts.count) {
        case ("INFLUXDB EXPORT", 2): hasHeading = true
        case ("DDL", 1): isInDDL = true
        case ("DML", 1): isInDDL = false
        case ("CONTEXT-DATABASE", 2), ("CONTEXT-RETENTION-POLICY", 2):
            guard let name = String(validating: Self.trimmed(parts[1]), as: UTF8.self), !name.contains("/"),
                Bucket(name).isValidName || (name.isEmpty && label != "CONTEXT-DATABASE")
            else {
                return "\(label) needs a name of up to 255 bytes of UTF-8, with no slash or control character"
            }
            if label == "CONTEXT-DATABASE" { database = name } else { policy = name }
            bucket = database.map { Bucket(policy.isEmpty ? $0 : "\($0)/\(policy)") }
            isInDDL = false
        default: break
        }
        return nil
    }

    /// What is wrong with a line that looks like a `# CONTEXT-` line and is not one. To pass over it would send
    /// its section to the bucket of the section before.
    static func damage(in line: ArraySlice<UInt8>) -> String? {
        let byteOrderMark = "\u{FEFF}".utf8
        let label = line.drop(while: byteOrderMark.contains).prefix(96).prefix { !":=\n".utf8.contains($0) }
        guard label.contains(where: { !(32..<127).contains($0) && !"\t\r".utf8.contains($0) }),
            label.indices.contains(where: { label[$0...].starts(with: "CONTEXT-".utf8) })
        else { return nil }
        let shown = String(decoding: label, as: UTF8.self).showingInvisibles
        return "this CONTEXT line has a stray character, in \"\(shown)\"; remove it"
    }

    /// Whether a line that is not line protocol is one of the file's DDL statements.
    func isDDL(_ line: ArraySlice<UInt8>) -> Bool {
        guard isInDDL else { return false }
        let start = String(decoding: Self.trimmed(line).prefix(7), as: UTF8.self).uppercased()
        return ["CREATE ", "ALTER ", "DROP "].contains(where: start.hasPrefix)
    }

    private static func trimmed(_ text: ArraySlice<UInt8>) -> ArraySlice<UInt8> {
        var rest = text.drop { $0 <= UInt8(ascii: " ") }
        while let last = rest.last, last <= UInt8(ascii: " ") { rest.removeLast() }
        return rest
    }
}
