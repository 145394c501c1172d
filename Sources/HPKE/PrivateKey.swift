import CWeirCrypto

/// An X25519 key pair. OpenSSL lets any number of threads use a key that none of them changes.
public final class PrivateKey: Equatable, @unchecked Sendable {
    /// Of a raw private key, a raw public key, and what two of them agree on.
    public static let keyBytes = 32

    public let publicKey: [UInt8]
    /// See `HPKE.identifier(of:)`.
    public var identifier: String { HPKE.identifier(of: publicKey) }
    let handle: OpaquePointer

    /// `handle` is an `EVP_PKEY` of X25519, or nil if making one failed.
    init(owning handle: OpaquePointer?) throws(HPKE.Failure) {
        var (raw, count) = ([UInt8](repeating: 0, count: Self.keyBytes), Self.keyBytes)
        guard let handle, EVP_PKEY_get_raw_public_key(handle, &raw, &count) == 1 else {
            EVP_PKEY_free(handle)
            ERR_clear_error()
            throw HPKE.Failure()
        }
        (self.handle, publicKey) = (handle, raw)
    }

    convenience init(raw: [UInt8]) throws(HPKE.Failure) {
        try self.init(owning: EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, nil, raw, raw.count))
    }

    deinit { EVP_PKEY_free(handle) }

    public static func generate() throws(HPKE.Failure) -> PrivateKey {
        try PrivateKey(owning: weir_x25519_generate())
    }

    public static func == (left: PrivateKey, right: PrivateKey) -> Bool { left.publicKey == right.publicKey }

    /// Diffie-Hellman. OpenSSL refuses a peer of low order, whose result would be all zeros.
    func agree(with publicKey: [UInt8]) throws(HPKE.Failure) -> [UInt8] {
        let peer = EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nil, publicKey, publicKey.count)
        let context = EVP_PKEY_CTX_new(handle, nil)
        defer {
            EVP_PKEY_CTX_free(context)
            EVP_PKEY_free(peer)
        }
        var (agreed, count) = ([UInt8](repeating: 0, count: Self.keyBytes), Self.keyBytes)
        try require(
            peer != nil && context != nil && EVP_PKEY_derive_init(context) == 1
                && EVP_PKEY_derive_set_peer(context, peer) == 1
                && EVP_PKEY_derive(context, &agreed, &count) == 1)
        return agreed
    }
}
