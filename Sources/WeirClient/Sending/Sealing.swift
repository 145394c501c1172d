import Foundation

extension WeirClient {
    /// Encrypts uploads to one of the gateway's `body_keys`. The product `WeirSealing` has its initializer.
    public struct Sealing: Sendable {
        /// HPKE's single-shot seal. It returns `enc`, followed by the ciphertext.
        package typealias Seal =
            @Sendable (_ plaintext: [UInt8], _ info: [UInt8], _ associatedData: [UInt8]) throws -> [UInt8]

        /// The value of `Weir-Key`.
        let keyIdentifier: String
        private let seal: Seal

        package init(keyIdentifier: String, seal: @escaping Seal) {
            self.keyIdentifier = keyIdentifier
            self.seal = seal
        }

        /// The result opens only in a request that has these same values.
        func seal(_ body: [UInt8], boundTo values: [String]) throws -> [UInt8] {
            try seal(body, Array("weir/1".utf8), values.flatMap { "\($0)\n".utf8 })
        }
    }
}
