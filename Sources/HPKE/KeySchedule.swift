import CWeirCrypto

/// The key and nonce of a context's first message, from the X25519 result (RFC 9180, sections 4.1 and 5.1).
struct KeySchedule {
    private static let kem = LabeledKDF(suite: Array("KEM".utf8) + [0x00, 0x20])
    private static let hpke = LabeledKDF(suite: Array("HPKE".utf8) + [0x00, 0x20, 0x00, 0x01, 0x00, 0x03])
    private static let baseMode: UInt8 = 0

    let key: [UInt8]
    let nonce: [UInt8]

    init(agreed: [UInt8], enc: [UInt8], recipient: [UInt8], info: [UInt8]) throws(HPKE.Failure) {
        let (kem, hpke) = (Self.kem, Self.hpke)
        let shared = try kem.expand(
            "shared_secret", from: kem.extract("eae_prk", from: agreed), info: enc + recipient, count: 32)
        let context =
            try [Self.baseMode] + hpke.extract("psk_id_hash", from: [])
            + hpke.extract("info_hash", from: info)
        let secret = try hpke.extract("secret", from: [], salt: shared)
        key = try hpke.expand("key", from: secret, info: context, count: 32)
        nonce = try hpke.expand("base_nonce", from: secret, info: context, count: 12)
    }
}

/// The RFC's `LabeledExtract` and `LabeledExpand`.
private struct LabeledKDF {
    private static let hashBytes = 32

    private let prefix: [UInt8]

    init(suite: [UInt8]) { prefix = Array("HPKE-v1".utf8) + suite }

    /// To HKDF, a salt of zeros is the same as none.
    func extract(
        _ label: String, from material: [UInt8], salt: [UInt8] = Array(repeating: 0, count: hashBytes)
    ) throws(HPKE.Failure) -> [UInt8] {
        let labeled = prefix + Array(label.utf8) + material
        var key = [UInt8](repeating: 0, count: Self.hashBytes)
        try require(weir_hkdf(true, labeled, labeled.count, salt, salt.count, &key, Self.hashBytes))
        return key
    }

    func expand(_ label: String, from key: [UInt8], info: [UInt8], count: UInt8) throws(HPKE.Failure)
        -> [UInt8]
    {
        let length: [UInt8] = [0, count]
        let labeled = length + prefix + Array(label.utf8) + info
        var output = [UInt8](repeating: 0, count: Int(count))
        try require(weir_hkdf(false, key, key.count, labeled, labeled.count, &output, Int(count)))
        return output
    }
}
