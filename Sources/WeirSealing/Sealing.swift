import Foundation
import WeirClient

@available(iOS 17, macOS 14, tvOS 17, watchOS 10, *)
extension WeirClient.Sealing {
    /// - Parameter publicKey: The base64 text that `weir keygen` printed.
    /// - Throws: `WeirClient.SetupError`.
    public init(publicKey: String) throws {
        let text = publicKey.trimmingCharacters(in: .whitespacesAndNewlines)
        guard let raw = Data(base64Encoded: text), raw.count == 32 else {
            throw WeirClient.SetupError(
                "publicKey must be the 44 characters of base64 that `weir keygen` printed")
        }
        let key = PublicKey(raw: Array(raw))
        // A key of low order would otherwise fail every upload.
        guard (try? key.seal([], info: [], associatedData: [])) != nil else {
            throw WeirClient.SetupError("publicKey is not a usable X25519 key")
        }
        self.init(keyIdentifier: key.identifier) { try key.seal($0, info: $1, associatedData: $2) }
    }
}
