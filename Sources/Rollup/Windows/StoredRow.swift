import WeirPlatform

/// One group of one window, as a chunk stores it. Its fields stay encoded until they are needed.
struct StoredRow {
    let hash: UInt64
    /// Each as `,key=value`, ascending by key.
    let tags: ArraySlice<UInt8>
    /// When to write the row. Nil if it has not changed since it was last written.
    var dueTime: Int64?
    var writtenAt: Int64?
    /// Field summaries, one after another, ascending by name.
    var encodedFields: ArraySlice<UInt8> = []

    var storedBytes: Int { tags.count + encodedFields.count + 24 }

    func fields() throws(StoreError) -> [FieldSummary] {
        if encodedFields.isEmpty { return [] }
        return try CheckedStore.decoding(Array(encodedFields)) { reader in
            var fields: [FieldSummary] = []
            while !reader.isAtEnd { fields.append(try FieldSummary(from: &reader)) }
            return fields
        }
    }

    func encode(to writer: inout ByteWriter) {
        writer.fixed(hash)
        writer.blob(tags.span)
        writer.optional(dueTime) { $0.fixed($1) }
        writer.optional(writtenAt) { $0.fixed($1) }
        writer.blob(encodedFields.span)
    }
}

extension StoredRow {
    init(from reader: inout ByteReader) throws {
        let chunk = reader.bytes
        hash = try reader.fixed()
        tags = chunk[try reader.skip(reader.count())]
        dueTime = try reader.optional { try $0.fixed() }
        writtenAt = try reader.optional { try $0.fixed() }
        encodedFields = chunk[try reader.skip(reader.count())]
    }
}
