import CWeirCrypto

/// A private key as PKCS#8 in PEM, which is what `openssl genpkey -algorithm X25519` writes.
public enum KeyFile {
    /// What is wrong with a file, worded to follow its name. It quotes nothing of the file.
    public struct Problem: Error, Equatable, CustomStringConvertible {
        public let description: String

        init(_ description: String) { self.description = description }
    }

    public static func encode(_ key: PrivateKey) throws(HPKE.Failure) -> String {
        let output = BIO_new(BIO_s_mem())
        defer { BIO_free(output) }
        try require(output != nil && PEM_write_bio_PrivateKey(output, key.handle, nil, nil, 0, nil, nil) == 1)
        var start: UnsafeMutablePointer<CChar>?
        let count = weir_bio_contents(output, &start)
        return String(decoding: UnsafeRawBufferPointer(start: start, count: count), as: UTF8.self)
    }

    public static func decode(_ file: [UInt8]) throws(Problem) -> PrivateKey {
        let lines = trimmedLines(of: file)
        try checkLabels(lines.filter { $0.hasPrefix("-----BEGIN ") }, of: file)

        let text = lines.joined(separator: "\n") + "\n"
        let handle = text.withCString { start in
            let input = BIO_new_mem_buf(start, -1)
            defer { BIO_free(input) }
            // Without a callback, OpenSSL would ask the terminal for a passphrase.
            return input.flatMap { PEM_read_bio_PrivateKey($0, nil, { _, _, _, _ in -1 }, nil) }
        }
        ERR_clear_error()
        if let handle, EVP_PKEY_is_a(handle, "X25519") != 1 {
            defer { EVP_PKEY_free(handle) }
            let kind = EVP_PKEY_get0_type_name(handle).map { String(cString: $0) } ?? "unknown"
            throw Problem("holds a key of type \(kind), not X25519")
        }
        guard let key = try? PrivateKey(owning: handle) else {
            throw Problem("holds a key that is damaged, cut short or protected by a passphrase")
        }
        return key
    }

    /// OpenSSL does not expect the byte order mark, indentation and blank lines that editors and pasting add.
    private static func trimmedLines(of file: [UInt8]) -> [String] {
        file.dropFirst(file.starts(with: [0xEF, 0xBB, 0xBF]) ? 3 : 0)
            .split { $0 == UInt8(ascii: "\n") || $0 == UInt8(ascii: "\r") }
            .map { String(decoding: $0, as: UTF8.self).split(whereSeparator: \.isWhitespace) }
            .filter { !$0.isEmpty }
            .map { $0.joined(separator: " ") }
    }

    private static func checkLabels(_ labels: [String], of file: [UInt8]) throws(Problem) {
        func count(_ name: String) -> Int { labels.count { $0.hasSuffix(" \(name)-----") } }
        if file.starts(with: [0xFF, 0xFE]) || file.starts(with: [0xFE, 0xFF]) {
            throw Problem("is saved as UTF-16, not as UTF-8")
        }
        if count("ENCRYPTED PRIVATE KEY") > 0 {
            throw Problem("holds a key that is protected by a passphrase")
        }
        if count("OPENSSH PRIVATE KEY") > 0 { throw Problem("holds an SSH key, not an X25519 key") }
        if count("PRIVATE KEY") > 1 { throw Problem("holds several keys, and each needs its own file") }
        guard count("PRIVATE KEY") == 0 else { return }
        if count("PUBLIC KEY") > 0 { throw Problem("holds a public key, not the private one") }
        if count("CERTIFICATE") > 0 { throw Problem("holds a certificate, not a private key") }
        throw Problem("is not a private key in PEM form: it has no line -----BEGIN PRIVATE KEY-----")
    }
}
