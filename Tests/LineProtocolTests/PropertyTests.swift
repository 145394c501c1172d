import Testing
import WeirPlatform

@testable import WeirLineProtocol

/// The quickest steps are not taken near the end of a text, so lines are tried with and without more after them.
private let endings = [[], Array("# a comment, longer than the scanner looks ahead\n".utf8)]

@Test(arguments: UInt64(1)...4, endings)
func `the vector scanner agrees with the plain one`(seed: UInt64, ending: [UInt8]) {
    var generator = LineGenerator(random: SeededRandom(seed: seed))
    var points = 0
    for _ in 0..<1500 {
        // Sometimes without the last newline, where the scanner must not read past the end.
        let line = Array((generator.line() + ending).dropLast(points % 2))
        let scanned = Scanned(line)
        let outcome: PlainScanner.Outcome =
            scanned.pointLines.first == 1
            ? .point(scanned.points[0]) : scanned.errors.first?.line == 1 ? .invalid : .nothing
        if case .point = outcome { points += 1 }
        #expect(
            outcome == PlainScanner.firstLine(of: line),
            "\(String(decoding: line, as: UTF8.self).debugDescription)")
    }
    #expect((400..<1300).contains(points))
}

@Test(arguments: UInt64(1)...4, endings)
func `a line reads the same after one with its keys as it does alone`(seed: UInt64, ending: [UInt8]) {
    var generator = LineGenerator(random: SeededRandom(seed: seed))
    let first = Array("m,host=a,k=b v=1,a_key_of_just_thirty_bytes_xyz=2i 5\n".utf8)
    var points = 0
    for _ in 0..<1500 {
        let line =
            generator.line(
                tagKeys: ["host", "k"], fieldKeys: ["v", "a_key_of_just_thirty_bytes_xyz"]) + ending
        let (alone, after) = (Scanned(line), Scanned(first + line))
        points += alone.points.count
        #expect(
            Array(after.points.dropFirst()) == alone.points && after.finished == first + alone.finished
                && after.errors.map(\.message) == alone.errors.map(\.message),
            "\(String(decoding: line, as: UTF8.self).debugDescription)")
    }
    #expect((400..<1300).contains(points))
}

@Test(arguments: [
    ("17", 17), ("17", 17_000), ("17", 17_000_000), ("17", 17_000_000_000), ("17", 17_000_000_000_000),
    ("17", 1020),
    ("17", 17_001), ("017", 17_000), ("0", 0), ("-17", -17_000), ("17", -3),
    ("9223372036854776", Int64.max - 1), ("1700000000", 1_700_000_000_000_000_000),
    ("1700000000123", 1_700_000_000_123_000_000), ("1700000000123", 1_700_000_000_123_000_001),
    ("1700000000123456789", 1_700_000_000_123_456_789), ("0700000000", 700_000_000_000_000_000),
    ("9300000000", -9_146_744_073_709_551_616),
])
func `a line is finished with the time that it is given`(written: String, nanoseconds: Int64) {
    let text = Array("m v=1 \(written)".utf8)
    var scanner = LineScanner()
    var output = LineBuffer()
    var position = LinePosition()
    _ = scanner.scan(text.span, at: &position)
    output.appendLine(of: scanner, in: text.span, nanoseconds: nanoseconds)
    let finished = String(decoding: output.array, as: UTF8.self)
    #expect(finished == "m v=1 \(nanoseconds)\n")
}

@Test(arguments: UInt64(1)...4)
func `a finished line reads as the same point, and is finished already`(seed: UInt64) {
    var generator = LineGenerator(random: SeededRandom(seed: seed))
    let original = Scanned((0..<1000).flatMap { _ in generator.line() })
    var stamped = original.points
    for index in stamped.indices { stamped[index].timestamp = stamped[index].timestamp ?? 7 }
    let again = Scanned(original.finished)
    #expect(stamped.count > 250)
    #expect(again.points == stamped)
    #expect(again.finished == original.finished)
    #expect(readFinished(original.finished) == stamped)

    let text = original.finished
    var line = FinishedLine()
    var start = 0
    while line.read(text.span, from: start) {
        let (found, expected) = (endOfFinishedLine(in: text.span, from: start), line.end)
        #expect(found == expected)
        start = expected
    }
}

