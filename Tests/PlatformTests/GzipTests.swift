import Platform
import Testing

private func inflate(_ input: [UInt8], _ format: Inflater.Format = .gzip, step: Int = 1 << 20) throws
    -> [UInt8]?
{
    let inflater = Inflater(format)
    var output: [UInt8] = []
    var consumed = 0
    while true {
        let before = output.count
        consumed += try inflater.inflate(
            input.span.extracting(consumed..<input.count), into: &output, limit: step)
        #expect(output.count - before <= step)
        if output.count - before < step { return inflater.isComplete ? output : nil }
    }
}

@Test func `runs joined into one member inflate with zlib to all their text`() throws {
    var random = SeededRandom(seed: 1)
    let deflater = Deflater()
    let texts: [[UInt8]] = [1, 7, 300, 70_000, 200_000].flatMap { size in
        [0, 3, 255].map { (most: UInt8) in (0..<size).map { _ in UInt8.random(in: 0...most, using: &random) }
        }
    }
    let runs = texts.map { deflater.compress($0.span) }
    #expect(try runs.map { try $0.text() } == texts)
    #expect(try inflate(gzip(joining: runs), step: 1000) == Array(texts.joined()))
}

@Test func `members follow each other, and a torn or corrupt one is noticed`() throws {
    let text = Array("m v=1\n".utf8)
    let member = gzip(text.span)
    #expect(try inflate(member + member, step: 1) == text + text)
    #expect(try inflate(member.dropLast()) == nil)
    #expect(throws: Inflater.Corrupt.self) { try inflate(member.dropLast(8) + [1, 2, 3, 4, 6, 0, 0, 0]) }
    #expect(try inflate(Array(member.dropFirst(10).dropLast(8)), .deflate) == text)
}
