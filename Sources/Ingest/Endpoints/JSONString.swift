import WeirPlatform

/// `text` in quotes, as JSON.
func jsonString(_ text: String) -> String {
    let bytes = Array(text.utf8)
    var json: [UInt8] = []
    json.appendJSONString(bytes.span)
    return String(decoding: json, as: UTF8.self)
}

extension [UInt8] {
    /// `text` must be valid UTF-8.
    mutating func appendJSONString(_ text: Span<UInt8>) {
        append(UInt8(ascii: "\""))
        var copied = 0
        for index in text.indices {
            let byte = text[index]
            guard byte < 32 || byte == UInt8(ascii: "\"") || byte == UInt8(ascii: "\\") else { continue }
            append(text.extracting(copied..<index))
            copied = index + 1
            append(UInt8(ascii: "\\"))
            switch byte {
            case UInt8(ascii: "\n"): append(UInt8(ascii: "n"))
            case ..<32: self += ((byte < 16 ? "u000" : "u00") + String(byte, radix: 16)).utf8
            default: append(byte)
            }
        }
        append(text.extracting(droppingFirst: copied))
        append(UInt8(ascii: "\""))
    }
}
