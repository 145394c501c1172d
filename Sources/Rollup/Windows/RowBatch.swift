import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// Rows, as text, that go to the spool in one append.
struct RowBatch {
    /// What one token's rows add to the status.
    struct Counts {
        var supplements = 0
        /// By the identity of the rule.
        var rows: [UInt64: Int] = [:]
    }

    var rows: [Rows] = []
    /// By token.
    var counts: [String: Counts] = [:]
    /// It has waited for its token's share of the spool, and now goes ahead of that token's other deferred rows.
    var wasDeferred = false

    var bytes: Int { rows.reduce(0) { $0 + $1.text.count } }

    mutating func removeRows(of token: String) -> RowBatch {
        let removed = RowBatch(
            rows: rows.filter { $0.token == token }, counts: counts.filter { $0.key == token })
        rows.removeAll { $0.token == token }
        counts[token] = nil
        return removed
    }

    func encoded() -> [UInt8] {
        var writer = ByteWriter(capacity: bytes + 128)
        writer.list(rows) { writer, rows in
            writer.string(rows.bucket.name)
            writer.count(rows.count)
            writer.blob(rows.text.span)
        }
        writer.count(counts.values.reduce(0) { $0 + $1.supplements })
        for rows in rows { writer.string(rows.token) }
        writer.dictionary(counts) { writer, counts in
            writer.count(counts.supplements)
            writer.list(counts.rows.sorted { $0.key < $1.key }) { writer, entry in
                writer.fixed(entry.key)
                writer.count(entry.value)
            }
        }
        writer.bool(wasDeferred)
        return writer.bytes
    }
}

extension RowBatch {
    init(from reader: inout ByteReader) throws {
        rows = try reader.list { reader in
            let (bucket, count) = try (Bucket(reader.string()), reader.count())
            return Rows(bucket: bucket, text: try reader.blob(), count: count)
        }
        counts = [Source.unknown.token: Counts(supplements: try reader.count())]
        // Format 1 ends here.
        guard !reader.isAtEnd else { return }
        for index in rows.indices { rows[index].token = try reader.string() }
        counts = try reader.dictionary { reader in
            let supplements = try reader.count()
            let rows = try reader.list { (try $0.fixed(UInt64.self), try $0.count()) }
            return Counts(supplements: supplements, rows: Dictionary(rows) { $1 })
        }
        wasDeferred = try reader.bool()
    }
}
