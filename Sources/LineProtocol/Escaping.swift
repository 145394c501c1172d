/// The parts of a line, which differ in what they escape.
public enum TextKind: Sendable {
    case measurement
    /// A tag's key or value.
    case tag
    case fieldKey
    /// What lies between a string's quotes.
    case string

    fileprivate func mustEscape(_ byte: UInt8) -> Bool {
        switch self {
        case .measurement: byte == ASCII.comma || byte == ASCII.space
        case .tag, .fieldKey: byte.isSeparator
        case .string: byte == ASCII.quote || byte == ASCII.backslash
        }
    }

    /// InfluxDB 1.x and 2.x undo a few escapes that they do not need.
    fileprivate func unescapes(_ byte: UInt8) -> Bool {
        switch self {
        case .measurement, .fieldKey: byte.isSeparator || byte == ASCII.quote
        case .tag, .string: mustEscape(byte)
        }
    }
}

/// The text that InfluxDB reads from `written`.
public func unescape(_ written: Span<UInt8>, as kind: TextKind) -> [UInt8] {
    var result: [UInt8] = []
    result.reserveCapacity(written.count)
    var index = 0
    while index < written.count {
        if written[index] == ASCII.backslash, kind.unescapes(written.byte(at: index + 1)) { index += 1 }
        result.append(written[index])
        index += 1
    }
    return result
}

/// `text` as it must be written to stay one name or value.
///
/// A string can hold anything. A name cannot, so there a newline becomes the two characters `\n`, and
/// backslashes at the end are dropped, as are those before a separator in a field key. The result may
/// therefore be empty, which no name may be.
public func escape(_ text: some Sequence<UInt8>, as kind: TextKind) -> [UInt8] {
    var result: [UInt8] = []
    func dropTrailingBackslashes() {
        while result.last == ASCII.backslash { result.removeLast() }
    }
    for byte in text {
        if kind.mustEscape(byte) {
            if kind == .fieldKey { dropTrailingBackslashes() }
            result += [ASCII.backslash, byte]
        } else if byte == ASCII.newline, kind != .string {
            result += [ASCII.backslash, UInt8(ascii: "n")]
        } else {
            result.append(byte)
        }
    }
    if kind != .string { dropTrailingBackslashes() }
    return result
}
