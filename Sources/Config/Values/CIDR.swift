import Glibc

/// A range of addresses, such as `10.0.0.0/8` or `fd00::/8`. A bare address is a range of one.
///
/// Addresses are 128-bit numbers, with IPv4 in its mapped form, `::ffff:a.b.c.d`.
public struct CIDR: Hashable, Sendable, CustomStringConvertible {
    private let network: UInt128
    private let mask: UInt128
    public let description: String

    public init?(_ text: String) {
        let parts = text.split(separator: "/", maxSplits: 1, omittingEmptySubsequences: false)
        guard let first = parts.first, let address = Self.address(String(first)) else { return nil }
        let width = first.contains(":") ? 128 : 32
        guard let length = parts.count == 2 ? Int(parts[1]) : width, (0...width).contains(length) else {
            return nil
        }
        mask = UInt128.max << (width - length)
        network = address & mask
        description = text
    }

    public func contains(_ address: UInt128) -> Bool { address & mask == network }

    /// Reads an IPv4 or IPv6 address.
    public static func address(_ text: String) -> UInt128? {
        guard !text.utf8.contains(0) else { return nil }
        var v4: UInt32 = 0
        if inet_pton(AF_INET, text, &v4) == 1 { return 0xFFFF << 32 | UInt128(UInt32(bigEndian: v4)) }
        var v6: UInt128 = 0
        return inet_pton(AF_INET6, text, &v6) == 1 ? UInt128(bigEndian: v6) : nil
    }

    public static func isLoopback(_ address: UInt128) -> Bool {
        address == 1 || address >> 24 == 0xFFFF7F
    }
}
