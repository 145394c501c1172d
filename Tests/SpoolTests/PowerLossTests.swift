import Testing
import WeirPlatform
import WeirSimulated

@testable import WeirSpool

/// With no earlier writes, the power fails while the zeros themselves are unsynced.
@Test(arguments: [0, 3])
func `a power cut in preallocated space loses no acknowledged write and is not damage`(earlier: Int) throws {
    var random = SeededRandom(seed: 1)
    let noise = (0..<50_000).map { _ in String(random.next(), radix: 36) }.joined()
    var survivals: Set<Bool> = []
    for _ in 0..<12 {
        let rig = try Rig(limits: SpoolLimits(maxBytes: 64 << 20, minFreeBytes: 0))
        // Preallocation starts once a segment has passed 1 MiB.
        for _ in 0..<3 { rig.write(rig.submission(noise, points: 1, upstreams: [])) }
        let acknowledged = (0..<earlier).map { "m v=\($0) 1\n" }
        for line in acknowledged { #expect(rig.write(rig.submission(line)) == [.stored]) }

        // From the sync on, nothing reaches the disk. An I/O error would drop the unsynced writes instead.
        var hasPower = true
        rig.disk.fault = { operation, _ in
            if operation == .sync { hasPower = false }
            return hasPower ? nil : Errno(code: 108)
        }
        #expect(rig.write(rig.submission("torn v=1 1\n")) != [.stored])
        let segment = try #require(rig.disk.unsyncedPaths.first { $0.hasPrefix("/s/points/") })
        try #require(rig.disk.contents(of: segment)?.suffix(1000).allSatisfy { $0 == 0 } == true)
        rig.disk.losePower(using: &random)
        rig.disk.fault = { _, _ in nil }

        try rig.restart()
        #expect(rig.write(rig.submission("next v=1 1\n")) == [.stored])
        let texts = try rig.texts()
        let hasSurvived = texts.contains("torn v=1 1\n")
        #expect(texts == acknowledged + (hasSurvived ? ["torn v=1 1\n"] : []) + ["next v=1 1\n"])
        #expect(rig.spool.status.corruptRecords == 0)
        survivals.insert(hasSurvived)
    }
    #expect(survivals == [true, false])
}
