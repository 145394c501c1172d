/// The bytes that mean something in line protocol.
enum ASCII {
    static var tab: UInt8 { 0x09 }
    static var newline: UInt8 { 0x0A }
    static var carriageReturn: UInt8 { 0x0D }
    static var space: UInt8 { 0x20 }
    static var quote: UInt8 { 0x22 }
    static var hash: UInt8 { 0x23 }
    static var plus: UInt8 { 0x2B }
    static var comma: UInt8 { 0x2C }
    static var minus: UInt8 { 0x2D }
    static var dot: UInt8 { 0x2E }
    static var zero: UInt8 { 0x30 }
    static var equals: UInt8 { 0x3D }
    static var backslash: UInt8 { 0x5C }
}

extension UInt8 {
    var isDigit: Bool { self &- ASCII.zero < 10 }

    /// What a backslash escapes in a key or a tag value.
    var isSeparator: Bool { self == ASCII.comma || self == ASCII.equals || self == ASCII.space }

    /// What InfluxDB skips before each part of a line. NUL is among them: C clients send their terminator.
    var isBlank: Bool { self == ASCII.space || self == ASCII.tab || self == 0 }

    /// What may follow a field's value or a timestamp.
    var endsValue: Bool {
        self == ASCII.comma || self == ASCII.newline || self == ASCII.carriageReturn || isBlank
    }

    var isExponentMark: Bool { self | 0x20 == UInt8(ascii: "e") }
}
