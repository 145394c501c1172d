import WeirHPKE

/// The `[server]` table.
public struct ServerSettings: Equatable, Sendable {
    public enum LogFormat: String, CaseIterable, Sendable { case text, json }

    /// Paths of PEM files.
    public struct TLSFiles: Equatable, Sendable {
        public var certificate: String
        public var key: String

        public init(certificate: String, key: String) {
            self.certificate = certificate
            self.key = key
        }
    }

    public var listen: ListenAddress
    public var adminListen: ListenAddress
    /// 0 means one for each core.
    public var threads: Int
    /// The largest body as sent, before decompression.
    public var maxBody: Int
    /// The largest body after decompression, and also after its lines are rewritten.
    public var maxInflated: Int
    /// The memory for all requests together. One token may hold half.
    public var maxInFlight: Int
    public var maxConnections: Int
    public var readTimeout: Duration
    public var idleTimeout: Duration
    public var trustedProxies: [CIDR]
    /// Patterns for a request's `Origin`.
    public var corsOrigins: [Glob]
    public var idempotencyKeys: Int
    public var tls: TLSFiles?
    public var adminSecret: Secret?
    /// Tags rollup rows, so that replicas do not overwrite each other.
    public var instance: String?
    /// A program and its arguments; empty for none.
    public var errorHook: [String]
    public var logFormat: LogFormat
    /// The path of a MaxMind DB file.
    public var geoIP: String?
    /// The keys that open sealed bodies.
    public var bodyKeys: [PrivateKey] = []
    /// The notifiers that are told of weir's own health checks.
    public var notify: [String] = []

    public init(
        listen: ListenAddress = ListenAddress(host: "127.0.0.1", port: 8186),
        adminListen: ListenAddress = ListenAddress(host: "127.0.0.1", port: 8187),
        threads: Int = 0,
        maxBody: Int = 32 << 20,
        maxInflated: Int = 64 << 20,
        maxInFlight: Int = 256 << 20,
        maxConnections: Int = 50_000,
        readTimeout: Duration = .seconds(30),
        idleTimeout: Duration = .seconds(120),
        trustedProxies: [CIDR] = [],
        corsOrigins: [Glob] = [],
        idempotencyKeys: Int = 1_000_000,
        tls: TLSFiles? = nil,
        adminSecret: Secret? = nil,
        instance: String? = nil,
        errorHook: [String] = [],
        logFormat: LogFormat = .text
    ) {
        self.listen = listen
        self.adminListen = adminListen
        self.threads = threads
        self.maxBody = maxBody
        self.maxInflated = maxInflated
        self.maxInFlight = maxInFlight
        self.maxConnections = maxConnections
        self.readTimeout = readTimeout
        self.idleTimeout = idleTimeout
        self.trustedProxies = trustedProxies
        self.corsOrigins = corsOrigins
        self.idempotencyKeys = idempotencyKeys
        self.tls = tls
        self.adminSecret = adminSecret
        self.instance = instance
        self.errorHook = errorHook
        self.logFormat = logFormat
    }
}
