import WeirConfig
import WeirHTTP
import WeirPlatform

/// Reads the headers that describe a client. Anyone can send them, so only a listed proxy's are trusted.
struct TrustedProxies {
    private static let maxTagValueBytes = 256

    let networks: [CIDR]

    /// Each proxy appends the address that it saw to `X-Forwarded-For`. So the client is the last that
    /// is not a trusted proxy, and whatever stands before it is only the client's own claim.
    func client(of head: RequestHead, from peer: IPAddress) -> IPAddress {
        guard trusts(peer) else { return peer }
        var client = peer
        for hop in head.headers(named: "x-forwarded-for").flatMap(\.listItems).reversed() {
            guard trusts(client), let address = Self.address(in: hop) else { break }
            client = address
        }
        return client
    }

    /// The values of a token's `header_tags`, which map a tag's key to a header.
    func tags(_ wanted: [String: String], of head: RequestHead, from peer: IPAddress)
        -> [(key: String, value: String)]
    {
        guard !wanted.isEmpty, trusts(peer) else { return [] }
        return wanted.compactMap { key, header in
            // A proxy that appends puts its own after the client's.
            head.headers(named: header).last.map { (key, $0.prefix(Self.maxTagValueBytes).text) }
        }
    }

    private func trusts(_ address: IPAddress) -> Bool { networks.contains { $0.contains(address) } }

    /// Some proxies add the port: `192.0.2.1:4711`, `[2001:db8::1]:4711`.
    private static func address(in hop: ArraySlice<UInt8>) -> IPAddress? {
        if hop.first == UInt8(ascii: "[") {
            return IPAddress(hop.dropFirst().prefix { $0 != UInt8(ascii: "]") }.text)
        }
        let hasPort = hop.count { $0 == UInt8(ascii: ":") } == 1
        return IPAddress((hasPort ? hop.prefix { $0 != UInt8(ascii: ":") } : hop).text)
    }
}
