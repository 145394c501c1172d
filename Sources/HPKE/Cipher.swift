import CWeirCrypto

/// ChaCha20-Poly1305 over one message.
final class Cipher {
    enum Direction: CInt { case decrypt, encrypt }

    static let tagBytes = 16

    private let context: OpaquePointer?

    /// `key` has 32 bytes and `nonce` 12.
    init(_ direction: Direction, key: [UInt8], nonce: [UInt8], _ associatedData: [UInt8]) throws(HPKE.Failure)
    {
        precondition(key.count == 32 && nonce.count == 12)
        context = EVP_CIPHER_CTX_new()
        var written: CInt = 0
        try require(
            context != nil && associatedData.count <= CInt.max
                && EVP_CipherInit_ex(context, EVP_chacha20_poly1305(), nil, key, nonce, direction.rawValue)
                    == 1
                && EVP_CipherUpdate(context, nil, &written, associatedData, CInt(associatedData.count)) == 1)
    }

    deinit { EVP_CIPHER_CTX_free(context) }

    /// Encrypts or decrypts the message's next bytes, in place.
    func transform(_ bytes: inout [UInt8], in range: Range<Int>) throws(HPKE.Failure) {
        try require(range.count <= CInt.max)
        let status = bytes.withUnsafeMutableBufferPointer { all in
            let part = UnsafeMutableBufferPointer(rebasing: all[range])
            var written: CInt = 0
            return EVP_CipherUpdate(context, part.baseAddress, &written, part.baseAddress, CInt(part.count))
        }
        try require(status == 1)
    }

    /// Ends an encryption.
    func tag() throws(HPKE.Failure) -> [UInt8] {
        var tag = [UInt8](repeating: 0, count: Self.tagBytes)
        try require(
            finish() && EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, CInt(Self.tagBytes), &tag) == 1)
        return tag
    }

    /// Ends a decryption.
    func verify(tag: [UInt8]) throws(HPKE.Failure) {
        var tag = tag
        try require(
            tag.count == Self.tagBytes
                && EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, CInt(Self.tagBytes), &tag) == 1
                && finish())
    }

    private func finish() -> Bool {
        // A stream cipher has no last block to write.
        var (unused, written): (UInt8, CInt) = (0, 0)
        return EVP_CipherFinal_ex(context, &unused, &written) == 1
    }
}
