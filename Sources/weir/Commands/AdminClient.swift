import WeirAdmin
import WeirConfig
import WeirHTTPClient
import WeirPlatform

/// A running gateway's admin routes, found through its configuration.
struct AdminClient: Sendable {
    typealias Query = [String: [String]]

    static let options: [Option] = [.config, .admin]

    private let url: String
    private let secret: Secret?

    init(_ arguments: Arguments) throws {
        let given = HostEnvironment.system.variable("WEIR_ADMIN_SECRET").flatMap {
            $0.isEmpty ? nil : Secret($0)
        }
        if given?.reveal().printable != given?.reveal() {
            throw CommandFailure("WEIR_ADMIN_SECRET holds a control character", code: .usage)
        }
        // The file's secret is not sent to an address that the file does not name.
        if var address = arguments[.admin] {
            while address.last == "/" { address.removeLast() }
            guard !address.contains("@") else {
                throw CommandFailure("give the secret in WEIR_ADMIN_SECRET, not in --admin", code: .usage)
            }
            url =
                address.hasPrefix("http://") || address.hasPrefix("https://") ? address : "http://\(address)"
            secret = given
            return
        }
        var access = (address: ServerSettings().adminListen, secret: given)
        if let file = arguments.configurationFile {
            access = try Configuration.loadAdminAccess(file: file, secret: given)
        }
        if access.address.isWildcard {
            access.address.host = access.address.host.contains(":") ? "::1" : "127.0.0.1"
        }
        url = "http://\(access.address)"
        secret = access.secret
    }

    func get<Value: Decodable>(_ type: Value.Type, _ path: String, _ query: Query = [:]) throws -> Value {
        try decode(type, from: send("GET", path, query, timeout: path == "/stats" ? .seconds(10) : nil))
    }

    func post<Value: Decodable>(_ type: Value.Type, _ path: String, _ query: Query = [:]) throws -> Value {
        try decode(type, from: send("POST", path, query))
    }

    func post(_ path: String, _ query: Query = [:], timeout: Duration? = nil) throws {
        _ = try send("POST", path, query, timeout: timeout)
    }

    /// A file that the gateway refuses is a failure of the configuration.
    func reload() throws -> ReloadResponse {
        try decode(ReloadResponse.self, from: send("POST", "/reload", [:], badRequest: .configuration))
    }

    /// Hands the body to `read` as it comes, until that returns false.
    func stream(_ path: String, _ query: Query, read: @escaping ([UInt8]) -> Bool) throws {
        _ = try send("GET", path, query, read: read)
    }

    /// Returns false if the rows cannot be written now, for example while the spool is full.
    func flush(within limit: Duration?) throws -> Bool {
        do {
            let reply = try HTTPClient().send(request("POST", "/flush", [:], timeout: limit))
            if reply.status != 503 { try check(reply) }
            return reply.isSuccess
        } catch let error as NoReply {
            guard error.cause == .timeout else { throw unreachable(error) }
            return false
        }
    }

    private func send(
        _ method: String, _ path: String, _ query: Query, timeout: Duration? = nil,
        badRequest: ExitCode = .failure, read: (([UInt8]) -> Bool)? = nil
    ) throws(CommandFailure) -> Reply {
        let reply: Reply
        do {
            reply = try HTTPClient().send(request(method, path, query, timeout: timeout), readingBody: read)
        } catch {
            throw unreachable(error)
        }
        try check(reply, badRequest: badRequest)
        return reply
    }

    private func request(_ method: String, _ path: String, _ query: Query, timeout: Duration?)
        -> OutgoingRequest
    {
        let pairs = query.flatMap { name, values in values.map { "\(name)=\(percentEncoded($0))" } }
        return OutgoingRequest(
            method: method, url: url + path + (pairs.isEmpty ? "" : "?" + pairs.joined(separator: "&")),
            headers: secret.map { [("Authorization", "Bearer \($0.reveal())")] } ?? [], timeout: timeout)
    }

    private func check(_ reply: Reply, badRequest: ExitCode = .failure) throws(CommandFailure) {
        if reply.isSuccess { return }
        if reply.status == 401 {
            let problem = secret == nil ? "needs its admin_secret" : "has a different admin_secret"
            throw CommandFailure(
                "the gateway at \(url) \(problem); use its --config, or set WEIR_ADMIN_SECRET",
                code: .unreachable)
        }
        let cause =
            (try? JSON.decode(ErrorResponse.self, from: reply.body))?.error
            ?? "\(url) answered \(reply.status)"
        let lines = cause.split(separator: "\n").map { String($0).printable }
        throw CommandFailure(
            lines.joined(separator: "\n"),
            code: reply.status == 403 ? .unreachable : reply.status == 400 ? badRequest : .failure)
    }

    private func decode<Value: Decodable>(_ type: Value.Type, from reply: Reply) throws(CommandFailure)
        -> Value
    {
        guard let value = try? JSON.decode(type, from: reply.body) else {
            throw CommandFailure(
                "\(url) is not the admin port of weir \(weirVersion): its answer cannot be parsed",
                code: .unreachable)
        }
        return value
    }

    private func unreachable(_ error: NoReply) -> CommandFailure {
        let hint = error.cause == .unreachable ? "; is `weir serve` running with this configuration?" : ""
        return CommandFailure(error, from: url, hint: hint)
    }
}

extension Option {
    fileprivate static let admin = Option(
        name: "admin", value: "URL", help: "the gateway's admin port, with its secret in $WEIR_ADMIN_SECRET")
}
