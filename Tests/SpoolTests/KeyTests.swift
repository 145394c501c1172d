import Testing
import WeirPlatform
import WeirSimulated

@testable import WeirSpool

@Test func `a repeat in the same sync is stored once, and another body is a conflict`() throws {
    let rig = try Rig()
    let first = rig.submission("m v=1 1\n", key: "k")
    let outcomes = rig.write(
        first, first, rig.submission("m v=2 2\n", key: "k"),
        rig.submission("m v=3 3\n", key: "k", token: "other"))
    #expect(outcomes == [.stored, .repeated(status: 204), .keyConflict, .stored])
    #expect(try rig.texts() == ["m v=1 1\n", "m v=3 3\n"])
}

@Test func `a key lasts 24 hours`() throws {
    let rig = try Rig()
    let request = rig.submission("m v=1 1\n", key: "k")
    rig.write(request)
    rig.time.advance(by: .seconds(24 * 3600))
    try rig.restart()
    #expect(rig.write(request) == [.repeated(status: 204)])
    rig.time.advance(by: .seconds(1))
    #expect(rig.write(request) == [.stored])
}

@Test func `a busy token loses its own oldest keys, and the keys log stays bounded`() throws {
    let rig = try Rig(limits: SpoolLimits(minFreeBytes: 0, idempotencyKeys: 10))
    let quiet = rig.submission("m v=1 1\n", key: "k", token: "quiet")
    rig.write(quiet)
    func busy(_ number: Int) -> Submission {
        rig.submission("m v=1 1\n", key: "\(number)")
    }
    for round in 0..<12 {
        rig.spool.writer.submit((round * 1000..<(round + 1) * 1000).map(busy)) { _ in }
        rig.spool.writer.commitWaiting()
        try rig.spool.checkpointer.checkpoint()
    }
    #expect(
        rig.spool.progress.durable.keys.upperBound - rig.spool.progress.durable.keys.lowerBound < 6000 * 26)
    try rig.restart()
    #expect(
        rig.write(quiet, busy(11_999), busy(11_980)) == [
            .repeated(status: 204), .repeated(status: 204), .stored,
        ])
}

@Test func `a request that stores nothing does not use up its key`() throws {
    let rig = try Rig()
    rig.write(Submission(parts: [], key: rig.submission("all bad", key: "k").key))
    #expect(rig.write(rig.submission("m v=1 1\n", key: "k")) == [.stored])
}
