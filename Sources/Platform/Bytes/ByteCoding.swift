// The encodings that weir's files are made of. Fixed-width integers are little-endian; a varint is unsigned
// LEB128, and a signed one is zigzag-coded first; bytes and strings follow their length, a varint.

public struct ByteWriter: Sendable {
    public var bytes: [UInt8] = []

    public init(capacity: Int = 0) { bytes.reserveCapacity(capacity) }

    @inlinable public mutating func fixed(_ value: some FixedWidthInteger) {
        withUnsafeBytes(of: value.littleEndian) { bytes.append(contentsOf: $0) }
    }

    @inlinable public mutating func varint(_ value: UInt64) {
        var rest = value
        while rest >= 0x80 {
            bytes.append(UInt8(truncatingIfNeeded: rest) | 0x80)
            rest >>= 7
        }
        bytes.append(UInt8(truncatingIfNeeded: rest))
    }

    /// A size or a count, which is never negative.
    @inlinable public mutating func count(_ value: Int) { varint(UInt64(value)) }

    @inlinable public mutating func signed(_ value: Int64) {
        varint(UInt64(bitPattern: (value &<< 1) ^ (value >> 63)))
    }

    @inlinable public mutating func double(_ value: Double) { fixed(value.bitPattern) }

    @inlinable public mutating func bool(_ value: Bool) { bytes.append(value ? 1 : 0) }

    public mutating func blob(_ value: Span<UInt8>) {
        count(value.count)
        bytes.append(value)
    }

    public mutating func string(_ value: String) {
        count(value.utf8.count)
        bytes.append(contentsOf: value.utf8)
    }

    /// A count, then each element.
    public mutating func list<Elements: Collection>(
        _ elements: Elements, _ write: (inout ByteWriter, Elements.Element) -> Void
    ) {
        count(elements.count)
        for element in elements { write(&self, element) }
    }
}

/// Stored bytes ended early, or held an impossible value.
public struct MalformedBytes: Error, Equatable {
    public init() {}
}

/// Reads what `ByteWriter` wrote. Whatever the bytes are, it throws and never traps.
public struct ByteReader: Sendable {
    public let bytes: [UInt8]
    public private(set) var offset: Int

    public init(_ bytes: [UInt8], offset: Int = 0) {
        self.bytes = bytes
        self.offset = min(max(offset, 0), bytes.count)
    }

    public var remaining: Int { bytes.count - offset }
    public var isAtEnd: Bool { remaining == 0 }

    /// Steps over `count` bytes, and says where they lie.
    public mutating func skip(_ count: Int) throws(MalformedBytes) -> Range<Int> {
        guard count >= 0, count <= remaining else { throw MalformedBytes() }
        offset += count
        return offset - count..<offset
    }

    @inlinable
    public mutating func fixed<Value: FixedWidthInteger & BitwiseCopyable>(
        _ type: Value.Type = Value.self
    ) throws(MalformedBytes) -> Value {
        let start = try skip(MemoryLayout<Value>.size).lowerBound
        return Value(
            littleEndian: bytes.withUnsafeBytes { $0.loadUnaligned(fromByteOffset: start, as: Value.self) })
    }

    public mutating func varint() throws(MalformedBytes) -> UInt64 {
        var value: UInt64 = 0
        var shift: UInt64 = 0
        while shift < 64, offset < bytes.count {
            let byte = bytes[offset]
            offset += 1
            value |= UInt64(byte & 0x7F) &<< shift
            if byte < 0x80 { return value }
            shift += 7
        }
        throw MalformedBytes()
    }

    /// A size or a count. It is under 2^56, so sums of a few cannot overflow.
    public mutating func count() throws(MalformedBytes) -> Int {
        let value = try varint()
        guard value < 1 << 56 else { throw MalformedBytes() }
        return Int(value)
    }

    public mutating func signed() throws(MalformedBytes) -> Int64 {
        let value = try varint()
        return Int64(bitPattern: (value >> 1) ^ (0 &- (value & 1)))
    }

    public mutating func double() throws(MalformedBytes) -> Double { Double(bitPattern: try fixed()) }

    public mutating func bool() throws(MalformedBytes) -> Bool { try fixed(UInt8.self) != 0 }

    public mutating func blob() throws(MalformedBytes) -> [UInt8] { Array(bytes[try skip(count())]) }

    public mutating func string() throws(MalformedBytes) -> String {
        String(decoding: bytes[try skip(count())], as: UTF8.self)
    }

    public mutating func list<Element>(
        _ read: (inout ByteReader) throws -> Element
    ) throws(MalformedBytes) -> [Element] {
        let count = try count()
        guard count <= remaining else { throw MalformedBytes() }
        do { return try (0..<count).map { _ in try read(&self) } } catch { throw MalformedBytes() }
    }
}
