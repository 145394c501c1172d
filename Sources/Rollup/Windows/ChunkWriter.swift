import WeirPlatform

/// Stores a window's rows, which it is given in their order, as chunks of about a chosen size.
struct ChunkWriter {
    /// A row that is larger than this is split into parts, each in a chunk of its own, so that
    /// no row ever has to be in memory whole.
    private static var maxRowBytes: Int { 256 << 10 }

    /// The chunks so far.
    private(set) var window: Window

    private let id: WindowID
    private let store: CheckedStore
    private let chunkBytes: Int
    private var start = Window.Bound()
    private var rows: [StoredRow] = []
    private var bytes = 0
    /// The number of the chunk being replaced, whose record is reused.
    private var reusableNumber: Int?

    init(_ id: WindowID, replacing old: Window, in store: CheckedStore, chunkBytes: Int) {
        self.id = id
        self.store = store
        self.chunkBytes = chunkBytes
        window = Window(owner: old.owner, nextChunkNumber: old.nextChunkNumber, samples: old.samples)
    }

    mutating func keep(_ chunk: Window.Chunk) { window.chunks.append(chunk) }

    /// Rows added from here to `end` take the place of `chunk`.
    mutating func begin(replacing chunk: Window.Chunk?) {
        start = chunk?.start ?? Window.Bound()
        reusableNumber = chunk?.number
    }

    mutating func add(_ row: StoredRow) throws(StoreError) {
        rows.append(row)
        bytes += row.storedBytes
        guard bytes >= 2 * chunkBytes else { return }
        // Only half of the rows are written, so that a chunk that has barely overflowed does not leave a tiny one.
        var (cut, cutBytes) = (0, 0)
        while cut < rows.count, cutBytes < chunkBytes || (cut > 0 && rows[cut].hash == rows[cut - 1].hash) {
            cutBytes += rows[cut].storedBytes
            cut += 1
        }
        if cut > 0, cut < rows.count { try write(cut, next: Window.Bound(hash: rows[cut].hash)) }
    }

    /// `canCut` is false if another row has the same hash, since a bound could not tell them apart.
    mutating func add(_ row: StoredRow, with fields: [FieldSummary], canCut: Bool) throws(StoreError) {
        let canCut = canCut && rows.last?.hash != row.hash
        var part = row
        var writer = ByteWriter(capacity: row.encodedFields.count + 64 * fields.count)
        for field in fields {
            if canCut, writer.bytes.count >= Self.maxRowBytes {
                part.encodedFields = writer.bytes[...]
                rows.append(part)
                try write(rows.count, next: Window.Bound(hash: row.hash, field: field.name))
                writer = ByteWriter()
            }
            field.encode(to: &writer)
        }
        part.encodedFields = writer.bytes[...]
        try add(part)
    }

    mutating func end() throws(StoreError) {
        if !rows.isEmpty { try write(rows.count, next: Window.Bound()) }
        if let reusableNumber { try store.remove(id.key(ofChunk: reusableNumber)) }
        reusableNumber = nil
    }

    private mutating func write(_ count: Int, next: Window.Bound) throws(StoreError) {
        var writer = ByteWriter(capacity: bytes + 64)
        writer.list(rows[..<count]) { $1.encode(to: &$0) }
        let number = reusableNumber ?? window.nextChunkNumber
        if reusableNumber == nil { window.nextChunkNumber += 1 }
        reusableNumber = nil
        let dueTime = rows[..<count].lazy.compactMap(\.dueTime).min()
        window.chunks.append(
            Window.Chunk(start: start, number: number, bytes: writer.bytes.count, dueTime: dueTime))
        try store.write(writer.bytes, for: id.key(ofChunk: number))
        rows.removeFirst(count)
        bytes = rows.reduce(0) { $0 + $1.storedBytes }
        start = next
    }
}
