import Foundation

extension WeirClient {
    /// Which certificate the gateway must show. Certificates are DER, as in a `.cer` file.
    public enum Trust: Sendable, Equatable {
        /// Any that the system trusts.
        case system
        /// One that the system trusts, with one of these in its chain.
        case pinned([Data])
        /// Exactly this one, whoever signed it and whatever its name and dates.
        case selfSigned(Data)
    }
}

extension WeirClient.Trust {
    /// `chain` starts with the server's own certificate.
    func accepts(chain: [Data], isValidToSystem: Bool) -> Bool {
        switch self {
        case .system: isValidToSystem
        case .pinned(let pins): isValidToSystem && chain.contains(where: pins.contains)
        // Only the first is proved by the handshake. Anyone can put a copy of ours behind their own.
        case .selfSigned(let certificate): chain.first == certificate
        }
    }
}
