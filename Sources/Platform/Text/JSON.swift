import FoundationEssentials

/// JSON as weir writes it everywhere: on one line, with sorted keys.
public enum JSON {
    /// How a property's name becomes a key.
    public enum Keys: Sendable {
        case snakeCase
        /// For another program's API, such as InfluxDB's `orgID`.
        case asDeclared
    }

    public static func encode(_ value: some Encodable, keys: Keys = .snakeCase) throws -> [UInt8] {
        let encoder = JSONEncoder()
        if keys == .snakeCase { encoder.keyEncodingStrategy = .convertToSnakeCase }
        encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
        return escapingControls(in: Array(try encoder.encode(value)))
    }

    /// `JSONEncoder` leaves DEL and the C1 controls as they are, and a terminal obeys them. Only a string can
    /// hold a byte above 0x7E, so no parsing is needed.
    private static func escapingControls(in json: [UInt8]) -> [UInt8] {
        var (escaped, copied) = ([UInt8](), 0)
        for index in json.indices where json[index] >= 0x7F {
            guard let (codePoint, length) = characterToEscape(in: json.span, at: index) else { continue }
            escaped += json[copied..<index]
            escaped.appendEscape(of: codePoint)
            copied = index + length
        }
        return escaped + json[copied...]
    }

    public static func decode<Value: Decodable>(
        _ type: Value.Type, from bytes: [UInt8], keys: Keys = .snakeCase
    ) throws -> Value {
        let decoder = JSONDecoder()
        if keys == .snakeCase { decoder.keyDecodingStrategy = .convertFromSnakeCase }
        return try decoder.decode(type, from: Data(bytes))
    }

    /// `text` as a JSON string, with its quotes. See `appendJSONString`.
    public static func quoted(_ text: String) -> String {
        let bytes = Array(text.utf8)
        var json: [UInt8] = []
        json.appendJSONString(bytes.span)
        return String(decoding: json, as: UTF8.self)
    }
}

extension [UInt8] {
    /// Appends `text`, which must be valid UTF-8, as a JSON string with its quotes.
    ///
    /// It escapes more than JSON requires: every control character, and the Unicode line separators. The
    /// result therefore stays on one line and is safe to print on a terminal.
    public mutating func appendJSONString(_ text: Span<UInt8>) {
        append(UInt8(ascii: "\""))
        var copied = 0
        for index in text.indices {
            guard let (codePoint, length) = characterToEscape(in: text, at: index) else { continue }
            append(text.extracting(copied..<index))
            appendEscape(of: codePoint)
            copied = index + length
        }
        append(text.extracting(droppingFirst: copied))
        append(UInt8(ascii: "\""))
    }

    fileprivate mutating func appendEscape(of codePoint: UInt16) {
        switch codePoint {
        case 0x22: self += #"\""#.utf8
        case 0x5C: self += #"\\"#.utf8
        case 0x0A: self += #"\n"#.utf8
        default:
            let digits = String(codePoint, radix: 16).utf8
            self += #"\u0000"#.utf8.dropLast(digits.count)
            self += digits
        }
    }
}

/// The character that starts at `index` and its length in bytes, if it needs an escape.
private func characterToEscape(in text: Span<UInt8>, at index: Int) -> (codePoint: UInt16, length: Int)? {
    func following(_ distance: Int) -> UInt8 { index + distance < text.count ? text[index + distance] : 0 }
    let byte = text[index]
    if byte < 0x20 || byte == 0x7F || byte == UInt8(ascii: "\"") || byte == UInt8(ascii: "\\") {
        return (UInt16(byte), 1)
    }
    // U+0080 to U+009F, the C1 controls.
    if byte == 0xC2, following(1) & 0xE0 == 0x80 { return (UInt16(following(1)), 2) }
    // U+2028 and U+2029, the line and paragraph separators.
    if byte == 0xE2, following(1) == 0x80, following(2) & 0xFE == 0xA8 {
        return (0x2028 | UInt16(following(2) & 1), 3)
    }
    return nil
}
