import WeirCompression
import WeirLineProtocol
import WeirPlatform

// A record: what one sync stores. Every log is a sequence of these.
//
//     size  field
//        4  F7 77 52 and the format version as an ASCII digit; finds the next record after damage
//        4  the body's length
//        8  XXH3 of the body, seeded with the record's position
//           the body:
//             signed  when it was accepted, in Unix nanoseconds
//             varint  sequence
//             cursor  the rollup's
//             string  reason
//             list    totals: consumer, its points before this record, its points in it
//             list    idempotency keys
//             list    receipts (from format 2)
//             list    sections: bucket, token and first line's id (both from format 2), a bit for each total
//                     whose consumer reads it, rules, points, whether it has unsigned fields, text length,
//                     CRC-32 of the text, deflate run
//
// The seed means that a record is valid in one place only, so stale bytes cannot pass for it.
struct Record: Sendable {
    struct Total: Sendable {
        var consumer: Consumer
        var before: Int
        var added: Int
    }

    static let magic: [UInt8] = [0xF7, 0x77, 0x52]
    static let headerBytes = 16
    /// About what a record of one section takes besides its lines.
    static let minOverheadBytes = 92

    var acceptedAt: Int64
    /// Rows: the rollup's number for them. Side logs: the section's place in its main log. Dead
    /// letters: the id.
    var sequence: UInt64 = 0
    /// Rows: the rollup had counted every point before this.
    var rollupCursor = Cursor()
    /// Dead letters: the upstream's error message.
    var reason = ""
    /// At most 64, which is why the number of upstreams has a limit.
    var totals: [Total] = []
    var keys: [StoredKey] = []
    var receipts: [Receipt] = []
    var sections: [Section] = []
    /// Set by the writer. On disk it is part of `totals`.
    var rollupPoints = 0

    func encode(at position: Position, into writer: inout ByteWriter) {
        let start = writer.bytes.count
        writer.bytes.reserveCapacity(sections.reduce(start + 256) { $0 + $1.run.bytes.count + 128 })
        writer.bytes += repeatElement(0, count: Self.headerBytes)
        writer.signed(acceptedAt)
        writer.varint(sequence)
        writer.cursor(rollupCursor)
        writer.string(reason)
        writer.list(totals) { writer, total in
            writer.string(total.consumer.name)
            writer.count(total.before)
            writer.count(total.added)
        }
        writer.list(keys) { $1.encode(into: &$0) }
        writer.list(receipts) { $1.encode(into: &$0) }
        writer.list(sections) { writer, section in
            writer.string(section.bucket.name)
            writer.string(section.token)
            writer.bool(section.firstLine != nil)
            if let line = section.firstLine {
                writer.fixed(line.sender)
                writer.count(line.number)
            }
            let readers = totals.indices.filter { section.consumers.contains(totals[$0].consumer) }
            writer.varint(readers.reduce(0) { $0 | 1 << $1 })
            writer.count(section.rules.number)
            writer.count(section.points)
            writer.bool(section.hasUnsigned)
            writer.count(section.run.textBytes)
            writer.fixed(section.run.checksum)
            writer.blob(section.run.bytes.span)
        }

        let body = start + Self.headerBytes..<writer.bytes.count
        var header = ByteWriter(capacity: Self.headerBytes)
        header.bytes += Self.magic
        header.fixed(FormatVersion.current.digit)
        header.fixed(UInt32(body.count))
        header.fixed(hash64(writer.bytes.span.extracting(body), seed: UInt64(position.offset)))
        writer.bytes.replaceSubrange(start..<body.lowerBound, with: header.bytes)
    }

    /// The size that the header at `offset` claims for its record, if it is a header.
    static func claimedSize(in bytes: [UInt8], at offset: Int) -> Int? {
        guard bytes.dropFirst(offset).starts(with: magic) else { return nil }
        var reader = ByteReader(bytes, offset: offset + magic.count + 1)
        return (try? reader.fixed(UInt32.self)).map { headerBytes + Int($0) }
    }

    static func decode(_ bytes: [UInt8], at offset: Int, position: Position) throws -> Record {
        var header = ByteReader(bytes, offset: offset + magic.count)
        let digit = try header.fixed(UInt8.self)
        guard let format = FormatVersion.allCases.first(where: { $0.digit == digit }) else {
            throw MalformedBytes()
        }
        let length = Int(try header.fixed(UInt32.self))
        let checksum = try header.fixed(UInt64.self)
        let body = try header.skip(length)
        guard hash64(bytes.span.extracting(body), seed: UInt64(position.offset)) == checksum else {
            throw MalformedBytes()
        }

        var reader = ByteReader(bytes, offset: body.lowerBound)
        var record = Record(
            acceptedAt: try reader.signed(), sequence: try reader.varint(), rollupCursor: try reader.cursor(),
            reason: try reader.string())
        record.totals = try reader.list {
            Total(consumer: Consumer(name: try $0.string()), before: try $0.count(), added: try $0.count())
        }
        record.keys = try reader.list { try StoredKey(from: &$0) }
        if format >= .two { record.receipts = try reader.list { try Receipt(from: &$0) } }
        record.sections = try reader.list { [record] reader in
            let bucket = Bucket(try reader.string())
            let token = format >= .two ? try reader.string() : ""
            let firstLine: LineID? =
                if format == .one {
                    // Each section is a sender. The checksum covers the record's time, position and lines.
                    LineID(sender: checksum &+ UInt64(reader.offset - body.lowerBound), number: 0)
                } else if try reader.bool() {
                    LineID(sender: try reader.fixed(), number: try reader.count())
                } else {
                    nil
                }
            let readers = try reader.varint()
            let consumers = record.totals.enumerated().filter { readers >> $0.offset & 1 == 1 }
            let (rules, points, hasUnsigned) = (try reader.count(), try reader.count(), try reader.bool())
            let (textBytes, crc) = (try reader.count(), try reader.fixed(UInt32.self))
            return Section(
                bucket: bucket, token: token, consumers: consumers.map(\.element.consumer),
                rules: RuleGeneration(number: rules), points: points, hasUnsigned: hasUnsigned,
                acceptedAt: record.acceptedAt,
                run: DeflateRun(bytes: try reader.blob(), textBytes: textBytes, checksum: crc),
                firstLine: firstLine)
        }
        return record
    }
}

extension FormatVersion {
    fileprivate var digit: UInt8 { UInt8(ascii: "0") + UInt8(rawValue) }
}
