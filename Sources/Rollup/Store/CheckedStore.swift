import WeirPlatform

/// A store whose every value ends in a checksum, since SQLite does not notice a flipped bit.
///
/// The checksum is the value's XXH3, seeded with the key's, so a value under the wrong key fails too.
struct CheckedStore {
    let store: any RollupStore

    func read<Value>(
        _ key: [UInt8], _ decode: (inout ByteReader) throws -> Value
    ) throws(StoreError) -> Value? {
        guard let stored = try store.value(for: key) else { return nil }
        return try Self.decoding(Self.verified(stored, key: key), decode)
    }

    /// The first entry from `start` on, if its key begins with `prefix`.
    func first(
        withPrefix prefix: [UInt8], from start: [UInt8]? = nil
    ) throws(StoreError) -> (key: [UInt8], value: [UInt8])? {
        guard let (key, stored) = try store.firstEntry(from: start ?? prefix) else { return nil }
        // Checked before the prefix is, so that a damaged key is not mistaken for the end of the range.
        let value = try Self.verified(stored, key: key)
        return key.starts(with: prefix) ? (key, value) : nil
    }

    /// The last entry before `end`, if its key begins with `prefix`.
    func last(withPrefix prefix: [UInt8], before end: [UInt8]) throws(StoreError) -> (
        key: [UInt8], value: [UInt8]
    )? {
        guard let (key, stored) = try store.lastEntry(before: end) else { return nil }
        let value = try Self.verified(stored, key: key)
        return key.starts(with: prefix) ? (key, value) : nil
    }

    func write(_ value: consuming [UInt8], for key: [UInt8]) throws(StoreError) {
        var stored = consume value
        let checksum = Self.checksum(stored, key: key)
        withUnsafeBytes(of: checksum.littleEndian) { stored.append(contentsOf: $0) }
        try store.set(stored, for: key)
    }

    func remove(_ key: [UInt8]) throws(StoreError) { try store.remove(key) }

    static func decoding<Value>(
        _ bytes: [UInt8], from offset: Int = 0, _ decode: (inout ByteReader) throws -> Value
    ) throws(StoreError) -> Value {
        var reader = ByteReader(bytes, offset: offset)
        do { return try decode(&reader) } catch {
            throw error as? StoreError ?? .unreadable("a record is malformed")
        }
    }

    private static func verified(_ stored: consuming [UInt8], key: [UInt8]) throws(StoreError) -> [UInt8] {
        var value = consume stored
        var trailer = ByteReader(Array(value.suffix(8)))
        value.removeLast(trailer.remaining)
        guard (try? trailer.fixed(UInt64.self)) == checksum(value, key: key) else {
            throw .unreadable("a record fails its checksum")
        }
        return value
    }

    private static func checksum(_ value: [UInt8], key: [UInt8]) -> UInt64 {
        hash64(value.span, seed: hash64(key.span, seed: 0))
    }
}
