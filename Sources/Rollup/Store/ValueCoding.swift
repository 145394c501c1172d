import WeirPlatform

// An optional value is a byte that says whether it is there, then the value. A dictionary is a list of
// keys and values, ordered by key. A range is its two bounds.

extension ByteWriter {
    mutating func optional<Value>(_ value: Value?, _ write: (inout ByteWriter, Value) -> Void) {
        bool(value != nil)
        if let value { write(&self, value) }
    }

    mutating func dictionary<Value>(_ values: [String: Value], _ write: (inout ByteWriter, Value) -> Void) {
        list(values.sorted { $0.key < $1.key }) { writer, entry in
            writer.string(entry.key)
            write(&writer, entry.value)
        }
    }

    mutating func range(_ range: Range<Int64>) {
        fixed(range.lowerBound)
        fixed(range.upperBound)
    }
}

extension ByteReader {
    mutating func optional<Value>(_ read: (inout ByteReader) throws -> Value) throws(MalformedBytes) -> Value?
    {
        guard try bool() else { return nil }
        do { return try read(&self) } catch { throw MalformedBytes() }
    }

    mutating func dictionary<Value>(_ read: (inout ByteReader) throws -> Value) throws(MalformedBytes)
        -> [String: Value]
    {
        Dictionary(try list { (try $0.string(), try read(&$0)) }) { $1 }
    }

    mutating func range() throws(MalformedBytes) -> Range<Int64> {
        let (start, end): (Int64, Int64) = (try fixed(), try fixed())
        return start..<max(start, end)
    }
}
