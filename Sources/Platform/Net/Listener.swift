import CWeirUV
import Glibc

/// A connection that was accepted and belongs to no loop yet. It must be given to a `TCPStream`, or
/// closed.
public struct AcceptedSocket: Sendable {
    let descriptor: CInt
    public let peer: IPAddress

    public func close() { Glibc.close(descriptor) }
}

/// A listening TCP socket.
///
/// A server has one listener, and distributes the accepted connections among its loops. That
/// spreads them more evenly than `SO_REUSEPORT` would, and a second process cannot share the port.
public final class Listener: @unchecked Sendable {
    private static let acceptsPerIteration = 64
    private static let pauseAfterFailure = Duration.milliseconds(100)

    /// With the port that the system chose, if 0 was asked for.
    public let address: SocketAddress
    private var descriptor: CInt
    private var poll: Handle<uv_poll_t>?
    private var retry: LoopTimer?

    public convenience init(on requested: SocketAddress) throws(NetworkError) {
        let attempt = "cannot listen on \(requested)"
        let kind = SOCK_STREAM.rawValue | SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue
        let descriptor = socket(requested.family, CInt(kind), 0)
        guard descriptor >= 0 else { throw NetworkError(attempt, errno: errno) }

        Self.enable(SO_REUSEADDR, at: SOL_SOCKET, on: descriptor)
        guard requested.withSystemAddress({ bind(descriptor, $0, $1) }) == 0, listen(descriptor, .max) == 0
        else {
            let error = NetworkError(attempt, errno: errno)
            Glibc.close(descriptor)
            throw error
        }
        self.init(adopting: descriptor)
    }

    /// Takes over a TCP socket that is listening already.
    public init(adopting descriptor: CInt) {
        // Accepted sockets inherit this, which saves a system call for each.
        Self.enable(TCP_NODELAY, at: CInt(IPPROTO_TCP), on: descriptor)
        self.descriptor = descriptor
        address = Self.localAddress(of: descriptor)
    }

    deinit { close() }

    /// Raises the process's limit on open descriptors as far as it may go, and returns it.
    public static func raiseDescriptorLimit() -> Int { Int(clamping: weir_raise_descriptor_limit()) }

    /// Call on `loop`'s thread, where both closures run. After a failure, such as running out of
    /// descriptors, clients wait in the system's queue for a moment.
    public func accept(
        on loop: EventLoop, _ accepted: @escaping (AcceptedSocket) -> Void,
        failed: @escaping (NetworkError) -> Void
    ) {
        poll = Handle { uv_poll_init(loop.raw, $0, descriptor) }
        poll?.onEvent { [unowned self] _, _ in acceptWaiting(accepted, failed) }
        retry = LoopTimer(on: loop) { [unowned self] in watch() }
        watch()
    }

    /// Once accepting, call on that loop's thread.
    public func close() {
        poll = nil
        retry = nil
        if descriptor >= 0 { Glibc.close(descriptor) }
        descriptor = -1
    }

    private func watch() {
        guard let raw = poll?.raw else { return }
        uv_poll_start(raw, CInt(UV_READABLE.rawValue)) { Callback.call($0, status: $1, events: $2) }
    }

    private func acceptWaiting(_ accepted: (AcceptedSocket) -> Void, _ failed: (NetworkError) -> Void) {
        for _ in 0..<Self.acceptsPerIteration {
            var peer = sockaddr_storage()
            let connection = weir_accept(descriptor, &peer)
            if connection >= 0 {
                let address = withUnsafePointer(to: peer) { SocketAddress($0).address }
                accepted(AcceptedSocket(descriptor: connection, peer: address))
                continue
            }
            let code = errno
            if code == EAGAIN { return }
            if code == EINTR || code == ECONNABORTED { continue }
            // The socket stays readable, so watching it would spin.
            if let raw = poll?.raw { uv_poll_stop(raw) }
            retry?.start(after: Self.pauseAfterFailure)
            return failed(NetworkError("cannot accept on \(address)", errno: code))
        }
    }

    private static func enable(_ option: CInt, at level: CInt, on descriptor: CInt) {
        var enabled: CInt = 1
        setsockopt(descriptor, level, option, &enabled, socklen_t(MemoryLayout<CInt>.size))
    }

    private static func localAddress(of descriptor: CInt) -> SocketAddress {
        var storage = sockaddr_storage()
        var length = socklen_t(MemoryLayout<sockaddr_storage>.size)
        return withUnsafeMutablePointer(to: &storage) { pointer in
            _ = pointer.withMemoryRebound(to: sockaddr.self, capacity: 1) {
                getsockname(descriptor, $0, &length)
            }
            return SocketAddress(pointer)
        }
    }
}
