import Testing
import WeirCompression
import WeirLineProtocol
import WeirPlatform
import WeirSimulated

@testable import WeirSpool

@Test func `requests that wait together share one sync, and each bucket keeps its order`() throws {
    let rig = try Rig()
    rig.write(rig.submission("m v=0 0\n"))
    var syncs = 0
    rig.disk.fault = { operation, _ in
        if operation == .sync { syncs += 1 }
        return nil
    }
    let outcomes = rig.write(
        rig.submission("m v=1 1\n"), rig.submission("m v=2 2\n", bucket: "c"), rig.submission("m v=3 3\n"))
    #expect(outcomes == [.stored, .stored, .stored])
    #expect(syncs == 1)
    #expect(try rig.texts() == ["m v=0 0\n", "m v=1 1\nm v=3 3\n", "m v=2 2\n"])
}

@Test func `a large request is cut into sections between lines, never inside a string`() throws {
    let rig = try Rig(limits: SpoolLimits(minFreeBytes: 0))
    let line = "m v=\"\(String(repeating: "a\n", count: 150_000))\" 1\n"
    rig.write(rig.submission(String(repeating: line, count: 5), points: 5))
    #expect(try rig.sections().map(\.points) == [4, 1])
    #expect(try rig.texts().last == line)
}

@Test(arguments: [0, 6000])
func `lines that were compressed early keep their text and their place`(rollupPoints: Int) throws {
    let rig = try Rig(limits: SpoolLimits(minFreeBytes: 0))
    let text = (0..<6000).map { "m v=\($0) \($0)\n" }.joined()
    var lines = PendingSection(
        Lines(
            route: Route(bucket: Bucket("b"), token: "app", upstreams: ["main"], rules: .unruled),
            text: Array(text.utf8),
            points: 6000, rollupPoints: rollupPoints, hasUnsigned: false))
    lines.compressEarly(with: Deflater())
    #expect((lines.text == nil) == (rollupPoints == 0) && lines.textBytes == text.utf8.count)
    rig.write(rig.submission("m v=1 1\n"), Submission(sections: [lines]), rig.submission("m v=2 2\n"))
    #expect(try rig.texts() == ["m v=1 1\n", text, "m v=2 2\n"])
}

@Test func `a file whose sync failed is never synced again, and its record is never read`() throws {
    let rig = try Rig()
    rig.write(rig.submission("m v=1 1\n"))
    var failed: String?
    var isSyncedAgain = false
    rig.disk.fault = { operation, path in
        if operation == .truncate { return .inputOutput }
        guard operation == .sync else { return nil }
        isSyncedAgain = isSyncedAgain || path == failed
        guard failed == nil else { return nil }
        failed = path
        return .inputOutput
    }
    #expect(rig.write(rig.submission("m v=2 2\n")) == [.refused(.diskFailing)])
    #expect(rig.write(rig.submission("m v=3 3\n")) == [.stored])
    try rig.restart()
    #expect(try rig.texts() == ["m v=1 1\n", "m v=3 3\n"])
    #expect(!isSyncedAgain)
}

@Test func `a record torn at any byte is not damage`() throws {
    for missing in 1...60 {
        let rig = try Rig()
        rig.write(rig.submission("m v=1 1\n"))
        rig.write(rig.submission("m v=2 2\n"))
        rig.disk.damage("/s/points/0000000000000000.log") { $0.removeLast(missing) }
        try rig.restart()
        rig.write(rig.submission("m v=3 3\n"))
        #expect(try rig.texts() == ["m v=1 1\n", "m v=3 3\n"])
        #expect(rig.spool.status.corruptRecords == 0)
    }
}

@Test(arguments: [("/s/checkpoint.0", FileHeader.checkpoint), ("/s/points/0000000000000000.log", .segment)])
func `a newer format is refused untouched`(path: String, header: FileHeader) throws {
    let rig = try Rig()
    rig.write(rig.submission("m v=1 1\n"))
    rig.disk.damage(path) { $0.replaceSubrange(0..<16, with: header.encoded(version: 3)) }
    let before = rig.disk.paths.map(rig.disk.contents)
    #expect(throws: SpoolError.newerFormat(path: path, version: 3)) { try rig.restart() }
    #expect(rig.disk.paths.map(rig.disk.contents) == before)
}

