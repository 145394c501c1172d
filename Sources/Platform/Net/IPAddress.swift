import Glibc

/// An IPv4 or IPv6 address. IPv4 is held in its mapped form, `::ffff:a.b.c.d`, so that a client is the
/// same whichever kind of socket it reached.
public struct IPAddress: Hashable, Sendable, CustomStringConvertible {
    /// The first byte on the wire is the most significant.
    public let bits: UInt128

    private static let mappedPrefix: UInt128 = 0xffff << 32

    public init(bits: UInt128) { self.bits = bits }

    public init?(_ text: String) {
        guard !text.utf8.contains(0) else { return nil }
        var version4 = in_addr()
        var version6 = in6_addr()
        if inet_pton(AF_INET, text, &version4) == 1 {
            self.init(version4)
        } else if inet_pton(AF_INET6, text, &version6) == 1 {
            self.init(version6)
        } else {
            return nil
        }
    }

    init(_ address: in_addr) {
        bits = Self.mappedPrefix | UInt128(UInt32(bigEndian: address.s_addr))
    }

    init(_ address: in6_addr) {
        bits = UInt128(bigEndian: withUnsafeBytes(of: address) { $0.loadUnaligned(as: UInt128.self) })
    }

    public var isVersion4: Bool { bits >> 32 == Self.mappedPrefix >> 32 }

    public var isLoopback: Bool { isVersion4 ? UInt8(truncatingIfNeeded: bits >> 24) == 127 : bits == 1 }

    public var description: String {
        if isVersion4 {
            return [24, 16, 8, 0].map { String(UInt8(truncatingIfNeeded: bits >> $0)) }.joined(separator: ".")
        }
        var address = version6
        var text = [CChar](repeating: 0, count: Int(INET6_ADDRSTRLEN))
        inet_ntop(AF_INET6, &address, &text, socklen_t(INET6_ADDRSTRLEN))
        return String(decoding: text.prefix { $0 != 0 }.map(UInt8.init(bitPattern:)), as: UTF8.self)
    }

    var version4: in_addr { in_addr(s_addr: UInt32(truncatingIfNeeded: bits).bigEndian) }

    var version6: in6_addr { withUnsafeBytes(of: bits.bigEndian) { $0.loadUnaligned(as: in6_addr.self) } }
}
