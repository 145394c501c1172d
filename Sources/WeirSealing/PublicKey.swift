// An X25519 key, and HPKE by the system's own library. The branch for CryptoKit has never been compiled.

#if canImport(CryptoKit)
    import CryptoKit
    import Foundation

    @available(iOS 17, macOS 14, tvOS 17, watchOS 10, *)
    struct PublicKey: Sendable {
        let raw: [UInt8]

        var identifier: String {
            SHA256.hash(data: raw).prefix(8).map { String(format: "%02x", $0) }.joined()
        }

        func seal(_ plaintext: [UInt8], info: [UInt8], associatedData: [UInt8]) throws -> [UInt8] {
            var sender = try HPKE.Sender(
                recipientKey: Curve25519.KeyAgreement.PublicKey(rawRepresentation: raw),
                ciphersuite: .Curve25519_SHA256_ChachaPoly, info: Data(info))
            let ciphertext = try sender.seal(plaintext, authenticating: associatedData)
            return Array(sender.encapsulatedKey + ciphertext)
        }
    }
#else
    import WeirHPKE

    struct PublicKey: Sendable {
        let raw: [UInt8]

        var identifier: String { HPKE.identifier(of: raw) }

        func seal(_ plaintext: [UInt8], info: [UInt8], associatedData: [UInt8]) throws -> [UInt8] {
            try HPKE.seal(plaintext, to: raw, info: info, associatedData: associatedData)
        }
    }
#endif
