import FoundationEssentials
import WeirConfig

extension Upstream {
    /// The value of Basic authorization, if it has a user or a password.
    var basicCredentials: String? {
        guard username != nil || password != nil else { return nil }
        return Data("\(username ?? ""):\(password?.reveal() ?? "")".utf8).base64EncodedString()
    }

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
