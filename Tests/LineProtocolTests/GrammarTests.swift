import Testing
import WeirLineProtocol

private let rewritten: [(String, String)] = [
    ("m v=1", "m v=1 7\n"),
    ("m,z=1,a=2 v=1 5", "m,z=1,a=2 v=1 5\n"),
    ("\u{FEFF}m v=1i\r\n\r\n\u{FEFF}n v=2i 3\r\n", "m v=1i 7\nn v=2i 3\n"),
    (" \tm   v=1 \t 5 \t\n\0", "m v=1 5\n"),
    ("# a=\"\n  # ends in \\\nm v=1", "m v=1 7\n"),
    ("m v=1 -0005", "m v=1 -5\n"),
    (
        "m a=1.,b=.5,c=-.5,d=1.e3,e=1.5e-05,f=1E+3,g=007",
        "m a=1.0,b=0.5,c=-0.5,d=1.0e3,e=1.5e-05,f=1E+3,g=007 7\n"
    ),
    ("m a=1e308,b=1e-999,c=0e999", "m a=1e308,b=1e-999,c=0e999 7\n"),
    (
        "m a=-9223372036854775808i,b=18446744073709551615u",
        "m a=-9223372036854775808i,b=18446744073709551615u 7\n"
    ),
    ("m a=t,b=True,c=FALSE,d=f", "m a=t,b=True,c=FALSE,d=f 7\n"),
    (#"m a=1,b=2,a="x""#, "m b=2,a=\"x\" 7\n"),
    ("m a=1,b=2,a=3,b=4,a=5,c=6", "m b=4,a=5,c=6 7\n"),
    ("m s=\"a\r\nb\" 1\r\n", "m s=\"a\r\nb\" 1\n"),
    ("m s=\"a\"\r\n", "m s=\"a\" 7\n"),
    (#"m s="a\\",t="\"""#, #"m s="a\\",t="\"" 7"# + "\n"),
    (#"m\ 1=,d=C:\tmp,k\==\,"' f\ "=1"#, #"m\ 1=,d=C:\tmp,k\==\,"' f\ "=1 7"# + "\n"),
    ("温度,times=é😀 Time=1", "温度,times=é😀 Time=1 7\n"),
]

@Test(arguments: rewritten)
func `a good line is finished`(body: String, finished: String) {
    let scanned = Scanned(body)
    #expect(scanned.errors.map(\.message) == [])
    #expect(scanned.finishedText == finished)
}

private let refused: [(String, LineError.Cause, String)] = [
    (",a=1 v=1", .missingMeasurement, "measurement"),
    ("cpu", .missingFields, #""cpu""#),
    ("cpu \r", .missingFields, #""cpu""#),
    ("cpu,a=1 1700000000", .missingFields, #""cpu""#),
    ("m, v=1", .emptyTagKey, #""m""#),
    ("m,a=1,=2 v=1", .emptyTagKey, #""a""#),
    ("m,room= v=1", .tagWithoutValue, #""room""#),
    ("m,room v=1", .tagWithoutValue, #""room""#),
    ("m,q=a=b v=1", .equalsInTagValue, #""q""#),
    (#"m,q=a\ b=c v=1"#, .equalsInTagValue, #""q""#),
    ("m,b=1,a=2,b=3 v=1", .repeatedTag, #""b""#),
    ("m,b=1,a=2,b=3,a=4 v=1", .repeatedTag, #""b""#),
    ("m,time=1 v=1", .tagNamedTime, "reserved"),
    ("m time=5", .fieldNamedTime, "reserved"),
    ("m time=5,time=6", .fieldNamedTime, "no other field"),
    ("m =1", .emptyFieldKey, #""m""#),
    ("m a=1, b=2", .emptyFieldKey, #""a""#),
    ("m v=", .fieldWithoutValue, #""v""#),
    ("m,room=living room v=1", .fieldWithoutValue, #""room=living room" needs a backslash"#),
    ("m v=on", .invalidValue, #""v" has the value "on""#),
    ("m v='a'", .invalidValue, "double quotes"),
    ("m v=+1", .invalidValue, #""v""#),
    ("m v=0x10", .invalidValue, #""v""#),
    ("m v=1.0i", .invalidValue, #""v""#),
    ("m v=-1u", .invalidValue, #""v""#),
    ("m v=1e", .invalidValue, #""v""#),
    ("m v=.", .invalidValue, #""v""#),
    ("m v=tRUE", .invalidValue, #""v""#),
    ("m v=\u{1B}[2J", .invalidValue, #""\u{1B}[2J""#),
    ("m v=inf", .notFinite, #""v""#),
    ("m v=-Infinity", .notFinite, #""v""#),
    ("m v=NaN", .notFinite, #""v""#),
    ("m v=1,5", .decimalComma, #""v" has a comma in the number "1,5""#),
    ("m v=1,234.5,w=1 5", .decimalComma, #""1,234.5""#),
    ("m v=9223372036854775808i", .numberOutOfRange, #""v""#),
    ("m v=18446744073709551616u", .numberOutOfRange, #""v""#),
    ("m v=1e309", .numberOutOfRange, #""v""#),
    ("m v=" + String(repeating: "9", count: 309), .numberOutOfRange, #"9...""#),
    (#"m s="a"#, .unclosedString, #""s""#),
    (#"m s="a\""#, .unclosedString, #""s""#),
    (#"m s="a"b"#, .textAfterString, #""s" has "b""#),
    ("m v=1 1.5", .invalidTimestamp, #""1.5""#),
    ("m v=1 2026-01-01", .invalidTimestamp, #""2026-01-01""#),
    ("m a=1 b=2", .invalidTimestamp, "commas"),
    ("m v=1 9223372036854775808", .timestampOutOfRange, "out of range"),
    ("m v=1 5 m v=2", .textAfterTimestamp, #""m v=2""#),
    ("m f=1,\tg=2,f=3", .blankBeforeFieldKey, "tab"),
    ("m f=1,\0g=2", .blankBeforeFieldKey, "NUL"),
    (#"m,dir=C:\ v=1"#, .ambiguousBackslash, "dir"),
    (#"m,dir=C:\,a=b v=1"#, .ambiguousBackslash, "dir"),
    (#"m,key\=1 v=1"#, .ambiguousBackslash, "key"),
    (#"m key\=1"#, .ambiguousBackslash, "key"),
    (#"m key\\=1=2"#, .ambiguousBackslash, "key"),
    (#"m\ v=1"#, .ambiguousBackslash, "backslash"),
    (#"m,a=b\"#, .ambiguousBackslash, "backslash"),
    ("m v=1\rm v=2", .carriageReturn, "CRLF"),
    ("# comment\rm v=2", .carriageReturn, "CRLF"),
    (#"{"measurement": "m", "value": 1}"#, .fieldWithoutValue, "JSON"),
    ("time,host,value", .tagWithoutValue, "CSV"),
    ("time;host;value", .missingFields, "CSV"),
    ("<html>", .missingFields, "HTML"),
]

@Test(arguments: refused)
func `a bad line is refused alone, with its cause`(line: String, cause: LineError.Cause, phrase: String) {
    let scanned = Scanned("a v=1\n\n# note\n\(line)\nz v=2")
    #expect(scanned.errors.map(\.line) == [4])
    #expect(scanned.errors.first?.cause == cause)
    #expect(scanned.errors.first?.message.contains(phrase) == true, "\(scanned.errors)")
    #expect(scanned.pointLines == [1, 5])
}

private let notUTF8: [[UInt8]] = [
    [0xFF], [0x80], [0xC0, 0x80], [0xE9], [0xE0, 0x9F, 0xBF], [0xED, 0xA0, 0x80], [0xF4, 0x90, 0x80, 0x80],
    [0xF0, 0x9F, 0x98],
]

@Test(arguments: notUTF8)
func `invalid UTF-8 is refused wherever it is`(bytes: [UInt8]) {
    for template in ["m? v=1", "m,k?=a v=1", "m,k=a? v=1", "m v?=1", #"m v="a?""#] {
        let line = template.utf8.flatMap { $0 == UInt8(ascii: "?") ? bytes : [$0] }
        #expect(Scanned(line).errors.map(\.cause) == [.invalidUTF8], "\(template)")
    }
}

/// A body, the lines that are points, and the lines that are refused.
private let quotes: [(String, [Int], [Int])] = [
    ("m s=\"a\nb\"\nbad\nm v=1", [1, 4], [3]),
    ("m s=\"a\nm v=1\nm v=2", [2, 3], [1]),
    ("m s=\"a\nm v=1\nm s=\"b\"\nm v=2", [2, 3, 4], [1]),
    ("m s=\"a\nm v=1\nm s=\" b\"", [2, 3], [1]),
    ("m s=\"a\nm v=1\nm s=\"\"", [2, 3], [1]),
    ("m s=\"a\nm s=\"b\nm s=\"c\nm v=1", [4], [1, 2, 3]),
    ("m r=\"a\nb\",s=\"c\nm s=\"d\"", [3], [1]),
    // The inside of a bad line's string never becomes a point.
    ("m s=\"a\ninner v=1\nb\",v=bad\nm v=1", [4], [1]),
    ("m v=bad,s=\"a\ninner v=1\nb\"\nm v=1", [4], [1]),
    ("m,room= r=\"x\",s=\"a\ninner v=1\nb\" 5\nm v=1", [4], [1]),
]

@Test(arguments: quotes)
func `a quote neither swallows lines nor lets them out`(body: String, points: [Int], errors: [Int]) {
    let scanned = Scanned(body)
    #expect(scanned.pointLines == points)
    #expect(scanned.errors.map(\.line) == errors)
}

@Test func `a quote that a later line seems to close is reported as unclosed`() {
    #expect(Scanned("m s=\"a\nm s=\"b\"").errors.map(\.cause) == [.unclosedString])
}

@Test func `limits are exact`() {
    func causes(_ line: String) -> [LineError.Cause] { Scanned(line + "\r\n").errors.map(\.cause) }
    func text(_ count: Int) -> String { String(repeating: "x", count: count) }
    #expect(causes("m s=\"\(text((1 << 20) - 1))\\\"\"") == [])
    #expect(causes("m s=\"\(text((1 << 20) + 1))\"") == [.stringTooLong])
    #expect(causes("m s=\"\(text(1 << 20))\",t=\"\(text((1 << 20) - 11))\"") == [])
    #expect(causes("m s=\"\(text(1 << 20))\",t=\"\(text((1 << 20) - 10))\"") == [.lineTooLong])
    #expect(causes("m s=\"\(text(3 << 20))\n\"") == [.stringTooLong])
    #expect(causes("m s=\"\(text(3 << 20))") == [.unclosedString])
    #expect(causes(text(70_000)) == [.keyTooLong])
    #expect(causes("m,k=\(text(65_526)) v=1") == [])
    #expect(causes("m,k=\(text(65_526)) v=1,vv=1") == [.keyTooLong])
    #expect(causes("m" + (0..<100_000).map { ",t\($0)=1" }.joined() + " v=1") == [.keyTooLong])
}

@Test func `repeats are found among thousands of keys`() {
    let keys = (0..<3000).map { "k\($0)=1" }.joined(separator: ",")
    #expect(Scanned("m,\(keys) \(keys)").finishedText == "m,\(keys) \(keys) 7\n")
    #expect(Scanned("m,\(keys),k1234=2 v=1").errors.map(\.message) == [#"tag "k1234" appears twice"#])
    #expect(Scanned("m k2999=2,\(keys)").finishedText == "m \(keys) 7\n")
}

private let foreignBodies: [([UInt8], ForeignFormat?)] = [
    ([0xFF, 0xFE, 0x6D, 0], .utf16), ([0xFE, 0xFF, 0, 0x6D], .utf16), ([0x6D, 0, 0x20, 0], .utf16),
    ([0, 0x6D, 0, 0x20], .utf16), ([0x1F, 0x8B, 8, 0], .gzip), ([0x78, 0x9C, 1, 2], .zlib),
    ([0x28, 0xB5, 0x2F, 0xFD], .zstandard), ([0x50, 0x4B, 3, 4], .zip),
    (Array("x\u{1}y v=1".utf8), nil), ([0x0A, 0], nil), ([], nil),
]

@Test(arguments: foreignBodies)
func `a body that is not text is named`(body: [UInt8], format: ForeignFormat?) {
    let found = ForeignFormat(body: body.span)
    #expect(found == format)
}
