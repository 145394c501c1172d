import WeirLineProtocol
import WeirPlatform
import WeirSpool

extension Source {
    /// The owner of what format 1 stored, which names no token.
    static var unknown: Source { Source(bucket: Bucket(""), token: "") }

    func encode(to writer: inout ByteWriter) {
        writer.string(token)
        writer.string(bucket.name)
    }

    init(from reader: inout ByteReader) throws {
        let token = try reader.string()
        self.init(bucket: Bucket(try reader.string()), token: token)
    }
}

/// How many stored bytes each token has, and each of its buckets, so that the largest can pay first.
///
/// The configuration bounds the tokens, so their totals are in the header. Clients can invent buckets, so
/// those totals are records, with an index by size.
struct UsageTable {
    enum Kind: UInt8 {
        case windows, forgottenRanges
    }

    private(set) var tokens: [String: Int]
    private(set) var total: Int
    private let kind: Kind
    private let store: CheckedStore
    private var unsaved: [Source: Int] = [:]

    init(of kind: Kind, tokens: [String: Int], store: CheckedStore) {
        (self.kind, self.tokens, self.store) = (kind, tokens, store)
        total = tokens.values.reduce(0, +)
    }

    var largestToken: String? { tokens.max { ($0.value, $0.key) < ($1.value, $1.key) }?.key }

    mutating func add(_ bytes: Int, to owner: Source) throws(StoreError) {
        let sum = tokens[owner.token, default: 0] + bytes
        guard sum >= 0 else { throw .unreadable("its totals are wrong") }
        tokens[owner.token] = sum == 0 ? nil : sum
        total += bytes
        if owner != .unknown { unsaved[owner, default: 0] += bytes }
    }

    /// The largest bucket of the largest token.
    mutating func largestOwner() throws(StoreError) -> Source? {
        guard let token = largestToken else { return nil }
        if token == Source.unknown.token { return .unknown }
        try save()
        let prefix = rankPrefix(of: token)
        guard let key = try store.first(withPrefix: prefix)?.key else {
            throw .unreadable("its totals are wrong")
        }
        let bucket = try CheckedStore.decoding(key, from: prefix.count + 8) { try $0.string() }
        return Source(bucket: Bucket(bucket), token: token)
    }

    mutating func save() throws(StoreError) {
        for (owner, change) in unsaved.sorted(by: { $0.key < $1.key }) where change != 0 {
            let key = StateKey.usage.key {
                $0.fixed(kind.rawValue)
                owner.encode(to: &$0)
            }
            let before = try store.read(key) { try $0.count() } ?? 0
            if before > 0 { try store.remove(rankKey(of: owner, bytes: before)) }
            guard before + change > 0 else {
                try store.remove(key)
                continue
            }
            var value = ByteWriter()
            value.count(before + change)
            try store.write(value.bytes, for: key)
            try store.write([], for: rankKey(of: owner, bytes: before + change))
        }
        unsaved = [:]
    }

    private func rankPrefix(of token: String) -> [UInt8] {
        StateKey.usageRank.key {
            $0.fixed(kind.rawValue)
            $0.string(token)
        }
    }

    private func rankKey(of owner: Source, bytes: Int) -> [UInt8] {
        var writer = ByteWriter()
        writer.ordered(Int64(-bytes))
        writer.string(owner.bucket.name)
        return rankPrefix(of: owner.token) + writer.bytes
    }
}
