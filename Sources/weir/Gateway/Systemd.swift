import CWeirSystemd
import Glibc
import WeirConfig
import WeirPlatform

/// Socket activation and readiness. Both do nothing unless a service manager has asked for them.
enum Systemd {
    enum State: String {
        case ready = "READY=1"
        case stopping = "STOPPING=1"
    }

    /// The client socket, if one was passed. This changes the environment, so call it before starting any thread.
    static func passedListener(for server: ServerSettings) throws -> Listener? {
        let count = sd_listen_fds(1)
        guard count != 0 else { return nil }
        guard count > 0 else { throw failure("cannot take the socket in LISTEN_FDS: \(Errno(code: -count))") }
        guard count == 1 else {
            throw failure(
                "systemd passed \(count) sockets, and weir takes one: keep one ListenStream in weir.socket")
        }
        guard sd_is_socket_inet(SD_LISTEN_FDS_START, AF_UNSPEC, CInt(SOCK_STREAM.rawValue), 1, 0) > 0 else {
            throw failure("what systemd passed is not a listening TCP socket: use ListenStream and Accept=no")
        }
        let listener = Listener(adopting: SD_LISTEN_FDS_START)
        let wanted = try SocketAddress(host: server.listen.host, port: server.listen.port)
        guard listener.address == wanted else {
            throw failure(
                "systemd passed a socket on \(listener.address), but listen is \(wanted): "
                    + "give ListenStream in weir.socket the same address")
        }
        return listener
    }

    static func notify(_ state: State, logger: Logger) {
        let result = sd_notify(0, state.rawValue)
        if result < 0 { logger.warn("cannot notify systemd", ["error": "\(Errno(code: -result))"]) }
    }

    private static func failure(_ message: String) -> CommandFailure {
        CommandFailure(message, code: .configuration)
    }
}
