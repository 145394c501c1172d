import Testing
import WeirLineProtocol

private func message(for line: String) -> String {
    let bytes = Array(line.utf8)
    var scanner = LineScanner()
    var position = LinePosition()
    guard case .invalid(let error) = scanner.scan(bytes.span, at: &position) else { return "valid" }
    return error.message(in: bytes.span, lineAt: 0)
}

@Test(arguments: [
    ("air,room=hall\tv=1", "a tab where only a plain space"),
    ("air\tv=1\t5", "a tab where only a plain space"),
    ("air,room=hall\u{A0}v=1", "U+00A0 (no-break space) where only a plain space"),
    ("air v=1\u{3000}5", "U+3000 (ideographic space)"),
    ("air v=1\u{200B}", "U+200B (zero width space), which cannot be seen"),
    ("air v=1 5\u{1A}", "U+001A, which cannot be seen"),
    ("air,room=a\u{A0}b v=1\u{200E}", "U+200E"),
    ("air s=\u{201C}on\u{201D}", "U+201C (left double quotation mark)"),
    ("air v=\u{2212}3", "U+2212 (minus sign) where only a plain -"),
    ("INSERT air,room=hall v=1", "INSERT is a command of the influx shell"),
    ("insert air v=1", "INSERT is a command"),
    ("INSERT INTO week air v=1", "INSERT is a command"),
    ("CREATE DATABASE house", "InfluxQL"),
    // Here the odd character or word is innocent.
    ("air,room=a\tb v=on", #""v" has the value "on""#),
    ("air,room=a\u{A0}b v=", #""v" has no value"#),
    ("insert v=on", #""v" has the value "on""#),
    ("air v=o\u{A0}n", #""o\u{00A0}n""#),
])
func `a refusal names the real cause`(line: String, phrase: String) {
    #expect(message(for: line).contains(phrase), "\(message(for: line))")
}

@Test(arguments: [
    (#"web log="started",time="2024-02-15T01:56:37Z" 5"#, #"web log="started" 5"#),
    ("m time=1,a=2,time=3,b=4 5", "m a=2,b=4 5"),
])
func `a field named time is removed, and counted`(line: String, finished: String) {
    let bytes = Array("\(line)\n\(line)\n".utf8)
    var scanner = LineScanner()
    var position = LinePosition()
    var output = LineBuffer()
    while position.offset < bytes.count, scanner.scan(bytes.span, at: &position) == .point {
        output.appendLine(of: scanner, in: bytes.span, nanoseconds: 5)
    }
    let (text, removed) = (output.span.string(at: output.indices), scanner.takeRemovedTimeFields())
    #expect(text == "\(finished)\n\(finished)\n" && removed == 2)
}
