import WeirPlatform

/// Where a server listens: `127.0.0.1:8186`, `[::1]:8186`, `localhost:8186`, or `:8186` for all of IPv4.
public struct ListenAddress: Hashable, Sendable, CustomStringConvertible {
    /// A numeric IPv4 or IPv6 address, without brackets.
    public var host: String
    /// 0 lets the system choose.
    public var port: UInt16

    public init(host: String, port: UInt16) {
        self.host = host
        self.port = port
    }

    public init?(_ text: String) {
        guard let colon = text.lastIndex(of: ":"), let port = UInt16(text[text.index(after: colon)...])
        else { return nil }
        var host = text[..<colon]
        let isBracketed = host.first == "[" && host.last == "]"
        if isBracketed { host = host.dropFirst().dropLast() }
        guard isBracketed == host.contains(":") else { return nil }
        if host.isEmpty { host = "0.0.0.0" }
        if host == "localhost" { host = "127.0.0.1" }
        guard IPAddress(String(host)) != nil else { return nil }
        self.init(host: String(host), port: port)
    }

    public var description: String { host.contains(":") ? "[\(host)]:\(port)" : "\(host):\(port)" }

    public var isLoopback: Bool { IPAddress(host)?.isLoopback ?? false }

    /// Whether it stands for every address of the machine.
    public var isWildcard: Bool { [IPAddress("::"), IPAddress("0.0.0.0")].contains(IPAddress(host)) }
}