@Test func `the reader of finished lines stays inside text that is not finished`() {
    var generator = LineGenerator(random: SeededRandom(seed: 9))
    for _ in 0..<1000 {
        let text = Array(generator.line().dropLast(Int(generator.random.next() % 4)))
        let end = endOfFinishedLine(in: text.span, from: 0)
        let rewritten = rewritingUnsignedAsIntegers(text.span)
        #expect((1...text.count).contains(end) && rewritten.count == text.count)
    }
}

@Test(arguments: 0...22)
func `a plain integer of any length is read exactly, or left to the full parser`(length: Int) {
    var random = SeededRandom(seed: UInt64(length))
    let samples = (0..<200).map { _ in (0..<length).map { _ in "\(random.next() % 10)" }.joined() }
    let margin = String(repeating: " ", count: 32)
    for digits in samples + ["9223372036854775807", "9223372036854775808"] {
        let text = Array((margin + digits + margin).utf8)
        let found = text.span.plainInteger(from: 32)
        #expect(found?.value == (digits.count <= 19 ? Int64(digits) : nil))
        #expect(found == nil || found?.end == 32 + digits.count)
    }
}

@Test(arguments: [0, 1, 9, 15, 16, 17, 40])
func `a repeat is told from a name that differs in any one byte`(length: Int) {
    let name = [UInt8](repeating: 97, count: length)
    for margin in [0, 16] {
        let repeats = (0...length).map { position in
            var text = name + [1] + name + [UInt8](repeating: 2, count: margin + 1)
            text[length + 1 + position] = 98
            return text.span.repeats(0..<length, at: length + 1..<2 * length + 1)
        }
        #expect(repeats == (0...length).map { $0 == length })
    }
}

@Test(arguments: [0, 1, 15, 16, 17, 4080, 4096, 9001], [1, 7])
func `newlines are counted at any length`(length: Int, every: Int) {
    let text = (0..<length).map { UInt8(ascii: $0 % every == 0 ? "\n" : "x") }
    let counted = text.span.newlineCount
    #expect(counted == (length + every - 1) / every)
}

@Test func `the portable lane mask equals the processor's`() {
    for bits in stride(from: UInt32(0), through: 0xFFFF, by: 51) {
        var mask = Bytes16Mask()
        for lane in 0..<16 { mask[lane] = bits >> lane & 1 == 1 }
        #expect(mask.bits == bits && mask.portableBits == bits)
    }
}

@Test func `escaped text stays one name or value`() {
    var random = SeededRandom(seed: 3)
    let alphabet = Array("ab ,=\"\\\n".utf8)
    for _ in 0..<1000 {
        let text = [UInt8(ascii: "x")] + (0..<6).compactMap { _ in alphabet.randomElement(using: &random) }
        let parts: [[UInt8]] = [
            escape(text, as: .measurement), Array(",k=".utf8), escape(text, as: .tag), Array(" ".utf8),
            escape(text, as: .fieldKey), Array("=\"".utf8), escape(text, as: .string), Array("\"".utf8),
        ]
        let points = Scanned(Array(parts.joined())).points
        #expect(points.map { [$0.tags.count, $0.fields.count] } == [[1, 1]])
        #expect(points.first?.fields.first?.value == .string(text))
        if !text.contains(UInt8(ascii: "\n")), text.last != UInt8(ascii: "\\") {
            #expect(points.first?.tags.first?.value == text)
        }
    }
}

@Test func `names of any length differ by any one byte`() {
    for length in 0...20 {
        let name = (0..<length).map { UInt8($0) }
        let others =
            name.indices.map { changed in name.map { $0 == changed ? 0xFF : $0 } } + [name + [0], name]
        #expect(others.filter { $0.span.equals(name.span) } == [name])
    }
}
