import Glibc

/// Why a listener or a certificate could not be set up, as a message for the operator.
public struct NetworkError: Error, CustomStringConvertible {
    public let description: String

    init(_ description: String) { self.description = description }

    init(_ attempt: String, errno code: CInt) { self.init("\(attempt): \(Errno(code: code))") }
}

/// An address and a TCP port.
public struct SocketAddress: Hashable, Sendable, CustomStringConvertible {
    public let address: IPAddress
    public let port: UInt16

    public init(_ address: IPAddress, port: UInt16) {
        self.address = address
        self.port = port
    }

    /// `host` is an address or a name. Looking a name up blocks, and prefers IPv4. An empty host is
    /// every IPv4 address of the machine.
    public init(host: String, port: UInt16) throws(NetworkError) {
        if let address = IPAddress(host.isEmpty ? "0.0.0.0" : host) {
            self.init(address, port: port)
            return
        }
        var list: UnsafeMutablePointer<addrinfo>?
        let status = getaddrinfo(host, nil, nil, &list)
        guard status == 0, let list else {
            throw NetworkError("cannot resolve \(host): \(String(cString: gai_strerror(status)))")
        }
        defer { freeaddrinfo(list) }
        let found = sequence(first: list) { $0.pointee.ai_next }.map { Self($0.pointee.ai_addr).address }
        self.init(found.first(where: \.isVersion4) ?? found[0], port: port)
    }

    /// Reads a `sockaddr_in` or a `sockaddr_in6`.
    init(_ system: UnsafeRawPointer) {
        if CInt(system.loadUnaligned(as: sa_family_t.self)) == AF_INET6 {
            let value = system.loadUnaligned(as: sockaddr_in6.self)
            self.init(IPAddress(value.sin6_addr), port: UInt16(bigEndian: value.sin6_port))
        } else {
            let value = system.loadUnaligned(as: sockaddr_in.self)
            self.init(IPAddress(value.sin_addr), port: UInt16(bigEndian: value.sin_port))
        }
    }

    public var description: String { address.isVersion4 ? "\(address):\(port)" : "[\(address)]:\(port)" }

    var family: CInt { address.isVersion4 ? AF_INET : AF_INET6 }

    public func withSystemAddress(_ body: (UnsafePointer<sockaddr>, socklen_t) -> CInt) -> CInt {
        func pass<Address>(_ value: Address) -> CInt {
            withUnsafePointer(to: value) { pointer in
                pointer.withMemoryRebound(to: sockaddr.self, capacity: 1) {
                    body($0, socklen_t(MemoryLayout<Address>.size))
                }
            }
        }
        if address.isVersion4 {
            var value = sockaddr_in()
            (value.sin_family, value.sin_port) = (sa_family_t(family), port.bigEndian)
            value.sin_addr = address.version4
            return pass(value)
        }
        var value = sockaddr_in6()
        (value.sin6_family, value.sin6_port) = (sa_family_t(family), port.bigEndian)
        value.sin6_addr = address.version6
        return pass(value)
    }
}
