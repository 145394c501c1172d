import Testing
import WeirLineProtocol
import WeirPlatform
import WeirSimulated

@testable import WeirDelivery

@Test func `half a line left by a crash is cut off, and appended lines survive a power cut`() throws {
    let disk = SimulatedDisk()
    let upstream = FileSink(folder: "/out", disk: disk)
    let path = "/out/..%2Fa%20b.lp"
    try upstream.append(Array("m v=1 1\n".utf8), to: Bucket("../a b"))
    disk.damage(path) { $0 += "m v=123456789".utf8 }
    try upstream.append(Array("m v=2 2\n".utf8), to: Bucket("../a b"))
    var random = SeededRandom(seed: 1)
    for _ in 0..<10 { disk.losePower(using: &random) }
    #expect(disk.contents(of: path) == Array("m v=1 1\nm v=2 2\n".utf8))
}

@Test func `buckets whose names are too long for a file still get one each`() throws {
    let disk = SimulatedDisk()
    for ending in ["a", "b"] {
        try FileSink(folder: "/o", disk: disk).append(
            [10], to: Bucket(String(repeating: "é", count: 60) + ending))
    }
    #expect(try disk.list("/o").map { $0.utf8.count <= 255 } == [true, true])
}

private let awkwardLines = [
    "m v=1 1\n", "m s=\"a\nb\" 1\n", "m s=\"\nm v=1 1\n\",t=\"\n\" 1\n", "m s=\"YQ==\" 1\n",
    "m\",t=\"a k\"=1,k\\=\"=2 1\n", "m\\ a=\"b s=\"\\\"\n\\\\\" 1\n",
].map { Array($0.utf8) }

/// The larger files are read from a place in the middle, which may lie in a string.
@Test(arguments: [0, 3, 1200, 1300])
func `a file torn at any byte ends at its last whole line`(earlierLines: Int) throws {
    var random = SeededRandom(seed: UInt64(earlierLines))
    let disk = SimulatedDisk()
    let whole = (0..<earlierLines).flatMap { _ in awkwardLines.randomElement(using: &random) ?? [] }
    try disk.makeFolder("/o")
    let file = try disk.open("/o/a", .write)
    for line in awkwardLines {
        for length in 0...line.count {
            disk.damage("/o/a") { $0 = whole + line.prefix(length) }
            #expect(try file.endOfLastWholeLine() == whole.count + (length == line.count ? length : 0))
        }
    }
}

@Test func `a long torn string of lines is cut off, without reading a large file's start`() throws {
    let disk = SimulatedDisk()
    try disk.makeFolder("/o")
    let file = try disk.open("/o/a", .write)
    let whole = Array(repeating: awkwardLines[1], count: 100_000).flatMap { $0 }
    disk.damage("/o/a") { $0 = whole + "m s=\"".utf8 + repeatElement(awkwardLines[0], count: 5000).joined() }
    disk.badSectors["/o/a"] = 0..<whole.count / 2
    #expect(try file.endOfLastWholeLine() == whole.count)
}
