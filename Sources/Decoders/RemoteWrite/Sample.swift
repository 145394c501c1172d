import WeirLineProtocol

/// A sample, or what weir keeps of a native histogram. Its buckets move, and would add fields without end.
struct Sample {
    /// The NaN with which Prometheus ends a series.
    private static var staleMarker: UInt64 { 0x7FF0_0000_0000_0002 }
    /// A message is read in one step, so its size bounds the time for which that holds a loop.
    private static var maxBytes: Int { 256 << 10 }

    /// For a histogram, its count.
    var value = 0.0
    /// Only a histogram has one.
    var sum: Double?
    var milliseconds: Int64 = 0

    @inline(always) init(_ message: Range<Int>, in body: Span<UInt8>) throws(ConversionError) {
        var reader = try Self.reader(of: message)
        while let field = try reader.next(in: body) {
            if field.number == 1 { value = try field.double() }
            if field.number == 2 { milliseconds = Int64(bitPattern: try field.varint()) }
        }
    }

    init(histogram message: Range<Int>, in body: Span<UInt8>) throws(ConversionError) {
        var reader = try Self.reader(of: message)
        sum = 0
        while let field = try reader.next(in: body) {
            switch field.number {
            case 1: value = Double(try field.varint())
            case 2: value = try field.double()
            case 3: sum = try field.double()
            case 15: milliseconds = Int64(bitPattern: try field.varint())
            default: continue
            }
        }
        if sum?.bitPattern == Self.staleMarker { value = .nan }
    }

    /// Appends what follows the series key. `value` must be finite.
    @inline(always) func endLine(_ text: inout LineBuffer) {
        if let sum, sum.isFinite {
            text.append(literal: " sum=")
            text.appendFloat(sum)
            text.append(literal: ",count=")
        } else if sum != nil {
            text.append(literal: " count=")
        } else {
            text.append(literal: " value=")
        }
        text.appendFloat(value)
        text.append(UInt8(ascii: " "))
        text.appendDecimal(milliseconds)
        text.append(UInt8(ascii: "\n"))
    }

    @inline(always) private static func reader(of message: Range<Int>) throws(ConversionError)
        -> ProtobufReader
    {
        guard message.count <= maxBytes else { throw .malformed("a sample is larger than 256 KiB") }
        return ProtobufReader(message)
    }
}
