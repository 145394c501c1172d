import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// Finished rows of the tokens that have used up their share of the spool, in a queue for each token.
struct DeferredRows {
    /// By token. A token with no rows here has no entry.
    private(set) var bytes: [String: Int]
    private let store: CheckedStore

    init(_ header: StateHeader, store: CheckedStore) {
        (bytes, self.store) = (header.deferredRowBytes, store)
    }

    var totalBytes: Int { bytes.values.reduce(0, +) }
    /// The largest first.
    var tokens: [String] { bytes.sorted { ($0.value, $0.key) > ($1.value, $1.key) }.map(\.key) }

    /// `sequence` is that of the batch that the rows were in.
    mutating func add(_ batch: RowBatch, of token: String, sequence: UInt64) throws(StoreError) {
        try store.write(batch.encoded(), for: Self.key(token, sequence))
        bytes[token, default: 0] += batch.bytes
    }

    func oldest(of token: String) throws(StoreError) -> (key: [UInt8], batch: RowBatch) {
        guard let (key, value) = try store.first(withPrefix: StateKey.deferredRows.key { $0.string(token) })
        else {
            throw .unreadable("rows that were waiting are missing")
        }
        return (key, try CheckedStore.decoding(value, RowBatch.init(from:)))
    }

    mutating func remove(_ entry: (key: [UInt8], batch: RowBatch), of token: String) throws(StoreError) {
        try store.remove(entry.key)
        let left = bytes[token, default: 0] - entry.batch.bytes
        bytes[token] = left > 0 ? left : nil
    }

    func firstBucket(where matches: (Bucket) -> Bool) throws(StoreError) -> Bucket? {
        var from: [UInt8]?
        while let (key, value) = try store.first(withPrefix: StateKey.deferredRows.prefix, from: from) {
            let rows = try CheckedStore.decoding(value, RowBatch.init(from:)).rows
            if let bucket = rows.map(\.bucket).first(where: matches) { return bucket }
            from = key + [0]
        }
        return nil
    }

    private static func key(_ token: String, _ sequence: UInt64) -> [UInt8] {
        StateKey.deferredRows.key {
            $0.string(token)
            $0.fixed(sequence.byteSwapped)
        }
    }
}
