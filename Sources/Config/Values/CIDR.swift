import WeirPlatform

/// A range of addresses, such as `10.0.0.0/8` or `fd00::/8`. A bare address is a range of one.
public struct CIDR: Hashable, Sendable, CustomStringConvertible {
    private let network: UInt128
    private let mask: UInt128
    public let description: String

    public init?(_ text: String) {
        let parts = text.split(separator: "/", maxSplits: 1, omittingEmptySubsequences: false)
        guard let first = parts.first, let address = IPAddress(String(first)) else { return nil }
        let width = first.contains(":") ? 128 : 32
        guard let length = parts.count == 2 ? Int(parts[1]) : width, (0...width).contains(length) else {
            return nil
        }
        mask = UInt128.max << (width - length)
        network = address.bits & mask
        description = text
    }

    public func contains(_ address: IPAddress) -> Bool { address.bits & mask == network }
}
