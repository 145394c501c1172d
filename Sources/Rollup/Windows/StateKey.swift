import WeirPlatform
import WeirSpool

/// The kinds of record in the store. Each key begins with its kind's letter.
enum StateKey: UInt8 {
    case due = 0x44  // D, token, time, window
    case endByOwner = 0x45  // E, owner, time, window
    case forgotten = 0x46  // F, digest of the destination
    case forgottenByOwner = 0x47  // G, owner, digest
    case forgottenInBucket = 0x53  // S, slot
    case usageRank = 0x55  // U, kind, token, negated size, bucket
    case expiry = 0x58  // X, token, time, window
    case sampleBlock = 0x62  // b, set, series, column, time
    case chunk = 0x63  // c, window, number
    case dueWithoutOwner = 0x64  // d, time, window
    case end = 0x65  // e, time, window
    case forgottenInFormatOne = 0x66  // f, destination
    case header = 0x68  // h
    case journal = 0x6A  // j, number
    case rowBatch = 0x70  // p, sequence
    case deferredRows = 0x71  // q, token, sequence
    case samplePage = 0x73  // s, set, series, column
    case usage = 0x75  // u, kind, owner
    case window = 0x77  // w, window
    case expiryWithoutOwner = 0x78  // x, time, window
    case discardedSamples = 0x7A  // z, set

    var prefix: [UInt8] { [rawValue] }

    func key(_ write: (inout ByteWriter) -> Void) -> [UInt8] {
        var writer = ByteWriter(capacity: 96)
        writer.bytes.append(rawValue)
        write(&writer)
        return writer.bytes
    }
}

/// An index of each token's windows by a time.
enum WindowIndex {
    case due, expiry

    func prefix(of token: String) -> [UInt8] {
        if token == Source.unknown.token {
            return (self == .due ? StateKey.dueWithoutOwner : .expiryWithoutOwner).prefix
        }
        return (self == .due ? StateKey.due : .expiry).key { $0.string(token) }
    }
}

extension ByteWriter {
    /// Big-endian with the sign flipped, so that the bytes sort as the numbers do.
    mutating func ordered(_ value: Int64) { fixed((value ^ .min).byteSwapped) }
}

extension ByteReader {
    mutating func ordered() throws(MalformedBytes) -> Int64 { try fixed(Int64.self).byteSwapped ^ .min }
}
