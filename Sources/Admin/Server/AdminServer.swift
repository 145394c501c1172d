import WeirHTTP
import WeirPlatform

/// Serves the admin routes on their own event loop, so that they answer even when the ingest loops are busy.
public final class AdminServer: Sendable {
    private let server: HTTPServer

    /// Serves on `admin_listen` from the moment it returns.
    public init(gateway: any GatewayControl, time: any TimeSource = SystemTime(), logger: Logger)
        throws(NetworkError)
    {
        let address = gateway.configuration.server.adminListen
        var settings = HTTPServer.Settings()
        settings.maxConnections = 256
        server = try HTTPServer(
            name: "admin", listener: Listener(on: SocketAddress(host: address.host, port: address.port)),
            settings: settings,
            time: time, logger: logger
        ) { Routes(gateway: gateway, loop: $0, time: time, logger: logger) }
    }

    /// With the port that the system chose, if 0 was asked for.
    public var address: SocketAddress { server.address }

    public func stop() { server.stop(within: .seconds(1)) }
}
