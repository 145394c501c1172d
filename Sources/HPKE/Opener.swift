/// Opens one message in place, a slice at a time.
public struct Opener {
    private let key: PrivateKey
    private let info: [UInt8]
    private let associatedData: [UInt8]
    private var cipher: Cipher?
    private var offset = PrivateKey.keyBytes

    /// Does no work yet.
    public init(key: PrivateKey, info: [UInt8], associatedData: [UInt8]) {
        (self.key, self.info, self.associatedData) = (key, info, associatedData)
    }

    /// Decrypts up to `sliceBytes` more of `message`, which must be the same array in every call. Returns
    /// true once `message` is the plaintext. Until then it is not authenticated, and must not be used.
    public mutating func openSlice(of message: inout [UInt8], sliceBytes: Int) throws(HPKE.Failure) -> Bool {
        try require(message.count >= HPKE.overheadBytes)
        let cipher = if let cipher { cipher } else { try makeCipher(for: message) }
        self.cipher = cipher

        let tagStart = message.count - Cipher.tagBytes
        let end = offset + min(sliceBytes, tagStart - offset)
        try cipher.transform(&message, in: offset..<end)
        offset = end
        guard end == tagStart else { return false }

        try cipher.verify(tag: Array(message[tagStart...]))
        message.removeLast(Cipher.tagBytes)
        message.removeFirst(PrivateKey.keyBytes)
        return true
    }

    private func makeCipher(for message: [UInt8]) throws(HPKE.Failure) -> Cipher {
        let enc = Array(message.prefix(PrivateKey.keyBytes))
        let schedule = try KeySchedule(
            agreed: key.agree(with: enc), enc: enc, recipient: key.publicKey, info: info)
        return try Cipher(.decrypt, key: schedule.key, nonce: schedule.nonce, associatedData)
    }
}
