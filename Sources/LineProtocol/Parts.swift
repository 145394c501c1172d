/// Where a tag lies in the text that was read. Both parts are still escaped.
public struct Tag: BitwiseCopyable, Equatable, Sendable {
    @usableFromInline let start: Int
    @usableFromInline let equals: Int
    @usableFromInline let end: Int

    @inlinable public var key: Range<Int> { Range(uncheckedBounds: (start, equals)) }
    @inlinable public var value: Range<Int> { Range(uncheckedBounds: (equals &+ 1, end)) }
    /// `key=value`, without a comma.
    @inlinable public var whole: Range<Int> { Range(uncheckedBounds: (start, end)) }
}

public enum FieldType: String, BitwiseCopyable, CaseIterable, Sendable {
    case float, integer, unsigned, string, boolean
}

/// Where a field lies in the text that was read.
public struct Field: BitwiseCopyable, Equatable, Sendable {
    @usableFromInline let start: Int
    @usableFromInline let equals: Int
    @usableFromInline let end: Int
    public let type: FieldType

    /// Still escaped.
    @inlinable public var key: Range<Int> { Range(uncheckedBounds: (start, equals)) }
    /// As written: with its quotes, or its `i` or `u`.
    @inlinable public var value: Range<Int> { Range(uncheckedBounds: (equals &+ 1, end)) }
    /// `key=value`, without a comma.
    @inlinable public var whole: Range<Int> { Range(uncheckedBounds: (start, end)) }
}

extension Field {
    /// The value as the nearest float, with a boolean as 0 or 1. A string has none.
    public func number(in text: Span<UInt8>) -> Double? {
        PlainNumber(in: text, at: equals &+ 1)?.value(in: text) ?? unusualNumber(in: text)
    }

    @inline(never) func unusualNumber(in text: Span<UInt8>) -> Double? {
        switch type {
        case .float: parseFloat(text, at: value)
        case .integer: integer(in: text).map { Double($0) }
        case .unsigned: unsigned(in: text).map { Double($0) }
        case .boolean: text.byte(at: equals &+ 1) | 0x20 == UInt8(ascii: "t") ? 1 : 0
        case .string: nil
        }
    }

    /// The value of an integer or unsigned field, if it fits.
    public func integer(in text: Span<UInt8>) -> Int64? {
        type == .integer || type == .unsigned ? parseInteger(text, at: digits) : nil
    }

    /// The value of an integer or unsigned field, if it fits.
    public func unsigned(in text: Span<UInt8>) -> UInt64? {
        switch type {
        case .unsigned: parseUnsigned(text, at: digits)
        case .integer: parseInteger(text, at: digits).flatMap { UInt64(exactly: $0) }
        case .float, .string, .boolean: nil
        }
    }

    private var digits: Range<Int> { Range(uncheckedBounds: (equals &+ 1, max(equals &+ 1, end &- 1))) }
}

public enum LineLimits {
    public static var lineBytes: Int { 2 << 20 }
    public static var stringBytes: Int { 1 << 20 }
    /// InfluxDB stores a series key, four bytes and a field key in at most 65,535 bytes.
    public static var seriesAndFieldKeyBytes: Int { 65_535 - 4 }
    /// InfluxDB keeps the outermost nanoseconds for itself.
    public static var timestamps: ClosedRange<Int64> { (Int64.min + 2)...(Int64.max - 1) }
}
