import Testing
import WeirPlatform

@testable import WeirCompression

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
    #expect(try inflate(Array(gzipPieces(joining: runs).joined()), step: 1000) == Array(texts.joined()))
}

@Test(arguments: [(hosts: 5000, window: DeflateStream.Window.near), (hosts: 400, window: .far)])
func `a deflater looks far back only where that finds repeats`(
    hosts: Int, window: DeflateStream.Window
) throws {
    var random = SeededRandom(seed: 3)
    let round = (0..<hosts).map { _ in "cpu,host=\(random.next()) v=1\n" }.joined()
    let text = Array(String(repeating: round, count: 40_000 / hosts).utf8)
    let deflater = Deflater()
    let runs = [deflater.compress(text.span), deflater.compress(text.span)]
    #expect(deflater.window == window)
    #expect(try runs.allSatisfy { try $0.text() == text })
}

private func readings(_ count: Int, using random: inout SeededRandom) -> [UInt8] {
    Array((0..<count).map { "cpu,host=h\(random.next() % 20) v=\(random.next()) \($0)\n" }.joined().utf8)
}

@Test(arguments: [DeflateStream.Window.near, .far])
func `codes learned from one text can write any other`(window: DeflateStream.Window) throws {
    var random = SeededRandom(seed: 4)
    let everyByte = (0..<70_000).map { _ in UInt8.random(in: 0...255, using: &random) }
    let texts: [[UInt8]] = [
        readings(3000, using: &random), everyByte, [UInt8](repeating: 97, count: 70_000), [10],
        readings(500, using: &random) + Array(everyByte.prefix(3000)) + readings(500, using: &random),
    ]
    let stream = DeflateStream()
    for sample in texts {
        stream.learnCodes(from: sample.span)
        let runs = texts.flatMap { stream.deflate($0.span, window: window, codes: .learned) }
        let lastBlock: [UInt8] = [0x03, 0x00]
        #expect(try inflate(runs + lastBlock, .deflate) == Array(texts.joined()))
    }
}

@Test func `learned codes are given up when the text changes`() {
    var random = SeededRandom(seed: 5)
    let deflater = Deflater()
    for count in [30_000, 3000, 3000] {
        let text = readings(count, using: &random)
        _ = deflater.compress(text.span)
    }
    #expect(deflater.learnedRatio != nil)
    let other = (0..<50_000).map { _ in UInt8.random(in: 65...90, using: &random) }
    let run = deflater.compress(other.span)
    let fitted = DeflateStream().deflate(other.span, window: deflater.window, codes: .fitted)
    #expect(deflater.learnedRatio == nil && run.bytes == fitted)
}

@Test func `a run whose text does not match its stored CRC is refused`() throws {
    let text = Array("m v=1\n".utf8)
    let (right, wrong) = (Deflater().compress(text.span), Deflater().compress(Array("m v=2\n".utf8).span))
    #expect(throws: MalformedBytes.self) {
        try DeflateRun(bytes: wrong.bytes, textBytes: text.count, checksum: right.checksum).text()
    }
    #expect(try DeflateRun(bytes: right.bytes, textBytes: text.count, checksum: 0).text() == text)
}

@Test func `members follow each other, and a torn or corrupt one is noticed`() throws {
    let text = Array("m v=1\n".utf8)
    let member = gzip(text.span)
    #expect(try inflate(member + member, step: 1) == text + text)
    #expect(try inflate(member.dropLast()) == nil)
    #expect(throws: Inflater.Corrupt.self) { try inflate(member.dropLast(8) + [1, 2, 3, 4, 6, 0, 0, 0]) }
    #expect(try inflate(Array(member.dropFirst(10).dropLast(8)), .deflate) == text)
}

@Test(arguments: [1, 3, 100])
func `every byte of a gzip trailer is checked, however the input is cut`(pieceBytes: Int) {
    let text = Array("m v=1\n".utf8)
    let member = gzip(text.span)
    func isAccepted(_ input: [UInt8]) -> Bool {
        let inflater = Inflater(.gzip)
        var output: [UInt8] = []
        for start in stride(from: 0, to: input.count, by: pieceBytes) {
            let piece = input.span.extracting(start..<min(input.count, start + pieceBytes))
            guard (try? inflater.inflate(piece, into: &output, limit: 100)) != nil else { return false }
        }
        return inflater.isComplete
    }
    let unnoticed = member.indices.suffix(8).filter { index in
        var damaged = member
        damaged[index] ^= 1
        return isAccepted(damaged + member) || isAccepted(member + damaged)
    }
    #expect(isAccepted(member + member) && unnoticed.isEmpty)
}

@Test func `a member inflated at once gives what zlib gives, or is left to zlib`() throws {
    var random = SeededRandom(seed: 2)
    let text = Array((0..<200).map { "m,host=h\($0 % 7) v=\($0 * $0) \($0)\n" }.joined().utf8)
    let (member, inflater) = (gzip(text.span), MemberInflater())
    #expect(inflater.text(of: member.span, limit: text.count) == text)
    #expect(inflater.text(of: member.span, limit: text.count - 1) == nil)
    for input in [member + member, member + [0], Array(member.dropLast()), Array(member.suffix(9)), []] {
        #expect(inflater.text(of: input.span, limit: 1 << 20) == nil)
    }
    // Past the header, whose time and system are not checked.
    for index in member.indices.dropFirst(10) {
        var damaged = member
        damaged[index] ^= .random(in: 1...255, using: &random)
        let found = inflater.text(of: damaged.span, limit: 1 << 20)
        #expect(found == nil || found == text)
    }
}
