// Protobuf's wire format. A message is a sequence of fields in any order. Each starts with the varint
// `number << 3 | type`, and the type says what follows:
//
//     0  a varint: seven bits to a byte, lowest first, with the top bit set on all but the last
//     1  eight bytes, little-endian
//     2  a varint length, and that many bytes: a string, a message, or packed numbers
//     5  four bytes

enum WireType: UInt8 {
    case varint = 0
    case fixed64 = 1
    case bytes = 2
    case fixed32 = 5
}

/// Reads the fields of one message. It holds only positions, so it can wait between slices. It never
/// descends into a nested message, so the depth is its caller's to bound.
struct ProtobufReader {
    private(set) var position: Int
    private let end: Int

    /// `message` is where the message lies in the body that each call is given.
    init(_ message: Range<Int>) { (position, end) = (message.lowerBound, message.upperBound) }

    /// Nil at the end of the message.
    @inline(always) mutating func next(in body: Span<UInt8>) throws(ConversionError) -> ProtobufField? {
        guard position < end else { return nil }
        let key = try varint(in: body)
        guard key >= 8, key <= UInt32.max, let type = WireType(rawValue: UInt8(key & 7)) else {
            throw .invalidProtobuf("a field has an impossible number or type", at: position)
        }
        var value: UInt64 = 0
        let length: UInt64
        switch type {
        case .varint: (value, length) = (try varint(in: body), 0)
        case .fixed64: length = 8
        case .bytes: length = try varint(in: body)
        case .fixed32: length = 4
        }
        guard length <= UInt64(truncatingIfNeeded: end &- position) else {
            throw .invalidProtobuf("a field runs past the end of its message", at: position)
        }
        let start = position
        position &+= Int(truncatingIfNeeded: length)
        if type == .fixed64 { value = body.fixed64(at: start) }
        return ProtobufField(number: Int(key >> 3), type: type, value: value, content: start..<position)
    }

    @inline(always) private mutating func varint(in body: Span<UInt8>) throws(ConversionError) -> UInt64 {
        if position < end, body[position] < 0x80 {
            position &+= 1
            return UInt64(body[position &- 1])
        }
        var (value, shift): (UInt64, UInt64) = (0, 0)
        while position < end, shift < 64 {
            let byte = body[position]
            position &+= 1
            value |= UInt64(byte & 0x7F) &<< shift
            if byte < 0x80 { return value }
            shift &+= 7
        }
        throw .invalidProtobuf("a number is cut short or too long", at: position)
    }
}

/// One field. Reading it as a type that it does not have is an error.
struct ProtobufField {
    let number: Int
    fileprivate let type: WireType
    fileprivate let value: UInt64
    fileprivate let content: Range<Int>

    @inline(always) func varint() throws(ConversionError) -> UInt64 {
        try require(.varint)
        return value
    }

    @inline(always) func fixed64() throws(ConversionError) -> UInt64 {
        try require(.fixed64)
        return value
    }

    @inline(always) func double() throws(ConversionError) -> Double { Double(bitPattern: try fixed64()) }

    /// Where the string or nested message lies.
    @inline(always) func bytes() throws(ConversionError) -> Range<Int> {
        try require(.bytes)
        return content
    }

    /// Adds the elements of a repeated field of 64-bit numbers, which may be packed or come one at a time.
    func appendFixed64s(in body: Span<UInt8>, to list: inout [UInt64]) throws(ConversionError) {
        guard type == .bytes else { return list.append(try fixed64()) }
        guard content.count.isMultiple(of: 8) else {
            throw .invalidProtobuf("a list of numbers is cut short", at: content.lowerBound)
        }
        for start in stride(from: content.lowerBound, to: content.upperBound, by: 8) {
            list.append(body.fixed64(at: start))
        }
    }

    @inline(always) private func require(_ expected: WireType) throws(ConversionError) {
        if type != expected { throw .invalidProtobuf("a field has the wrong type", at: content.lowerBound) }
    }
}

extension Span<UInt8> {
    @inline(always) fileprivate func fixed64(at offset: Int) -> UInt64 {
        UInt64(littleEndian: bytes.unsafeLoadUnaligned(fromByteOffset: offset, as: UInt64.self))
    }
}

extension ConversionError {
    @inline(never) fileprivate static func invalidProtobuf(_ problem: StaticString, at offset: Int) -> Self {
        .malformed("\(problem), near byte \(offset)")
    }
}
