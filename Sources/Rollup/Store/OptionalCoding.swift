import WeirPlatform

// An optional value is a byte that says whether it is there, then the value.

extension ByteWriter {
    mutating func optional<Value>(_ value: Value?, _ write: (inout ByteWriter, Value) -> Void) {
        bool(value != nil)
        if let value { write(&self, value) }
    }
}

extension ByteReader {
    mutating func optional<Value>(_ read: (inout ByteReader) throws -> Value) throws(MalformedBytes) -> Value?
    {
        guard try bool() else { return nil }
        do { return try read(&self) } catch { throw MalformedBytes() }
    }
}
