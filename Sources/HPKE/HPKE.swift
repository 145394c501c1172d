import CWeirCrypto

// Hybrid public key encryption (RFC 9180) in base mode, with X25519, HKDF-SHA256 and ChaCha20-Poly1305.
// Each context protects one message:
//
//     size  field
//       32  enc, the sender's ephemeral public key
//        n  the ciphertext
//       16  its tag
//
// OpenSSL has HPKE of its own only from 3.2. Apps on Linux link this module too, so it uses no other.

public enum HPKE {
    /// A key is unusable, or a message was not sealed to this key with this info and associated data.
    public struct Failure: Error {}

    /// How much longer a message is than its plaintext.
    public static let overheadBytes = PrivateKey.keyBytes + Cipher.tagBytes

    public static func seal(
        _ plaintext: [UInt8], to publicKey: [UInt8], info: [UInt8], associatedData: [UInt8]
    ) throws(Failure) -> [UInt8] {
        try seal(plaintext, to: publicKey, info: info, associatedData: associatedData, ephemeral: .generate())
    }

    static func seal(
        _ plaintext: [UInt8], to publicKey: [UInt8], info: [UInt8], associatedData: [UInt8],
        ephemeral: PrivateKey
    ) throws(Failure) -> [UInt8] {
        let enc = ephemeral.publicKey
        let schedule = try KeySchedule(
            agreed: ephemeral.agree(with: publicKey), enc: enc, recipient: publicKey, info: info)
        let cipher = try Cipher(.encrypt, key: schedule.key, nonce: schedule.nonce, associatedData)
        var message = enc + plaintext
        try cipher.transform(&message, in: enc.count..<message.count)
        return try message + cipher.tag()
    }

    /// The first 16 hex digits of the SHA-256 of a raw public key.
    public static func identifier(of publicKey: [UInt8]) -> String {
        var digest = [UInt8](repeating: 0, count: Int(SHA256_DIGEST_LENGTH))
        SHA256(publicKey, publicKey.count, &digest)
        return digest.prefix(8).map { String($0 >> 4, radix: 16) + String($0 & 15, radix: 16) }.joined()
    }
}

/// Throws unless OpenSSL's calls succeeded. An error left in the thread's queue would fail its next TLS call.
func require(_ succeeded: Bool) throws(HPKE.Failure) {
    guard !succeeded else { return }
    ERR_clear_error()
    throw HPKE.Failure()
}
