import WeirPlatform

/// What a row has besides its tags and fields.
struct RowHead: BitwiseCopyable {
    let hash: UInt64
    /// When to write the row. Nil if it has not changed since it was last written.
    var dueTime: Int64?
    var writtenAt: Int64?
}

/// One group of one window, as it lies in its chunk. Its fields stay encoded until they are needed.
struct StoredRow: BitwiseCopyable {
    let head: RowHead
    /// Each as `,key=value`, ascending by key.
    let tags: IndexRange
    /// Field summaries, one after another, ascending by name.
    let fields: IndexRange
    let whole: IndexRange

    static func encode(_ head: RowHead, tags: Span<UInt8>, fields: Span<UInt8>, to writer: inout ByteWriter) {
        writer.fixed(head.hash)
        writer.blob(tags)
        writer.optional(head.dueTime) { $0.fixed($1) }
        writer.optional(head.writtenAt) { $0.fixed($1) }
        writer.blob(fields)
    }

    init(from reader: inout ByteReader) throws {
        let start = reader.offset
        let hash: UInt64 = try reader.fixed()
        tags = IndexRange(try reader.skip(reader.count()))
        head = try RowHead(
            hash: hash, dueTime: reader.bool() ? reader.fixed(Int64.self) : nil,
            writtenAt: reader.bool() ? reader.fixed(Int64.self) : nil)
        fields = IndexRange(try reader.skip(reader.count()))
        whole = IndexRange(start..<reader.offset)
    }
}

/// A chunk's rows, in their order.
struct StoredChunk {
    var bytes: [UInt8] = []
    var rows: ArraySlice<StoredRow> = []

    func fields(of row: StoredRow) throws(StoreError) -> [FieldSummary] {
        try CheckedStore.decoding(bytes, from: row.fields.indices.lowerBound) { reader in
            var fields: [FieldSummary] = []
            while reader.offset < row.fields.indices.upperBound {
                fields.append(try FieldSummary(from: &reader))
            }
            return fields
        }
    }
}

extension StoredChunk {
    init(from reader: inout ByteReader) throws {
        try self.init(bytes: reader.bytes, rows: reader.list(StoredRow.init(from:))[...])
    }
}