@Test func `a backlog that keeps growing gives a time until full`() throws {
    let rig = try Rig()
    for _ in 0..<10 {
        rig.write(rig.submission("m v=1 1\n"))
        rig.time.advance(by: .seconds(1))
        rig.spool.checkpointer.checkpointIfDue()
    }
    let status = rig.spool.status
    let expected = Double(rig.limits.writableBytes - status.bytes) / (Double(status.bytes - 16) / 10)
    #expect(abs((status.secondsUntilFull ?? 0) / expected - 1) < 0.01)
}

@Test func `a bad sector costs the records in it, and a disk that reads nothing costs none`() throws {
    let rig = try Rig()
    for number in 0..<200 { rig.write(rig.submission("m v=1 \(number)\n")) }
    try rig.spool.checkpointer.checkpoint()
    rig.disk.badSectors = ["/s/points/0000000000000000.log": 4096..<4097, "/s/checkpoint.0": 0..<1]
    try rig.restart()
    rig.disk.fault = { operation, _ in operation == .read ? .inputOutput : nil }
    #expect(throws: FileError.self) { try rig.sections() }
    rig.disk.fault = { _, _ in nil }
    #expect((140..<160).contains(try rig.sections().count))
    #expect(rig.spool.status.corruptRecords == 2)
}

@Test func `one write too large for the room that is left does not make the spool look full`() throws {
    let rig = try Rig(limits: SpoolLimits(maxBytes: 100_000, minFreeBytes: 0))
    var random = SeededRandom(seed: 1)
    func noise(_ count: Int) -> Submission {
        rig.submission((0..<count).map { _ in "m v=\(random.next()) 1\n" }.joined())
    }
    #expect(rig.write(noise(4000), noise(6000)) == [.stored, .refused(.spoolFull)])
    #expect(rig.spool.writer.refusal == nil)
}

@Test func `progress that has not changed does not wake a spool that is short of room`() throws {
    let rig = try Rig(limits: SpoolLimits(minFreeBytes: 1 << 40))
    rig.disk.capacityBytes = 1 << 30
    try rig.restart()
    var progress = rig.spool.upstream("main").progress
    rig.spool.upstream("main").record(progress)
    #expect(!rig.spool.checkpointer.signal.wait(upTo: .zero))
    progress.delivered += 1
    rig.spool.upstream("main").record(progress)
    #expect(rig.spool.checkpointer.signal.wait(upTo: .zero))
}

@Test(arguments: [(1, 25), (40, 1000), (80, 2000), (100_000, 2000)])
func `the pause before a sync follows how many shared the last`(requests: Int, microseconds: Int) throws {
    let rig = try Rig()
    #expect(rig.spool.writer.pauseBeforeCommit == .zero)
    var submission = rig.submission("m v=1 1\n")
    submission.requests = requests
    rig.write(submission)
    #expect(rig.spool.writer.pauseBeforeCommit == .microseconds(microseconds))
}

@Test func `a checkpoint that one start could not read is never used by a later one`() throws {
    let rig = try Rig()
    rig.write(rig.submission("m v=1 1\n"))
    try rig.spool.checkpointer.checkpoint()
    // No checkpoint can be saved, so nothing overwrites the unread copy.
    rig.disk.fault = { operation, path in
        let isUnread = operation == .read && path == "/s/checkpoint.1"
        return isUnread || (operation == .open && path == "/s/checkpoint.1") ? .inputOutput : nil
    }
    try rig.restart()
    #expect(!rig.disk.paths.contains("/s/checkpoint.1"))
    rig.disk.fault = { _, _ in nil }
    try rig.restart()
    #expect(try rig.texts() == ["m v=1 1\n"])
}
