import WeirPlatform

/// The kinds of record in the store. Each key begins with its kind's letter.
enum StateKey: UInt8 {
    case chunk = 0x63  // c, window, number
    case due = 0x64  // d, time, window
    case end = 0x65  // e, time, window
    case forgotten = 0x66  // f, destination
    case header = 0x68  // h
    case rowBatch = 0x70  // p, sequence
    case window = 0x77  // w, window
    case expiry = 0x78  // x, time, window

    var prefix: [UInt8] { [rawValue] }

    func key(_ write: (inout ByteWriter) -> Void) -> [UInt8] {
        var writer = ByteWriter(capacity: 96)
        writer.bytes.append(rawValue)
        write(&writer)
        return writer.bytes
    }
}

extension ByteWriter {
    /// Big-endian with the sign flipped, so that the bytes sort as the numbers do.
    mutating func ordered(_ value: Int64) { fixed((value ^ .min).byteSwapped) }
}

extension ByteReader {
    mutating func ordered() throws(MalformedBytes) -> Int64 { try fixed(Int64.self).byteSwapped ^ .min }
}
