import Foundation

/// The digests of `Options.pinnedKeys`: each is the SHA-256 of a certificate's SubjectPublicKeyInfo.
struct KeyPins: Sendable {
    private let digests: [Data]

    /// OkHttp's `sha256/` and curl's `sha256//` may come before a pin.
    init(_ pins: [String]) throws {
        digests = try pins.map { pin in
            let text = pin.trimmingCharacters(in: .whitespacesAndNewlines)
            let isPrefixed = ["sha256/", "sha256//"].contains(String(text.dropLast(44)))
            guard let digest = Data(base64Encoded: isPrefixed ? String(text.suffix(44)) : text),
                digest.count == 32
            else {
                throw WeirClient.SetupError(
                    "pinnedKeys must hold SHA-256 digests in base64, of 44 characters each")
            }
            return digest
        }
    }

    var isEmpty: Bool { digests.isEmpty }

    /// `chain` must be the one that the system has validated. Anyone can send a copy of a pinned certificate.
    func accepts(chain: [Data], sha256: (Data) -> Data) -> Bool {
        isEmpty || chain.compactMap(Self.publicKeyInfo).map(sha256).contains(where: digests.contains)
    }

    /// Nil unless `certificate` is X.509 in DER (RFC 5280, section 4.1). Apple's API gives only the bare key.
    static func publicKeyInfo(of certificate: Data) -> Data? {
        let versionTag: UInt8 = 0xA0
        var whole = certificate
        guard var parts = takeElement(from: &whole)?.contents,
            var fields = takeElement(from: &parts)?.contents
        else { return nil }
        // The version, if any; then the serial number, signature algorithm, issuer, validity and subject.
        for _ in 0..<(fields.first == versionTag ? 6 : 5) where takeElement(from: &fields) == nil {
            return nil
        }
        return takeElement(from: &fields)?.encoded
    }

    private static func takeElement(from bytes: inout Data) -> (encoded: Data, contents: Data)? {
        guard let first = bytes.dropFirst().first else { return nil }
        let lengthBytes = first < 0x80 ? 0 : Int(first & 0x7F)
        guard lengthBytes <= 3 else { return nil }
        let length =
            first < 0x80 ? Int(first) : bytes.dropFirst(2).prefix(lengthBytes).reduce(0) { $0 << 8 | Int($1) }
        let size = 2 + lengthBytes + length
        guard size <= bytes.count else { return nil }
        defer { bytes = bytes.dropFirst(size) }
        return (bytes.prefix(size), bytes.prefix(size).suffix(length))
    }
}
