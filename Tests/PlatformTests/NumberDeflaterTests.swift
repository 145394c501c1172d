import Testing

@testable import Platform

private func deflater(learningFrom sample: [UInt8]) throws -> NumberDeflater {
    let deflater = NumberDeflater(learningFrom: sample.span)
    return try #require(deflater)
}

/// Deflates each text, joins the runs, and has zlib read them.
private func roundTrip(_ texts: [[UInt8]], learningFrom sample: [UInt8]) throws -> [UInt8] {
    let deflater = try deflater(learningFrom: sample)
    let runs = texts.map { text in deflater.deflate(text.span) }
    let stream: [UInt8] = Array(runs.joined()) + [0x03, 0x00]
    let inflater = Inflater(.deflate)
    var inflated: [UInt8] = []
    let used = try inflater.inflate(stream.span, into: &inflated, limit: .max)
    #expect(used == stream.count && inflater.isComplete)
    return inflated
}

private func bytes(_ count: Int, of alphabet: String, using random: inout SeededRandom) -> [UInt8] {
    let choices = Array(alphabet.utf8)
    return (0..<count).map { _ in choices[Int.random(in: choices.indices, using: &random)] }
}

private func readings(_ count: Int, using random: inout SeededRandom) -> [UInt8] {
    let lines = (0..<count).map { index in
        let value = Double.random(in: 0..<100, using: &random)
        return
            "probe,site=s\(random.next() % 9) level=\(value),count=\(random.next() % 9999)i \(index)000000\n"
    }
    return Array(lines.joined().utf8)
}

private let letters = "abcdefghijklmnopqrstuvwxyz"
private let margin = [UInt8](repeating: 10, count: 80)

@Test func `number codes learned from any text can write any other`() throws {
    var random = SeededRandom(seed: 1)
    let texts: [[UInt8]] = [
        [], [10], readings(300, using: &random),
        (0..<9000).map { _ in UInt8.random(in: 0...255, using: &random) },
        [UInt8](repeating: 97, count: 9000), [UInt8](repeating: 55, count: 9000),
        bytes(9000, of: "\n ,-/", using: &random), bytes(9000, of: "0123456789./:", using: &random),
        bytes(9000, of: "a0", using: &random),
    ]
    for sample in texts { #expect(try roundTrip(texts, learningFrom: sample) == Array(texts.joined())) }
}

@Test func `a text may end anywhere`() throws {
    var random = SeededRandom(seed: 2)
    let text = readings(5, using: &random)
    let texts = text.indices.map { Array(text[...$0]) }
    #expect(try roundTrip(texts, learningFrom: text) == Array(texts.joined()))
}

@Test func `numbers and repeats of every length come back`() throws {
    var random = SeededRandom(seed: 3)
    var texts: [[UInt8]] = []
    for length in 0...300 {
        // The second number ends as the first does, so the repeat after it reaches back.
        let (name, ending) = (
            bytes(length, of: letters, using: &random), [UInt8](repeating: 48, count: length % 21)
        )
        var text = margin
        for _ in 0..<2 {
            text += bytes(length % 67, of: ".0123456789", using: &random) + ending + name + [32]
        }
        texts.append(text + margin)
    }
    #expect(try roundTrip(texts, learningFrom: readings(100, using: &random)) == Array(texts.joined()))
}

@Test(arguments: [32_767, 32_768, 32_769])
func `a repeat reaches back as far as deflate allows, and no further`(distance: Int) throws {
    var random = SeededRandom(seed: 4)
    let name = bytes(200, of: letters, using: &random)
    let start = margin + [33] + name + [UInt8](repeating: 10, count: distance - name.count - 1) + [35]
    let (repeated, fresh) = (start + name + margin, start + name.reversed() + margin)
    #expect(try roundTrip([repeated], learningFrom: repeated) == repeated)
    let deflater = try deflater(learningFrom: repeated)
    let saving = deflater.deflate(fresh.span).count - deflater.deflate(repeated.span).count
    #expect((saving > 50) == (distance <= 32_768))
}

@Test(arguments: [true, false])
func `a deflater uses number codes only for lines that are mostly numbers`(areNumbers: Bool) throws {
    var random = SeededRandom(seed: 5)
    var notes: [UInt8] = []
    for _ in 0..<20_000 { notes += Array("\nnote text=".utf8) + bytes(50, of: letters, using: &random) }
    let text = areNumbers ? readings(20_000, using: &random) : notes
    let deflater = Deflater()
    let (first, second) = (deflater.compress(text.span), deflater.compress(text.span))
    #expect((deflater.learned?.forNumbers != nil) == areNumbers)
    #expect(try second.text() == text && second.bytes.count <= first.bytes.count * 11 / 10)
}

/// The end-to-end test that has InfluxDB read these codes sends the same lines, and cannot see which were used.
@Test func `number codes are taken for plain readings, and given up when the text changes`() throws {
    var random = SeededRandom(seed: 6)
    let lines = (0..<40_000).map { "probe v=\(Double.random(in: -1000...1000, using: &random)) \($0)\n" }
    let (text, other) = (Array(lines.joined().utf8), bytes(50_000, of: letters, using: &random))
    let deflater = Deflater()
    for _ in 0..<2 { _ = deflater.compress(text.span) }
    #expect(deflater.learned?.forNumbers != nil)
    let run = deflater.compress(other.span)
    #expect(try run.text() == other && run.bytes.count < other.count * 2 / 3 && deflater.learned == nil)
}
