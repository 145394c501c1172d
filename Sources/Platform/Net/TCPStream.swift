import CWeirUV
import Glibc

/// The result of one read or write that does not wait.
public enum IOResult: Equatable {
    case moved(bytes: Int)
    case wouldBlock
    /// The peer has closed this direction, or the connection has failed.
    case ended
}

/// A connection on a loop, plain or with TLS. It holds no buffer: its owner is told when it is ready,
/// and then reads or writes.
public final class TCPStream {
    public enum Interest { case nothing, reading, writing }

    private var descriptor: CInt
    private let poll: Handle<uv_poll_t>
    private var tls: TLSSession?
    private var watchedEvents: CInt = 0

    /// Takes the socket over. Nil, with the socket closed, if the system has no room to watch it.
    public init?(_ socket: AcceptedSocket, on loop: EventLoop, tls context: TLSContext?) {
        descriptor = socket.descriptor
        poll = Handle { uv_poll_init(loop.raw, $0, socket.descriptor) }
        tls = context.map { TLSSession(context: $0, descriptor: socket.descriptor) }
        if poll.raw == nil { return nil }
    }

    deinit { close() }

    /// A TLS handshake has begun and not ended.
    public var isHandshaking: Bool { tls?.isHandshaking ?? false }

    /// `ready` is called repeatedly while the socket is ready for the interest last passed to `wait`. The
    /// closure is kept until the stream is closed.
    public func onReady(_ ready: @escaping () -> Void) {
        poll.onEvent { [unowned(unsafe) self] status, _ in
            // libuv stops watching after an error. What arrived before it can still be read.
            if status < 0 { watchedEvents = 0 }
            ready()
        }
    }

    /// Costs a system call only when the interest changes.
    public func wait(for interest: Interest) {
        let events: CInt =
            switch interest {
            case .nothing: 0
            case .reading where tls?.mustWriteToRead != true: CInt(UV_READABLE.rawValue)
            case .reading, .writing: CInt(UV_WRITABLE.rawValue)
            }
        guard events != watchedEvents, let raw = poll.raw else { return }
        watchedEvents = events
        uv_poll_start(raw, events) { Callback.call($0, status: $1, events: $2) }
    }

    /// Fills the start of `buffer`, which must hold at least a TLS record, 16 KiB. A smaller one could
    /// leave bytes inside OpenSSL, where no event would announce them.
    public func read(into buffer: inout [UInt8]) -> IOResult {
        buffer.withUnsafeMutableBytes { buffer in
            tls?.read(into: buffer) ?? Self.transfer(recv(descriptor, buffer.baseAddress, buffer.count, 0))
        }
    }

    /// After `wouldBlock`, the next write must start with the same bytes. `bytes` must not be empty.
    public func write(_ bytes: Span<UInt8>) -> IOResult {
        bytes.withUnsafeBytes { bytes in
            tls?.write(bytes)
                ?? Self.transfer(send(descriptor, bytes.baseAddress, bytes.count, CInt(MSG_NOSIGNAL)))
        }
    }

    /// Tells the peer that nothing more will come. Later reads are good only for discarding.
    public func finishWriting() {
        tls.take()?.sendClose()
        shutdown(descriptor, CInt(SHUT_WR))
    }

    public func close() {
        guard descriptor >= 0 else { return }
        poll.close()
        tls = nil
        Glibc.close(descriptor)
        descriptor = -1
    }

    private static func transfer(_ result: Int) -> IOResult {
        if result > 0 { return .moved(bytes: result) }
        return result < 0 && (errno == EAGAIN || errno == EINTR) ? .wouldBlock : .ended
    }
}
