/// The idempotency keys of the last 24 hours. When it is full, the token with the most loses its
/// oldest, so one busy token cannot push out the keys of the others.
struct KeyTable {
    private struct Value {
        var fingerprint: UInt64
        var storedAtSeconds: UInt32
        var status: UInt16
    }

    private struct TokenKeys {
        var values: [UInt64: Value] = [:]
        var oldestFirst: ArraySlice<UInt64> = []

        var oldest: Value? { oldestFirst.first.flatMap { values[$0] } }

        mutating func removeOldest() {
            if let digest = oldestFirst.popFirst() { values[digest] = nil }
            if oldestFirst.startIndex > oldestFirst.count { oldestFirst = Array(oldestFirst)[...] }
        }
    }

    private static let lifetimeSeconds: Int64 = 24 * 3600

    private var tokens: [String: TokenKeys] = [:]
    private let capacity: Int
    private(set) var count = 0

    init(capacity: Int) { self.capacity = capacity }

    /// The stored request that had the same key.
    func earlier(than request: IdempotencyKey, nowSeconds: UInt32) -> IdempotencyKey? {
        guard let value = tokens[request.token]?.values[request.digest], !Self.hasExpired(value, nowSeconds)
        else { return nil }
        return Self.stored(request.token, request.digest, value).key
    }

    mutating func insert(_ stored: StoredKey) {
        let key = stored.key
        let value = Value(
            fingerprint: key.fingerprint, storedAtSeconds: stored.storedAtSeconds, status: key.status)
        guard tokens[key.token, default: TokenKeys()].values.updateValue(value, forKey: key.digest) == nil
        else {
            return
        }
        tokens[key.token]?.oldestFirst.append(key.digest)
        count += 1
        guard count > capacity,
            let largest = tokens.max(by: { ($0.value.values.count, $0.key) < ($1.value.values.count, $1.key) }
            )?.key
        else { return }
        removeOldest(of: largest)
    }

    mutating func expire(nowSeconds: UInt32) {
        for token in Array(tokens.keys) {
            while let oldest = tokens[token]?.oldest, Self.hasExpired(oldest, nowSeconds) {
                removeOldest(of: token)
            }
        }
    }

    /// Each token's keys, oldest first.
    var all: [StoredKey] {
        tokens.sorted { $0.key < $1.key }.flatMap { token, keys in
            keys.oldestFirst.compactMap { digest in keys.values[digest].map { Self.stored(token, digest, $0) }
            }
        }
    }

    private mutating func removeOldest(of token: String) {
        tokens[token]?.removeOldest()
        count -= 1
        if tokens[token]?.values.isEmpty == true { tokens[token] = nil }
    }

    private static func hasExpired(_ value: Value, _ nowSeconds: UInt32) -> Bool {
        Int64(nowSeconds) - Int64(value.storedAtSeconds) > lifetimeSeconds
    }

    private static func stored(_ token: String, _ digest: UInt64, _ value: Value) -> StoredKey {
        StoredKey(
            key: IdempotencyKey(
                token: token, digest: digest, fingerprint: value.fingerprint, status: value.status),
            storedAtSeconds: value.storedAtSeconds)
    }
}

/// Keeps clients' own keys apart from the keys of bodies. Every request from Prometheus brings one of the
/// latter, and they must not evict a key that a client relies on.
struct KeyTables {
    private var ofClients: KeyTable
    private var ofBodies: KeyTable

    /// Each kind has this capacity.
    init(capacity: Int) {
        (ofClients, ofBodies) = (KeyTable(capacity: capacity), KeyTable(capacity: capacity))
    }

    var count: Int { ofClients.count + ofBodies.count }
    var all: [StoredKey] { ofClients.all + ofBodies.all }

    func earlier(than request: IdempotencyKey, nowSeconds: UInt32) -> IdempotencyKey? {
        (request.isOfBody ? ofBodies : ofClients).earlier(than: request, nowSeconds: nowSeconds)
    }

    mutating func insert(_ stored: StoredKey) {
        if stored.key.isOfBody { ofBodies.insert(stored) } else { ofClients.insert(stored) }
    }

    mutating func expire(nowSeconds: UInt32) {
        ofClients.expire(nowSeconds: nowSeconds)
        ofBodies.expire(nowSeconds: nowSeconds)
    }
}
