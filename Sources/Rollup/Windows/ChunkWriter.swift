import WeirPlatform

/// Stores a window's rows, which it is given in their order, as chunks of about a chosen size.
struct ChunkWriter {
    /// A row that is larger than this is split into parts, each in a chunk of its own, so that
    /// no row ever has to be in memory whole.
    private static var maxRowBytes: Int { 256 << 10 }

    /// The chunks so far.
    private(set) var window: Window
    /// Whether some chunk had only a few of its rows changed.
    private(set) var didAmend = false

    private let id: WindowID
    private let store: JournaledRecords
    private let chunkBytes: Int
    private var start = Window.Bound()
    /// The rows that are in no chunk yet, and where each ends in `encoded`.
    private var rows: [(head: RowHead, end: Int)] = []
    private var encoded = ByteWriter()
    /// Kept from row to row for its capacity.
    private var spareFields = ByteWriter()
    /// The number of the chunk being replaced, whose record is reused.
    private var reusableNumber: Int?
    private var changesFewRows = false

    init(_ id: WindowID, replacing old: Window, in store: JournaledRecords, chunkBytes: Int) {
        self.id = id
        self.store = store
        self.chunkBytes = chunkBytes
        window = Window(owner: old.owner, nextChunkNumber: old.nextChunkNumber, samples: old.samples)
    }

    mutating func keep(_ chunk: Window.Chunk) { window.chunks.append(chunk) }

    /// Rows added from here to `end` take the place of `chunk`.
    mutating func begin(replacing chunk: Window.Chunk?, changingFewRows: Bool) {
        changesFewRows = changingFewRows
        start = chunk?.start ?? Window.Bound()
        reusableNumber = chunk?.number
    }

    /// Adds a row that has not changed.
    mutating func copy(_ row: StoredRow, from chunk: Span<UInt8>) throws(StoreError) {
        encoded.bytes.append(chunk.extracting(row.whole.indices))
        try endRow(row.head)
    }

    mutating func add(_ head: RowHead, tags: Span<UInt8>, encodedFields: Span<UInt8>) throws(StoreError) {
        StoredRow.encode(head, tags: tags, fields: encodedFields, to: &encoded)
        try endRow(head)
    }

    /// `canCut` is false if another row has the same hash, since a bound could not tell them apart.
    mutating func add(_ head: RowHead, tags: Span<UInt8>, fields: Span<FieldSummary>, canCut: Bool)
        throws(StoreError)
    {
        let canCut = canCut && rows.last?.head.hash != head.hash
        var encodedFields = ByteWriter()
        swap(&encodedFields, &spareFields)
        defer { swap(&encodedFields, &spareFields) }
        encodedFields.bytes.removeAll(keepingCapacity: true)
        for index in fields.indices {
            if canCut, encodedFields.bytes.count >= Self.maxRowBytes {
                StoredRow.encode(head, tags: tags, fields: encodedFields.bytes.span, to: &encoded)
                rows.append((head, encoded.bytes.count))
                try write(rows.count, next: Window.Bound(hash: head.hash, field: fields[index].name))
                encodedFields.bytes.removeAll(keepingCapacity: true)
            }
            fields[index].encode(to: &encodedFields)
        }
        StoredRow.encode(head, tags: tags, fields: encodedFields.bytes.span, to: &encoded)
        try endRow(head)
    }

    mutating func end() throws(StoreError) {
        if !rows.isEmpty { try write(rows.count, next: Window.Bound()) }
        if let reusableNumber { try store.remove(id.key(ofChunk: reusableNumber)) }
        reusableNumber = nil
    }

    private mutating func endRow(_ head: RowHead) throws(StoreError) {
        rows.append((head, encoded.bytes.count))
        guard encoded.bytes.count >= 2 * chunkBytes else { return }
        // Only half of the rows are written, so that a chunk that has barely overflowed does not leave a tiny one.
        var cut = 1
        while cut < rows.count,
            rows[cut - 1].end < chunkBytes || rows[cut].head.hash == rows[cut - 1].head.hash
        {
            cut += 1
        }
        if cut < rows.count { try write(cut, next: Window.Bound(hash: rows[cut].head.hash)) }
    }

    private mutating func write(_ count: Int, next: Window.Bound) throws(StoreError) {
        let bytes = rows[count - 1].end
        var writer = ByteWriter(capacity: bytes + 64)
        writer.count(count)
        writer.bytes += encoded.bytes[..<bytes]
        let number = reusableNumber ?? window.nextChunkNumber
        if reusableNumber == nil { window.nextChunkNumber += 1 }
        let isSmallChange = changesFewRows && reusableNumber != nil && count == rows.count
        reusableNumber = nil
        let dueTime = rows[..<count].lazy.compactMap(\.head.dueTime).min()
        window.chunks.append(
            Window.Chunk(start: start, number: number, bytes: writer.bytes.count, dueTime: dueTime))
        if isSmallChange {
            try store.amend(writer.bytes, for: id.key(ofChunk: number))
            didAmend = true
        } else {
            try store.write(writer.bytes, for: id.key(ofChunk: number))
        }
        rows.removeFirst(count)
        encoded.bytes.removeFirst(bytes)
        for index in rows.indices { rows[index].end -= bytes }
        start = next
    }
}
