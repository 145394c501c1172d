/// The `name=value` pairs of a query string or a form.
public struct Parameters: Sendable {
    private let encoded: ArraySlice<UInt8>

    public init(_ encoded: ArraySlice<UInt8>) { self.encoded = encoded }

    /// The first value of this name, decoded. It is copied only if it has escapes.
    public subscript(name: StaticString) -> ArraySlice<UInt8>? {
        value(named: name, from: encoded.startIndex).map { Self.decoded(encoded[$0]) }
    }

    /// Every value of this name, decoded.
    public func all(_ name: StaticString) -> [ArraySlice<UInt8>] {
        var values: [ArraySlice<UInt8>] = []
        var start = encoded.startIndex
        while let range = value(named: name, from: start) {
            values.append(Self.decoded(encoded[range]))
            start = range.upperBound
        }
        return values
    }

    private func value(named name: StaticString, from start: Int) -> Range<Int>? {
        var start = start
        while start < encoded.endIndex {
            var end = start
            while end < encoded.endIndex, encoded[end] != UInt8(ascii: "&") { end += 1 }
            let nameEnd = start + name.utf8CodeUnitCount
            if nameEnd == end || (nameEnd < end && encoded[nameEnd] == UInt8(ascii: "=")),
                encoded[start..<nameEnd].equals(name)
            {
                return min(nameEnd + 1, end)..<end
            }
            start = end + 1
        }
        return nil
    }

    /// A `%` that starts no escape stands for itself, as it does in a browser.
    public static func decoded(_ value: ArraySlice<UInt8>) -> ArraySlice<UInt8> {
        guard value.contains(where: { $0 == UInt8(ascii: "%") || $0 == UInt8(ascii: "+") }) else {
            return value
        }
        var result: [UInt8] = []
        var rest = value
        while let byte = rest.popFirst() {
            if byte == UInt8(ascii: "%"), let high = rest.first?.hexadecimalValue,
                let low = rest.dropFirst().first?.hexadecimalValue
            {
                result.append(high << 4 | low)
                rest = rest.dropFirst(2)
            } else {
                result.append(byte == UInt8(ascii: "+") ? .space : byte)
            }
        }
        return result[...]
    }
}
