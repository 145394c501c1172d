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
