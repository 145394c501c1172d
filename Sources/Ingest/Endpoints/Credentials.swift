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
        let scheme = header.prefix { $0 != UInt8(ascii: " ") }
        let value = header[scheme.endIndex...].trimmed
        if scheme.equalsIgnoringCase("token") || scheme.equalsIgnoringCase("bearer") {
            inHeader = value
        } else if scheme.equalsIgnoringCase("basic") {
            inHeader = Self.decodeBase64(value).flatMap(Self.password) ?? []
        }
    }

    var isEmpty: Bool { inHeader.isEmpty && inURL.isEmpty }

    /// Looks each secret up until one is known. `Token user:secret` is how 1.8 takes a password.
    func firstMatch(_ lookUp: (ArraySlice<UInt8>) -> Int?) -> Int? {
        lookUp(inHeader) ?? Self.password(in: inHeader).flatMap(lookUp) ?? lookUp(inURL)
    }

    private static func password(in pair: ArraySlice<UInt8>) -> ArraySlice<UInt8>? {
        pair.firstIndex(of: UInt8(ascii: ":")).map { pair[($0 + 1)...] }
    }

    private static func decodeBase64(_ text: ArraySlice<UInt8>) -> ArraySlice<UInt8>? {
        var bytes: [UInt8] = []
        bytes.reserveCapacity(text.count)
        var (buffer, bits) = (UInt32(0), 0)
        for character in text.prefix(while: { $0 != UInt8(ascii: "=") }) {
            guard let value = sextet(character) else { return nil }
            buffer = buffer << 6 | UInt32(value)
            bits += 6
            if bits >= 8 {
                bits -= 8
                bytes.append(UInt8(truncatingIfNeeded: buffer >> bits))
            }
        }
        return bytes[...]
    }

    private static func sextet(_ character: UInt8) -> UInt8? {
        switch character {
        case UInt8(ascii: "A")...UInt8(ascii: "Z"): character - UInt8(ascii: "A")
        case UInt8(ascii: "a")...UInt8(ascii: "z"): character - UInt8(ascii: "a") + 26
        case UInt8(ascii: "0")...UInt8(ascii: "9"): character - UInt8(ascii: "0") + 52
        case UInt8(ascii: "+"), UInt8(ascii: "-"): 62
        case UInt8(ascii: "/"), UInt8(ascii: "_"): 63
        default: nil
        }
    }
}
