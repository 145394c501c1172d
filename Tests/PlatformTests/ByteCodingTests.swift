import Testing
import WeirPlatform

@Test func `values come back as written, and every shorter prefix throws`() throws {
    let numbers: [Int64] = [0, -1, 1, 127, 128, .min, .max]
    var writer = ByteWriter()
    writer.list(numbers) { $0.signed($1) }
    writer.string("é")
    writer.fixed(UInt32.max)
    func read(_ bytes: [UInt8]) throws -> Bool {
        var reader = ByteReader(bytes)
        return try (reader.list { try $0.signed() }, reader.string(), reader.fixed()) == (
            numbers, "é", UInt32.max
        )
    }
    #expect(try read(writer.bytes))
    for length in writer.bytes.indices {
        #expect(throws: MalformedBytes.self) { try read(Array(writer.bytes.prefix(length))) }
    }
}
