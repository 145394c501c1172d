import FoundationEssentials

extension Upstream {
    /// The value of Basic authorization, if it has a user or a password.
    public var basicCredentials: String? {
        guard username != nil || password != nil else { return nil }
        return Data("\(username ?? ""):\(password?.reveal() ?? "")".utf8).base64EncodedString()
    }

    /// The header that carries weir's own credentials, if it has any.
    public var authorization: [(name: String, value: String)] {
        if let token { return [("Authorization", "\(api == .v3 ? "Bearer" : "Token") \(token.reveal())")] }
        return basicCredentials.map { [("Authorization", "Basic \($0)")] } ?? []
    }
}
