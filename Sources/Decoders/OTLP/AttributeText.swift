import FoundationEssentials
import WeirLineProtocol
import WeirPlatform

// OTLP's attributes, by field number:
//
//     KeyValue  1 key, 2 AnyValue
//     AnyValue  one of 1 string, 2 bool, 3 int64, 4 double, 5 array (1 AnyValue[]), 6 map (1 KeyValue[]),
//               7 bytes

struct KeyValue {
    private(set) var key = 0..<0
    /// An `AnyValue`.
    private(set) var value = 0..<0

    init(_ message: Range<Int>, of body: Span<UInt8>) throws(ConversionError) {
        var reader = ProtobufReader(message)
        while let field = try reader.next(in: body) {
            if field.number == 1 { key = try field.bytes() }
            if field.number == 2 { value = try field.bytes() }
        }
    }
}

/// An attribute's value as the text of a tag, not yet escaped. Arrays and maps become JSON, and bytes base64.
struct AttributeText: ~Copyable {
    private static let maxDepth = 16

    private(set) var text = LineBuffer()

    mutating func set(to anyValue: Range<Int>, of body: Span<UInt8>) throws(ConversionError) {
        text.removeAll()
        try append(anyValue, of: body, depth: 0)
    }

    private mutating func append(_ anyValue: Range<Int>, of body: Span<UInt8>, depth: Int)
        throws(ConversionError)
    {
        guard depth <= Self.maxDepth else {
            throw .malformed("an attribute is nested more than \(Self.maxDepth) deep")
        }
        var reader = ProtobufReader(anyValue)
        var last: ProtobufField?
        while let field = try reader.next(in: body) { if field.number <= 7 { last = field } }
        let isInJSON = depth > 0
        guard let field = last else { return text.append(literal: isInJSON ? "null" : "") }
        switch field.number {
        case 1: append(string: body.extracting(try field.bytes()), quoted: isInJSON)
        case 2: text.append(literal: try field.varint() != 0 ? "true" : "false")
        case 3: text.appendDecimal(Int64(bitPattern: try field.varint()))
        case 4:
            let number = try field.double()
            guard !number.isFinite else { return text.appendFloat(number) }
            append(string: number.isNaN ? "NaN" : number < 0 ? "-Infinity" : "Infinity", quoted: isInJSON)
        case 5, 6: try append(list: try field.bytes(), isMap: field.number == 6, of: body, depth: depth)
        default:
            let bytes = Data(Array(body.extracting(try field.bytes())))
            append(string: bytes.base64EncodedString(), quoted: isInJSON)
        }
    }

    private mutating func append(list: Range<Int>, isMap: Bool, of body: Span<UInt8>, depth: Int)
        throws(ConversionError)
    {
        text.append(literal: isMap ? "{" : "[")
        let start = text.count
        var reader = ProtobufReader(list)
        while let field = try reader.next(in: body) {
            guard field.number == 1 else { continue }
            if text.count > start { text.append(literal: ",") }
            var value = try field.bytes()
            if isMap {
                let member = try KeyValue(value, of: body)
                append(string: body.extracting(member.key), quoted: true)
                text.append(literal: ":")
                value = member.value
            }
            try append(value, of: body, depth: depth + 1)
        }
        text.append(literal: isMap ? "}" : "]")
    }

    private mutating func append(string: String, quoted: Bool) {
        let bytes = Array(string.utf8)
        append(string: bytes.span, quoted: quoted)
    }

    private mutating func append(string: Span<UInt8>, quoted: Bool) {
        guard quoted else { return text.append(string) }
        var json: [UInt8] = []
        json.appendJSONString(string)
        text.append(json)
    }
}
