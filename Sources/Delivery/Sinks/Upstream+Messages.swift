import WeirConfig

extension Upstream {
    /// An upstream's error message, cut to a length fit for a log, and without any credential that it echoed.
    func presentable(_ message: String) -> String {
        let maxBytes = 1000
        let secrets = [token, password, basicCredentials.map { Secret($0) }].compactMap { $0 }
        let start = String(decoding: message.utf8.prefix(8 * maxBytes), as: UTF8.self)
        let safe = secrets.reduce(start) { $1.redacting($0) }
        return safe.utf8.count > maxBytes
            ? String(decoding: safe.utf8.prefix(maxBytes), as: UTF8.self) + "…" : safe
    }
}
