import CWeirOpenSSL
import CWeirXXHash

/// XXH3: fast, stable across versions, and not cryptographic. Tables that clients can fill take a
/// seed that was chosen at start.
public func hash64(_ bytes: Span<UInt8>, seed: UInt64) -> UInt64 {
    bytes.withUnsafeBytes { UInt64(weir_xxh3($0.baseAddress, $0.count, UInt(seed))) }
}

public func sha256(_ bytes: Span<UInt8>) -> [UInt8] {
    var digest = [UInt8](repeating: 0, count: Int(SHA256_DIGEST_LENGTH))
    bytes.withUnsafeBufferPointer { _ = SHA256($0.baseAddress, $0.count, &digest) }
    return digest
}
