import Foundation

/// Why a point cannot be written.
struct InvalidPoint: Error, Equatable {
    let reason: String
}

/// Writes a point as one line of line protocol.
///
/// Line protocol cannot carry a control character outside a string, and has no escape for a backslash
/// there, so one that stands before a delimiter reads differently from one InfluxDB to the next. In a tag
/// value, which is data, such a character becomes U+FFFD. In a name it refuses the point, since a changed
/// name could collide with another.
struct LineEncoder {
    /// Keeps a series key and a field name within InfluxDB's 65,535 bytes.
    static let maxLineBytes = 64_000

    private enum Place { case measurement, key, tagValue }

    private var line: [UInt8] = []

    /// The line, with its newline. `commonTags` yield to the point's own, and `stamp` to its own time.
    static func encode(_ point: Point, commonTags: [String: String], stamp: Int64) throws(InvalidPoint)
        -> [UInt8]
    {
        guard !point.fields.isEmpty else { throw InvalidPoint(reason: "it has no fields") }
        let time = if let own = point.time { try nanoseconds(of: own) } else { stamp }
        var encoder = LineEncoder()
        encoder.line.reserveCapacity(256)

        try encoder.writeMeasurement(point.measurement)
        for (key, value) in point.tags { try encoder.writeTag(key, value) }
        for (key, value) in commonTags where point.tags[key] == nil { try encoder.writeTag(key, value) }
        var separator = UInt8.space
        for (key, value) in point.fields {
            encoder.line.append(separator)
            try encoder.writeField(key, value.fieldValue)
            separator = .comma
        }
        encoder.line.append(.space)
        encoder.writeInteger(time)
        encoder.line.append(.newline)

        guard encoder.line.count <= maxLineBytes else { throw tooLong }
        return encoder.line
    }

    private static let tooLong = InvalidPoint(reason: "it is longer than \(maxLineBytes) bytes")

    /// Rounded to the microsecond, below which a `Date` holds only noise.
    private static func nanoseconds(of time: Date) throws(InvalidPoint) -> Int64 {
        guard let microseconds = Int64(exactly: (time.timeIntervalSince1970 * 1e6).rounded()),
            microseconds.magnitude <= Int64.max / 1000
        else { throw InvalidPoint(reason: "its time is outside the years 1678 to 2261") }
        return microseconds * 1000
    }

    private mutating func writeMeasurement(_ name: String) throws(InvalidPoint) {
        // These would be read as a comment and as a byte order mark.
        if let first = name.unicodeScalars.first, first == "#" || first == "\u{FEFF}" {
            throw InvalidPoint(reason: "its measurement starts with \(first.escaped(asASCII: true))")
        }
        guard !name.isEmpty else { throw InvalidPoint(reason: "its measurement is empty") }
        try write(name, as: .measurement)
    }

    private mutating func writeKey(_ key: String) throws(InvalidPoint) {
        guard !key.isEmpty else { throw InvalidPoint(reason: "a tag or field has an empty name") }
        guard key != "time" else { throw InvalidPoint(reason: "a tag or field is named time") }
        try write(key, as: .key)
        line.append(.equals)
    }

    private mutating func writeTag(_ key: String, _ value: String) throws(InvalidPoint) {
        // To InfluxDB an empty tag and a missing one are the same, and only the latter can be written.
        guard !value.isEmpty else { return }
        line.append(.comma)
        try writeKey(key)
        try write(value, as: .tagValue)
    }

    private mutating func writeField(_ key: String, _ value: FieldValue) throws(InvalidPoint) {
        try writeKey(key)
        switch value {
        case .float(let number):
            guard number.isFinite else { throw InvalidPoint(reason: "the field \(key.quoted) is \(number)") }
            line.append(contentsOf: number.description.utf8)
        case .integer(let number):
            writeInteger(number)
            line.append(UInt8(ascii: "i"))
        case .unsigned(let number):
            writeDigits(number)
            line.append(UInt8(ascii: "u"))
        case .boolean(let flag):
            line.append(contentsOf: (flag ? "true" : "false").utf8)
        case .string(let text):
            try checkRoom(for: text)
            line.append(.quote)
            for byte in text.utf8 {
                if byte == .quote || byte == .backslash { line.append(.backslash) }
                line.append(byte)
            }
            line.append(.quote)
        }
    }

    private mutating func write(_ text: String, as place: Place) throws(InvalidPoint) {
        try checkRoom(for: text)
        var text = text
        let isWritten = text.withUTF8 { bytes in
            guard bytes.contains(where: \.isSpecial) else {
                line.append(contentsOf: bytes)
                return true
            }
            return writeEscaped(bytes, as: place)
        }
        guard isWritten else {
            throw InvalidPoint(
                reason: "the name \(text.quoted) has a control character or an ambiguous backslash")
        }
    }

    /// Returns false for a name that cannot be written.
    private mutating func writeEscaped(_ bytes: UnsafeBufferPointer<UInt8>, as place: Place) -> Bool {
        for (index, byte) in bytes.enumerated() {
            let next = index + 1 < bytes.count ? bytes[index + 1] : nil
            let isAmbiguous = byte == .backslash && (next.map { $0.isSpecial || $0 == .quote } ?? true)
            if byte.isControl || isAmbiguous {
                guard place == .tagValue else { return false }
                line.append(contentsOf: "\u{FFFD}".utf8)
                continue
            }
            if byte == .comma || byte == .space || (byte == .equals && place != .measurement) {
                line.append(.backslash)
            }
            line.append(byte)
        }
        return true
    }

    /// Refuses a huge value before it is copied.
    private func checkRoom(for text: String) throws(InvalidPoint) {
        guard text.utf8.count <= Self.maxLineBytes - line.count else { throw Self.tooLong }
    }

    private mutating func writeInteger(_ number: Int64) {
        if number < 0 { line.append(UInt8(ascii: "-")) }
        writeDigits(number.magnitude)
    }

    private mutating func writeDigits(_ number: UInt64) {
        let start = line.count
        var rest = number
        repeat {
            line.append(UInt8(ascii: "0") + UInt8(rest % 10))
            rest /= 10
        } while rest > 0
        line[start...].reverse()
    }
}

extension UInt8 {
    fileprivate static var space: UInt8 { UInt8(ascii: " ") }
    fileprivate static var comma: UInt8 { UInt8(ascii: ",") }
    fileprivate static var equals: UInt8 { UInt8(ascii: "=") }
    fileprivate static var quote: UInt8 { UInt8(ascii: "\"") }
    fileprivate static var backslash: UInt8 { UInt8(ascii: "\\") }
    fileprivate static var newline: UInt8 { UInt8(ascii: "\n") }

    fileprivate var isControl: Bool { self < 0x20 || self == 0x7F }

    fileprivate var isSpecial: Bool {
        isControl || self == .space || self == .comma || self == .equals || self == .backslash
    }
}

extension String {
    /// A short form for a message, on one line.
    var quoted: String { String(String.UnicodeScalarView(unicodeScalars.prefix(80))).debugDescription }
}
