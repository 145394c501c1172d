import Foundation

/// One measurement at one time.
public struct Point: Sendable {
    public var measurement: String
    public var tags: [String: String]
    public var fields: [String: any FieldValueConvertible]
    /// By the device's clock. When nil, the point is stamped as it is recorded.
    public var time: Date?

    public init(
        _ measurement: String, tags: [String: String] = [:],
        fields: [String: any FieldValueConvertible], time: Date? = nil
    ) {
        self.measurement = measurement
        self.tags = tags
        self.fields = fields
        self.time = time
    }
}

/// The five types of an InfluxDB field.
public enum FieldValue: Sendable, Equatable {
    case float(Double)
    case integer(Int64)
    case unsigned(UInt64)
    case string(String)
    case boolean(Bool)
}

/// A value that can be a field.
public protocol FieldValueConvertible: Sendable {
    var fieldValue: FieldValue { get }
}

extension FieldValue: FieldValueConvertible {
    public var fieldValue: FieldValue { self }
}

extension Double: FieldValueConvertible {
    public var fieldValue: FieldValue { .float(self) }
}

extension Float: FieldValueConvertible {
    public var fieldValue: FieldValue { .float(Double(self)) }
}

extension Int: FieldValueConvertible {
    public var fieldValue: FieldValue { .integer(Int64(self)) }
}

extension Int64: FieldValueConvertible {
    public var fieldValue: FieldValue { .integer(self) }
}

extension UInt: FieldValueConvertible {
    public var fieldValue: FieldValue { .unsigned(UInt64(self)) }
}

extension UInt64: FieldValueConvertible {
    public var fieldValue: FieldValue { .unsigned(self) }
}

extension String: FieldValueConvertible {
    public var fieldValue: FieldValue { .string(self) }
}

extension Bool: FieldValueConvertible {
    public var fieldValue: FieldValue { .boolean(self) }
}
