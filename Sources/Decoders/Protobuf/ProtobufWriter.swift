import WeirPlatform

/// Writes a message in the format that `ProtobufReader` describes.
public struct ProtobufWriter {
    /// A nested message's length is not known when it begins, so it is padded to this many bytes.
    private static let paddedLengthBytes = 5

    public private(set) var bytes: [UInt8] = []

    public init() {}

    public mutating func write(varint value: UInt64, field: Int) {
        writeKey(field, .varint)
        writeVarint(value)
    }

    public mutating func write(bytes value: Span<UInt8>, field: Int) {
        writeKey(field, .bytes)
        writeVarint(UInt64(value.count))
        bytes.append(value)
    }

    mutating func write(fixed64 value: UInt64, field: Int) {
        writeKey(field, .fixed64)
        withUnsafeBytes(of: value.littleEndian) { bytes += $0 }
    }

    /// Returns the offset that `endMessage` needs.
    mutating func beginMessage(field: Int) -> Int {
        writeKey(field, .bytes)
        bytes += repeatElement(0, count: Self.paddedLengthBytes)
        return bytes.count
    }

    mutating func endMessage(begunAt start: Int) {
        let length = bytes.count - start
        for index in 0..<Self.paddedLengthBytes {
            let continues: UInt8 = index < Self.paddedLengthBytes - 1 ? 0x80 : 0
            bytes[start - Self.paddedLengthBytes + index] = UInt8(length >> (7 * index) & 0x7F) | continues
        }
    }

    private mutating func writeKey(_ field: Int, _ type: WireType) {
        writeVarint(UInt64(field) << 3 | UInt64(type.rawValue))
    }

    private mutating func writeVarint(_ value: UInt64) {
        var rest = value
        while rest >= 0x80 {
            bytes.append(UInt8(rest & 0x7F) | 0x80)
            rest >>= 7
        }
        bytes.append(UInt8(rest))
    }
}
