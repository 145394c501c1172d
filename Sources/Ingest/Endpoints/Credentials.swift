import WeirHTTP

/// The secrets that a request offers, in any of the styles of InfluxDB's versions.
struct Credentials {
    private var inHeader: ArraySlice<UInt8> = []
    private var inURL: ArraySlice<UInt8>

    init(_ head: RequestHead) {
        let query = head.query
        inURL = query["p"] ?? []
        // As in InfluxDB 1.x, `u` with `p` wins over a header.
        guard inURL.isEmpty || query["u"] == nil, let header = head["authorization"] else { return }
        inHeader = Authorization(header)?.secret ?? []
    }

    var isEmpty: Bool { inHeader.isEmpty && inURL.isEmpty }

    /// Looks each secret up until one is known. `Token user:secret` is how 1.8 takes a password.
    func firstMatch<Match>(_ lookUp: (ArraySlice<UInt8>) -> Match?) -> Match? {
        lookUp(inHeader) ?? Authorization.password(in: inHeader).flatMap(lookUp) ?? lookUp(inURL)
    }
}
