import Testing
import WeirLineProtocol
import WeirPlatform

private func parsed(_ text: String) -> Double? {
    let bytes = Array(text.utf8)
    return parseFloat(bytes.span, at: bytes.indices)
}

/// Far from both ends of a text, where the quickest steps are taken.
private func readInALine(_ value: String) -> Double? {
    let text = Array("a_long_enough_name v=\(value) 1\n\(String(repeating: " ", count: 40))".utf8)
    var line = FinishedLine()
    guard line.read(text.span, from: 0), line.numbers[0] == line.fields[0].number(in: text.span) else {
        return nil
    }
    return line.numbers[0]
}

@Test func `floats are rounded as the standard library rounds them`() {
    var random = SeededRandom(seed: 1)
    // Ties and near ties, at the edge of 53 bits.
    var texts = [
        "9007199254740993", "9007199254740995", "4503599627370496.5", "4503599627370497.5", "-0", "0.0",
    ]
    texts += ["9007199254740993.001", "18446744073709551615", "18446744073709551616", "1.", ".5", "1.5e-05"]
    texts += [
        "7", "12345678", "1234567.", "1.234567", "-0.5", "1e5", String(repeating: "0", count: 30) + "1.5",
    ]
    texts += (0..<2000).map { "\($0 * 37 / 100).\($0 % 1000)" }
    for _ in 0..<20_000 {
        let digits =
            String(repeating: "0", count: .random(in: 1...12, using: &random))
            + String(random.next() >> UInt64.random(in: 0..<60, using: &random))
        let point = Int.random(in: 1..<digits.count, using: &random)
        texts.append("\(digits.prefix(point)).\(digits.dropFirst(point))")
    }
    #expect(texts.filter { parsed($0)?.bitPattern != Double($0)?.bitPattern } == [])
    let signed = texts + texts.filter { !$0.hasPrefix("-") }.map { "-" + $0 }
    #expect(signed.filter { readInALine($0)?.bitPattern != Double($0)?.bitPattern } == [])
    #expect(
        ["", "-", "inf", "nan", "0x1p3", "1e999", "1.2.3", "1:5", ".", "1..", "1.234567890:1"].compactMap(
            parsed) == [])
}

@Test func `integers are written and read back`() {
    var random = SeededRandom(seed: 2)
    var values: [Int64] = [0, .min, .max]
    for exponent in 0...18 {
        let power = (0..<exponent).reduce(Int64(1)) { product, _ in product * 10 }
        values += [power - 1, power, -power]
    }
    values += (0..<5000).map { Int64(truncatingIfNeeded: random.next()) >> ($0 % 64) }
    let wrong = values.filter { value in
        var buffer = LineBuffer()
        var array: [UInt8] = []
        buffer.appendDecimal(value)
        array.appendDecimal(value)
        return array != Array(String(value).utf8) || buffer.array != array
            || parseInteger(array.span, at: array.indices) != value
            || readInALine("\(value)i") != Double(value)
    }
    #expect(readInALine("-0i")?.bitPattern == 0)
    #expect(wrong == [])
}

private let floats: [(Double, String)] = [
    (3, "3"), (-0.0, "-0.0"), (0.1, "0.1"), (1.5e-7, "1.5e-07"), (1e300, "1e+300"),
    (-.infinity, "-1.7976931348623157e+308"), (.nan, "0"),
]

@Test(arguments: floats)
func `a float is written in its shortest form`(value: Double, text: String) {
    var written: [UInt8] = []
    written.appendFloat(value)
    #expect(String(decoding: written, as: UTF8.self) == text)
}

private let conversions: [(String, FieldType, String?)] = [
    ("3i", .float, "3"), ("3u", .float, "3"), ("-3i", .float, "-3"), ("9007199254740993i", .float, nil),
    ("9007199254740994i", .float, "9007199254740994"), ("0i", .float, "0"),
    ("3.0", .integer, "3i"), ("-3.", .integer, "-3i"), ("1e3", .integer, "1000i"), ("-0.0", .unsigned, "0u"),
    (".0", .integer, "0i"), ("9007199254740993.00", .integer, "9007199254740993i"),
    ("3.5", .integer, nil), ("3.01", .integer, nil), ("1e30", .integer, nil),
    ("9223372036854775808", .integer, nil),
    ("-9223372036854775808", .integer, "-9223372036854775808i"), ("9223372036854775808u", .integer, nil),
    ("3u", .integer, "3i"), ("3i", .unsigned, "3u"), ("-1i", .unsigned, nil), (".5", .float, "0.5"),
    ("1i", .boolean, nil), ("true", .float, nil), ("\"3\"", .float, nil), ("3", .string, nil),
]

@Test(arguments: conversions)
func `a value converts only where nothing is lost`(value: String, type: FieldType, expected: String?) {
    let text = Array("m v=\(value)".utf8)
    var scanner = LineScanner()
    var position = LinePosition()
    var output = LineBuffer()
    _ = scanner.scan(text.span, at: &position)
    let converts = scanner.fields[0].convert(to: type, in: text.span, appendingTo: &output)
    let written = String(decoding: output.array, as: UTF8.self)
    #expect(converts == (expected != nil))
    #expect(written == expected.map { "v=\($0)" } ?? "")
}

private let times: [(String, Int64, Int64?)] = [
    ("n", 5, 5), ("u", 5, 5000), ("us", 5, 5000), ("millisecond", -5, -5_000_000), ("s", 5, 5_000_000_000),
    ("m", 1, 60_000_000_000), ("h", 1, 3_600_000_000_000), ("s", 9_223_372_037, nil),
    ("ns", .max - 1, .max - 1), ("ns", .max, nil), ("ns", .min + 2, .min + 2), ("ns", .min + 1, nil),
    ("auto", 4_999_999_999, 4_999_999_999_000_000_000), ("auto", 5_000_000_000, 5_000_000_000_000_000),
    ("auto", 1_700_000_000_000_000, 1_700_000_000_000_000_000), ("auto", .min, nil),
]

@Test(arguments: times)
func `a timestamp is scaled by its precision`(spelling: String, written: Int64, nanoseconds: Int64?) throws {
    #expect(try #require(Precision(spelling)).nanoseconds(of: written) == nanoseconds)
}

@Test func `unsigned fields become integers where they fit, and strings are left alone`() {
    let lines = Array("m,t=1u a=1u,s=\"x=1u,\n\",b=9223372036854775808u 1\nm a=9223372036854775807u 2\n".utf8)
    let rewritten = String(decoding: rewritingUnsignedAsIntegers(lines.span), as: UTF8.self)
    #expect(rewritten == "m,t=1u a=1i,s=\"x=1u,\n\",b=9223372036854775808u 1\nm a=9223372036854775807i 2\n")
}
