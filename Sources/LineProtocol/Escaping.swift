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
    Array(unsafeUninitializedCapacity: written.count) { $1 = unescape(written, as: kind, into: $0) }
}

/// Calls `body` with the text that InfluxDB reads from `written`. Short text stays on the stack.
public func withUnescaped<Result>(
    _ written: Span<UInt8>, as kind: TextKind, _ body: (Span<UInt8>) -> Result
) -> Result {
    withUnsafeTemporaryAllocation(of: UInt8.self, capacity: written.count) { buffer in
        let text = buffer.extracting(..<unescape(written, as: kind, into: buffer))
        return body(text.span)
    }
}

/// Returns how many bytes it wrote, which is at most `written.count`.
private func unescape(
    _ written: Span<UInt8>, as kind: TextKind, into result: UnsafeMutableBufferPointer<UInt8>
) -> Int {
    var (index, count) = (0, 0)
    while index < written.count {
        if written[index] == ASCII.backslash, kind.unescapes(written.byte(at: index + 1)) { index += 1 }
        result.initializeElement(at: count, to: written[index])
        (index, count) = (index + 1, count + 1)
    }
    return count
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

extension LineScanner {
    /// Calls `body` with a name or tag value of the line just read, as InfluxDB would read it.
    @inlinable @inline(always)
    public func withText<Result>(
        of part: Range<Int>, as kind: TextKind, in text: Span<UInt8>, _ body: (Span<UInt8>) -> Result
    ) -> Result {
        _slowPath(hasEscapes)
            ? withUnescaped(text.extracting(part), as: kind, body) : body(text.extracting(part))
    }
}
