// A batch's file. Integers are little-endian.
//
//     offset  size  field
//          0     4  "WEIQ"
//          4     4  format version
//          8     4  CRC-32 of the eight bytes before
//
// Then, for each point:
//
//          0     4  CRC-32 of the rest of this record
//          4     4  the line's length, n
//          8     n  the line, with its newline
//
// Every later version keeps the first twelve bytes. Their checksum tells a newer file, which is left alone,
// from a damaged one. A record's checksum covers its length, so a zero-filled tail is not an empty record.
enum BatchFile {
    static let version: UInt32 = 1
    static let headerBytes = 12
    private static let recordHeaderBytes = 8

    static func header(version: UInt32 = version) -> [UInt8] {
        let start = Array("WEIQ".utf8) + bytes(of: version)
        return start + bytes(of: checksum(start[...]))
    }

    static func isNewer(_ file: [UInt8]) -> Bool {
        guard file.count >= headerBytes else { return false }
        let found = integer(in: file, at: 4)
        return found > version && file.starts(with: header(version: found))
    }

    static func appendRecord(of line: ArraySlice<UInt8>, to file: inout [UInt8]) {
        let start = file.count
        file.append(contentsOf: repeatElement(0, count: recordHeaderBytes))
        file.append(contentsOf: line)
        store(UInt32(line.count), in: &file, at: start + 4)
        store(checksum(file[(start + 4)...]), in: &file, at: start)
    }

    static func encode(_ lines: EncodedLines) -> [UInt8] {
        lines.reduce(into: header()) { appendRecord(of: $1, to: &$0) }
    }

    /// The lines before the first record that is torn or damaged. Reading on would mean guessing where the
    /// next one starts, and a string field can hold what looks like one.
    static func decode(_ file: [UInt8]) -> EncodedLines {
        var lines = EncodedLines()
        var start = headerBytes
        while file.count - start >= recordHeaderBytes {
            let lineStart = start + recordHeaderBytes
            guard let length = Int(exactly: integer(in: file, at: start + 4)),
                length <= file.count - lineStart,
                checksum(file[(start + 4)..<(lineStart + length)]) == integer(in: file, at: start)
            else { break }
            start = lineStart + length
            lines.append(file[lineStart..<start])
        }
        return lines
    }

    private static func bytes(of value: UInt32) -> [UInt8] {
        withUnsafeBytes(of: value.littleEndian, Array.init)
    }

    private static func store(_ value: UInt32, in file: inout [UInt8], at offset: Int) {
        for index in 0..<4 { file[offset + index] = UInt8(truncatingIfNeeded: value >> (8 * index)) }
    }

    private static func integer(in file: [UInt8], at offset: Int) -> UInt32 {
        file[offset..<(offset + 4)].reversed().reduce(0) { $0 << 8 | UInt32($1) }
    }
}
