import WeirLineProtocol

/// Converts OTLP's JSON, by rewriting it as protobuf for an `OTLPConverter`. So the two encodings share one
/// mapping, and an object's keys may come in any order.
public final class OTLPJSONConverter: LineConverter {
    private static let byteOrderMark: (UInt8, UInt8, UInt8) = (0xEF, 0xBB, 0xBF)

    private let converter: OTLPConverter
    private let transcoder: Transcoder
    /// Nil once all of the JSON is rewritten.
    private var parser: JSONParser?
    private var offset = 0

    public init(_ converter: OTLPConverter) {
        let transcoder = Transcoder()
        (self.converter, self.transcoder) = (converter, transcoder)
        parser = JSONParser { token, text throws(ConversionError) in try transcoder.receive(token, text: text)
        }
    }

    public var heldBytes: Int {
        transcoder.output.bytes.count + (parser?.heldBytes ?? 0) + converter.heldBytes
    }

    public func convertSlice(of body: Span<UInt8>, sliceBytes: Int, into lines: inout ConvertedLines)
        throws(ConversionError) -> Bool
    {
        guard let parser else {
            let protobuf = transcoder.output.bytes
            return try converter.convertSlice(of: protobuf.span, sliceBytes: sliceBytes, into: &lines)
        }
        guard !body.isEmpty else { return true }
        if offset == 0, body.count > 3, (body[0], body[1], body[2]) == Self.byteOrderMark { offset = 3 }
        let piece = body.extracting(droppingFirst: offset).extracting(first: sliceBytes)
        try parser.parse(piece)
        // Short numbers and empty objects are larger as protobuf.
        try lines.checkRoom(for: transcoder.output.bytes.count)
        offset += piece.count
        if offset == body.count {
            try parser.finish()
            self.parser = nil
        }
        return false
    }
}

/// Turns JSON's tokens into protobuf's fields. It leaves out nulls, and keys that the schema lacks.
private final class Transcoder {
    private enum Container {
        /// `start` is nil for the request itself, which has no length before it.
        case object(OTLPMessage, start: Int?)
        case array(OTLPMessage.Field)
        case ignored
    }

    private(set) var output = ProtobufWriter()
    private var containers: [Container] = []
    /// The field that the last key named.
    private var keyField: OTLPMessage.Field?

    func receive(_ token: JSONToken, text: Span<UInt8>) throws(ConversionError) {
        switch (token, containers.last) {
        case (.objectStart, nil): containers.append(.object(.request, start: nil))
        case (_, nil): throw .malformed("it must be an object")
        case (.objectEnd, _), (.arrayEnd, _):
            if case .object(_, let start?) = containers.removeLast() { output.endMessage(begunAt: start) }
        case (.key, .object(let message, _)): keyField = message.field(named: text)
        case (.null, _): break
        case (_, .array(let field)): try write(token, text: text, to: field)
        case (_, .object):
            guard let field = keyField else { return ignore(token) }
            guard field.isRepeated else { return try write(token, text: text, to: field) }
            guard case .arrayStart = token else { throw .malformed("\(field.name) must be an array") }
            containers.append(.array(field))
        case (_, .ignored): ignore(token)
        }
    }

    private func ignore(_ token: JSONToken) {
        switch token {
        case .objectStart, .arrayStart: containers.append(.ignored)
        case .objectEnd, .arrayEnd, .null, .bool, .key, .string, .number: break
        }
    }

    private func write(_ token: JSONToken, text: Span<UInt8>, to field: OTLPMessage.Field)
        throws(ConversionError)
    {
        func required<Value>(_ value: Value?) throws(ConversionError) -> Value {
            guard let value else { throw .malformed("\(field.name) must be \(field.type.description)") }
            return value
        }
        // Any number may come as a string. Other tokens have no text, which is no number.
        switch (field.type, token) {
        case (.message(let message), .objectStart):
            containers.append(.object(message, start: output.beginMessage(field: field.number)))
        case (.string, .string): output.write(bytes: text, field: field.number)
        case (.bool, .bool(let value)): output.write(varint: value ? 1 : 0, field: field.number)
        case (.message, _), (.string, _), (.bool, _): try required(Void?.none)
        case (.double, _): output.write(fixed64: try required(text.double).bitPattern, field: field.number)
        case (.fixed64, _): output.write(fixed64: try required(text.unsigned), field: field.number)
        case (.signedFixed64, _):
            output.write(fixed64: UInt64(bitPattern: try required(text.signed)), field: field.number)
        case (.int64, _):
            output.write(varint: UInt64(bitPattern: try required(text.signed)), field: field.number)
        case (.temporality, _):
            output.write(varint: try required(text.unsigned ?? text.temporality), field: field.number)
        }
    }
}

extension OTLPMessage.ValueType {
    fileprivate var description: String {
        switch self {
        case .message: "an object"
        case .string: "a string"
        case .bool: "true or false"
        case .double: "a number"
        case .int64, .signedFixed64: "a whole number that fits 64 bits"
        case .fixed64: "a whole number that fits 64 bits, and not negative"
        case .temporality: "1 for delta or 2 for cumulative"
        }
    }
}

extension Span<UInt8> {
    fileprivate var double: Double? {
        if let number = parseFloat(self, at: indices) { return number }
        return ["NaN": .nan, "Infinity": .infinity, "-Infinity": -.infinity][string(at: indices)]
    }

    // A whole number may be written as `1.0` or `1e3`. Only then does it pass through a float.
    fileprivate var unsigned: UInt64? {
        parseUnsigned(self, at: indices) ?? double.flatMap(UInt64.init(exactly:))
    }
    fileprivate var signed: Int64? { parseInteger(self, at: indices) ?? double.flatMap(Int64.init(exactly:)) }

    /// OTLP asks for an enum's number, but general protobuf libraries write its name.
    fileprivate var temporality: UInt64? {
        let name = string(at: indices)
        return ["UNSPECIFIED", "DELTA", "CUMULATIVE"].firstIndex { name == "AGGREGATION_TEMPORALITY_\($0)" }
            .map(UInt64.init)
    }
}
