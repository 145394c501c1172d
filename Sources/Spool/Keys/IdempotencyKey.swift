import WeirPlatform

/// A client's `Idempotency-Key`, and what is needed to answer a repeat of its request.
///
/// For senders that have no such header, the hash of the body stands in. That is only a guess at what the
/// sender meant, so such a repeat is delivered again, which is harmless, and only the rollup skips it.
public struct IdempotencyKey: Equatable, Sendable {
    let token: String
    /// The start of the key's SHA-256. The key itself is never stored.
    let digest: UInt64
    let fingerprint: UInt64
    let status: UInt16

    /// `fingerprint` is a stable hash of the bucket and the inflated body. `status` is the answer that
    /// the request gets if it is stored.
    public init(token: String, key: Span<UInt8>, fingerprint: UInt64, status: Int) {
        let digest = sha256(key).prefix(8).reduce(UInt64(0)) { $0 << 8 | UInt64($1) }
        self.init(token: token, digest: digest, fingerprint: fingerprint, status: UInt16(clamping: status))
    }

    /// A key for a request that has none. `body` is a stable hash of the bucket and the inflated body.
    public init(token: String, body: UInt64) {
        self.init(token: token, digest: body, fingerprint: body, status: 0)
    }

    /// A body's key has no answer to repeat.
    var isOfBody: Bool { status == 0 }

    init(token: String, digest: UInt64, fingerprint: UInt64, status: UInt16) {
        self.token = token
        self.digest = digest
        self.fingerprint = fingerprint
        self.status = status
    }

    /// The answer to `request`, which carries the same key as this one.
    func outcome(for request: IdempotencyKey) -> WriteOutcome {
        request.fingerprint == fingerprint ? .repeated(status: Int(status)) : .keyConflict
    }
}

struct StoredKey: Equatable, Sendable {
    var key: IdempotencyKey
    var storedAtSeconds: UInt32

    func encode(into writer: inout ByteWriter) {
        writer.string(key.token)
        writer.fixed(key.digest)
        writer.fixed(key.fingerprint)
        writer.fixed(key.status)
        writer.fixed(storedAtSeconds)
    }
}

extension StoredKey {
    init(from reader: inout ByteReader) throws(MalformedBytes) {
        key = IdempotencyKey(
            token: try reader.string(), digest: try reader.fixed(), fingerprint: try reader.fixed(),
            status: try reader.fixed())
        storedAtSeconds = try reader.fixed()
    }

    static func seconds(_ wallNanoseconds: Int64) -> UInt32 {
        UInt32(clamping: wallNanoseconds / 1_000_000_000)
    }
}
