import FoundationEssentials

/// The secret that an `Authorization` header carries.
public struct Authorization {
    /// The value of a `Bearer` or `Token` header, or the password of a `Basic` one.
    public let secret: ArraySlice<UInt8>

    /// Nil for any other scheme, and for a `Basic` value that is not `user:password` in base64.
    public init?(_ header: ArraySlice<UInt8>) {
        let scheme = header.prefix { $0 != .space }
        let value = header[scheme.endIndex...].trimmed
        if scheme.equalsIgnoringCase("token") || scheme.equalsIgnoringCase("bearer") {
            secret = value
        } else if scheme.equalsIgnoringCase("basic"), let pair = Self.decodeBase64(value),
            let password = Self.password(in: pair[...])
        {
            secret = password
        } else {
            return nil
        }
    }

    /// What follows the first colon of `user:password`.
    public static func password(in pair: ArraySlice<UInt8>) -> ArraySlice<UInt8>? {
        pair.firstIndex(of: UInt8(ascii: ":")).map { pair[($0 + 1)...] }
    }

    /// Some clients use the URL-safe alphabet or release out the padding. Foundation accepts neither.
    private static func decodeBase64(_ text: ArraySlice<UInt8>) -> [UInt8]? {
        let padding = UInt8(ascii: "=")
        var standard = text.prefix { $0 != padding }.map { character -> UInt8 in
            switch character {
            case UInt8(ascii: "-"): UInt8(ascii: "+")
            case UInt8(ascii: "_"): UInt8(ascii: "/")
            default: character
            }
        }
        while !standard.count.isMultiple(of: 4) { standard.append(padding) }
        return Data(base64Encoded: Data(standard)).map { Array($0) }
    }
}
