import WeirPlatform
import WeirSpool

/// Identifies one window of one rule's rows to one destination.
struct WindowID {
    let rule: UInt64
    let destination: Destination
    let number: Int64
    /// The window collects points for a forgotten time, and is deleted once its rows are written.
    var isSupplement = false

    var key: [UInt8] { StateKey.window.key(encode) }

    /// The same window, filed under another version of the rule.
    func under(_ plan: RulePlan) -> WindowID {
        WindowID(rule: plan.id, destination: destination, number: number, isSupplement: isSupplement)
    }

    static func prefix(ofRule rule: UInt64) -> [UInt8] { StateKey.window.key { $0.fixed(rule) } }

    func key(ofChunk number: Int) -> [UInt8] {
        StateKey.chunk.key {
            encode(to: &$0)
            $0.count(number)
        }
    }

    func key(inIndex prefix: [UInt8], at time: Int64) -> [UInt8] {
        var writer = ByteWriter(capacity: 128)
        writer.bytes += prefix
        writer.ordered(time)
        encode(to: &writer)
        return writer.bytes
    }

    /// The order in which a memtable is merged. It must be the same in every run of weir.
    func precedes(_ other: WindowID) -> Bool {
        if rule != other.rule { return rule < other.rule }
        if destination.bucket != other.destination.bucket {
            return destination.bucket < other.destination.bucket
        }
        if destination.name != other.destination.name {
            return destination.name.span.precedes(other.destination.name.span)
        }
        return number < other.number
    }

    func encode(to writer: inout ByteWriter) {
        writer.fixed(rule)
        destination.encode(to: &writer)
        writer.ordered(number)
        writer.bool(isSupplement)
    }
}

extension WindowID {
    init(from reader: inout ByteReader) throws {
        try self.init(
            rule: reader.fixed(), destination: Destination(from: &reader), number: reader.ordered(),
            isSupplement: reader.bool())
    }
}

/// A stored window: the list of the chunks that hold its rows.
///
/// Rows are ordered by the hash of their tags, and each chunk holds a range of that order, so a late
/// point costs one chunk however large its window is.
struct Window {
    /// A place in the order of rows. `field` is empty except within a row too wide for one chunk.
    struct Bound: Comparable {
        /// After every row, since no field's name starts with this byte.
        static var last: Bound { Bound(hash: .max, field: [0xFF]) }

        var hash: UInt64 = 0
        var field: [UInt8] = []

        static func < (left: Bound, right: Bound) -> Bool {
            left.hash == right.hash
                ? left.field.lexicographicallyPrecedes(right.field) : left.hash < right.hash
        }
    }

    struct Chunk {
        /// The chunk ends where the next one starts.
        var start: Bound
        let number: Int
        let bytes: Int
        /// The earliest due time of its changed rows.
        let dueTime: Int64?
    }

    /// Whose share of the state it uses: the token and bucket of its first point.
    let owner: Source
    var chunks: [Chunk] = []
    var nextChunkNumber = 0
    /// When the window expires. Nil for a supplement.
    var forgetTime: Int64?
    var samples: SampleSet?

    var dueTime: Int64? { chunks.lazy.compactMap(\.dueTime).min() }

    /// The work of storing a window, apart from its rows, as the bytes of rows that take as long.
    static func cost(nameBytes: Int) -> Int { 4096 + 12 * nameBytes }

    /// An estimate of its size on disk. SQLite stores each key twice, and a window has up to five keys.
    func storedBytes(keyBytes: Int) -> Int {
        let perKey = 2 * keyBytes + 48
        let ownerBytes =
            owner == .unknown ? 0 : perKey + 7 * owner.token.utf8.count + 3 * owner.bucket.name.utf8.count
        return chunks.isEmpty
            ? 0
            : chunks.reduce(4 * perKey + ownerBytes + (samples?.bytes ?? 0)) { $0 + $1.bytes + perKey + 24 }
    }

    func encoded() -> [UInt8] {
        var writer = ByteWriter(capacity: 64)
        writer.list(chunks) { writer, chunk in
            writer.fixed(chunk.start.hash)
            writer.blob(chunk.start.field.span)
            writer.count(chunk.number)
            writer.count(chunk.bytes)
            writer.optional(chunk.dueTime) { $0.fixed($1) }
        }
        writer.count(nextChunkNumber)
        writer.optional(forgetTime) { $0.fixed($1) }
        owner.encode(to: &writer)
        writer.optional(samples) { writer, set in
            writer.fixed(set.number)
            writer.count(set.bytes)
        }
        return writer.bytes
    }
}

extension Window {
    init(from reader: inout ByteReader) throws {
        chunks = try reader.list { reader in
            try Chunk(
                start: Bound(hash: reader.fixed(), field: reader.blob()), number: reader.count(),
                bytes: reader.count(),
                dueTime: reader.optional { try $0.fixed() })
        }
        nextChunkNumber = try reader.count()
        forgetTime = try reader.optional { try $0.fixed() }
        owner = reader.isAtEnd ? .unknown : try Source(from: &reader)
        samples =
            reader.isAtEnd
            ? nil : try reader.optional { try SampleSet(number: $0.fixed(), bytes: $0.count()) }
    }
}
