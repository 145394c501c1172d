import Testing
import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform
import WeirSpool

@testable import WeirDelivery

private let missing = failure(404, "database not found")

private func numbered(_ range: Range<Int>) -> [String] { range.map { "m v=\($0) \($0)" } }

/// Lines that compress poorly.
private func noise(_ count: Int, using random: inout SeededRandom) -> [String] {
    (0..<count).map { _ in "m v=\(random.next()) 1" }
}

@Test(arguments: ["app", "other"])
func `a fresh line is sent at once past a long backlog`(token: String) throws {
    let rig = try Rig { $0.batchBytes = 1000 }
    for start in stride(from: 0, to: 5000, by: 50) { rig.write(numbered(start..<start + 50), to: ["slow"]) }
    rig.write(numbered(0..<3), to: ["fresh"], as: token)
    let first = rig.sender.step().requests
    #expect(first.map(\.bucket.name) == ["slow", "fresh"])
    for request in first { rig.finish(request) { _ in success } }
    try rig.restart()
    rig.run(after: .seconds(1)) { _ in success }
    rig.run(after: .seconds(1)) { _ in success }
    #expect(rig.lines(of: "slow") == numbered(0..<5000))
}

@Test func `many buckets that are all behind keep their order, and share their reading`() throws {
    let rig = try Rig { $0.batchBytes = 20_000 }
    let buckets = (0..<40).map { "b\($0)" }
    for round in 0..<30 { rig.write(numbered(round * 10..<round * 10 + 10), to: buckets) }
    rig.run(after: .seconds(1)) { _ in Reply(status: 503) }
    try rig.restart()
    var opened = 0
    rig.disk.fault = { operation, path in
        if operation == .open, path.hasPrefix("/s/points") { opened += 1 }
        return nil
    }
    rig.run(after: .seconds(1)) { _ in success }
    #expect(buckets.allSatisfy { rig.lines(of: $0) == numbered(0..<300) })
    #expect(opened <= rig.stored.count)
}

@Test func `hanging buckets take no slot from another token, or for long from their own`() throws {
    let rig = try Rig()
    rig.write(numbered(0..<3), to: (0..<12).map { "hangs\($0)" })
    rig.write(numbered(0..<3), to: ["same"])
    rig.write(numbered(0..<3), to: ["other"], as: "other")
    func answer(_ request: UpstreamRequest) -> Reply? {
        request.bucket.name.hasPrefix("hangs") ? nil : success
    }
    rig.run(after: .zero, answer)
    #expect(rig.stored.map(\.bucket) == ["other"])
    rig.run(after: .seconds(1), answer)
    #expect(rig.stored.map(\.bucket) == ["other", "same"])
}

@Test(arguments: [401, 404, 429, 500, 503])
func `a failure that one bucket meets delays no other`(status: Int) throws {
    let rig = try Rig()
    rig.write(numbered(0..<3), to: ["bad"])
    for round in 1...5 {
        rig.write(numbered(0..<3), to: ["good"])
        rig.run(after: .seconds(1)) {
            $0.bucket.name == "good"
                ? success : Reply(status: status, retryAfter: status == 429 ? .seconds(60) : nil)
        }
        #expect(rig.lines(of: "good").count == 3 * round)
    }
    #expect(rig.sender.status.heldBuckets == (status < 429 ? [Bucket("bad")] : []))
}

@Test func `thousands of held buckets are retried no faster than a few`() throws {
    let rig = try Rig { $0.maxBackoff = .seconds(1) }
    rig.write(numbered(0..<3), to: (0..<600).map { "b\($0)" })
    rig.run(after: .zero) { _ in missing }
    let before = rig.sender.status.retries
    for _ in 0..<20 { rig.run(after: .milliseconds(200)) { _ in missing } }
    #expect((150...260).contains(rig.sender.status.retries - before))
}

@Test func `a line rejected with an unknown message waits for another line to be stored`() throws {
    let rig = try Rig()
    func rejectBad(_ request: UpstreamRequest) -> Reply {
        request.lines.contains { $0.hasPrefix("bad") } ? failure(400, "no") : success
    }
    rig.write(["bad v=1 1"], to: ["b"])
    for _ in 0..<5 { rig.run(after: .seconds(60), rejectBad) }
    #expect(try rig.ledger() == Ledger(enqueued: 1))
    #expect(rig.sender.status.heldBuckets == [Bucket("b")])
    rig.write(["m v=2 2"], to: ["b"])
    for _ in 0..<2 { rig.run(after: .seconds(60), rejectBad) }
    #expect(try rig.ledger() == Ledger(enqueued: 2, delivered: 1, deadLettered: 1))
    #expect(rig.sender.status.state == .ok)
}

@Test(arguments: 0..<12)
func `a server that rejects everything for a while, at any moment, costs no line and no order`(start: Int)
    throws
{
    let rig = try Rig()
    let lines = numbered(0..<40) + ["bad v=1 1"] + numbered(40..<64)
    rig.write(lines, to: ["b"])
    var count = 0
    for _ in 0..<20 {
        rig.run(after: .seconds(60)) { request in
            count += 1
            let isBad = (start..<start + 5 + 4 * start).contains(count) || request.lines.contains("bad v=1 1")
            return isBad ? failure(400, "no") : success
        }
    }
    #expect(try rig.ledger() == Ledger(enqueued: 65, delivered: 64, deadLettered: 1))
    // Each line's last arrival decides what it overwrites.
    let arrivals = rig.lines(of: "b")
    let order = numbered(0..<64).compactMap { arrivals.lastIndex(of: $0) }
    #expect(order.count == 64 && order == order.sorted())
}

@Test func `max_points_per_second paces delivery, and a backlog takes only its token's part`() throws {
    let rig = try Rig { $0.maxPointsPerSecond = 100 }
    rig.write(numbered(0..<1000), to: ["big"])
    for _ in 0..<30 { rig.run(after: .milliseconds(100)) { _ in success } }
    #expect((330...400).contains(rig.lines(of: "big").count))
    rig.write(numbered(0..<3), to: ["small"], as: "other")
    for _ in 0..<6 { rig.run(after: .milliseconds(100)) { _ in success } }
    #expect(rig.lines(of: "small").count == 3)
    for _ in 0..<80 { rig.run(after: .milliseconds(100)) { _ in success } }
    #expect(rig.lines(of: "big") == numbered(0..<1000))
}

@Test func `a pause survives a restart, and a drop takes only the chosen buckets`() throws {
    let rig = try Rig { $0.bucketMap = [Bucket("gone"): Bucket("kept")] }
    rig.write(to: ["held"])
    for _ in 0..<2 { rig.run(after: .seconds(1)) { _ in missing } }
    rig.sender.setPaused(true)
    rig.write(numbered(0..<2), to: ["held", "gone", "kept"])
    try rig.restart()
    rig.run(after: .seconds(60)) { _ in success }
    #expect(rig.stored.isEmpty && rig.sender.status.state == .paused)
    #expect(try rig.sender.drop { ["held", "gone"].contains($0.name) } == 5)
    rig.write(numbered(7..<10), to: ["gone"])
    try rig.restart()
    rig.sender.setPaused(false)
    for _ in 0..<2 { rig.run(after: .seconds(1)) { _ in success } }
    #expect(rig.lines(of: "kept") == numbered(0..<2) + numbered(7..<10))
    #expect(try rig.ledger() == Ledger(enqueued: 10, delivered: 5, dropped: 5))
}

@Test func `from 81 percent only a token under its share may write, after a restart too`() throws {
    let rig = try Rig(limits: SpoolLimits(maxBytes: 200_000, minFreeBytes: 0))
    var random = SeededRandom(seed: 1)
    while rig.write(noise(100, using: &random), to: ["b"]) == [.stored] {}
    #expect((160_000...162_000).contains(rig.spool.status.bytes))
    for _ in 0..<2 {
        rig.run(after: .seconds(1)) { _ in Reply(status: 503) }
        #expect(rig.write(noise(100, using: &random), to: ["new"]) == [.refused(.overShare)])
        #expect(rig.write(noise(100, using: &random), to: ["own"], as: "other") == [.stored])
        try rig.restart()
    }
}

@Test func `drop_oldest spares a small token when one write needs several segments`() throws {
    let rig = try Rig(limits: SpoolLimits(maxBytes: 200_000, minFreeBytes: 0)) { $0.whenFull = .dropOldest }
    var random = SeededRandom(seed: 1)
    var own: [String] = []
    while rig.spool.status.bytes < 175_000 {
        rig.write(noise(100, using: &random), to: ["flood"])
        own += noise(30, using: &random)
        rig.write(own.suffix(30), to: ["own"], as: "other")
    }
    #expect(rig.write(noise(2000, using: &random), to: ["flood"]).isEmpty)
    for _ in 0..<10 {
        rig.run(after: .milliseconds(100)) { _ in Reply(status: 503) }
        try rig.checkpoint()
        rig.spool.writer.commitWaiting()
    }
    for _ in 0..<3 { rig.run(after: .seconds(60)) { _ in success } }
    let ledger = try rig.ledger()
    let written = own.count / 30 * 130 + 2000
    #expect(ledger.enqueued == written)
    #expect(ledger.dropped > 0 && ledger.pending == 0)
    #expect(rig.lines(of: "own") == own)
}

@Test func `drop_oldest evicts small held buckets many at a time`() throws {
    let rig = try Rig(limits: SpoolLimits(maxBytes: 640_000, minFreeBytes: 0)) { $0.whenFull = .dropOldest }
    var random = SeededRandom(seed: 1)
    for round in 0..<10 {
        if round < 4 { rig.write(noise(100, using: &random), to: (0..<100).map { "b\(round)-\($0)" }) }
        rig.run(after: .seconds(1)) { _ in missing }
        try rig.checkpoint()
    }
    let ledger = try rig.ledger()
    #expect(ledger.dropped > 5000 && ledger.pending > 20_000)
    #expect(rig.events.count { $0.kind == .drop } < 20)
}

@Test func `the sender sleeps while a held bucket's retry hangs`() throws {
    let rig = try Rig()
    rig.write(numbered(0..<3), to: (0..<8).map { "b\($0)" })
    for request in rig.sender.step().requests { rig.finish(request) { _ in missing } }
    rig.time.advance(by: .seconds(1))
    // More are retried than one step can move to side logs.
    #expect(rig.sender.step().requests.count == 4)
    for _ in 0..<8 { _ = rig.sender.step() }
    #expect(rig.sender.step().wakeAt != rig.time.now)
}

@Test func `the largest user of dead-letter space loses its letters first`() throws {
    let rig = try Rig(limits: SpoolLimits(minFreeBytes: 0, deadLetterBytes: 20_000))
    var random = SeededRandom(seed: 1)
    func reject(_ request: UpstreamRequest) -> Reply {
        failure(400, "partial write: points beyond retention policy dropped=\(request.lines.count)")
    }
    rig.write(numbered(0..<3), to: ["theirs"], as: "other")
    rig.write(numbered(0..<3), to: ["small"])
    for _ in 0..<50 {
        rig.write(noise(100, using: &random), to: ["flood"])
        rig.run(after: .seconds(1), reject)
    }
    try rig.checkpoint()
    #expect(try rig.letters().prefix(3).map(\.bucket.name) == ["theirs", "small", "flood"])
    #expect(rig.sender.status.lostDeadLetterPoints > 3000 && rig.spool.status.deadLetterBytes < 22_000)
}

@Test func `a token with thousands of held buckets does not hide another's`() throws {
    let rig = try Rig()
    rig.write(numbered(0..<3), to: (0..<1100).map { "b\($0)" })
    rig.run(after: .seconds(1)) { _ in missing }
    rig.write(numbered(0..<3), to: ["own"], as: "other")
    rig.run(after: .seconds(1)) { _ in missing }
    rig.sender.save()
    #expect(rig.sender.status.heldBuckets.contains(Bucket("own")))
    #expect(rig.sender.status.heldBucketCount == 1101)
}

@Test func `a slow hook misses the events of the token that has the most`() throws {
    let rig = try Rig()
    for token in ["app", "app", "other"] {
        rig.write(["bad v=1 1"] + numbered(0..<2), to: [token], as: token)
        rig.run(after: .seconds(1)) { $0.lines.contains("bad v=1 1") ? failure(400, "no") : success }
    }
    #expect(rig.events.map { $0.lines?.token } == ["app", "app", "other"])
    #expect(ErrorHook.indexToLeaveOut(of: rig.events) == 1)
}

@Test func `more searches than slots all end, though every fifth request fails`() throws {
    let rig = try Rig()
    let buckets = (0..<12).map { "b\($0)" }
    rig.write((0..<64).map { "\($0 % 4 == 1 ? "bad" : "m") v=1 \($0)" }, to: buckets)
    var counts: [Bucket: Int] = [:]
    for _ in 0..<600 {
        rig.run(after: .seconds(1)) { request in
            counts[request.bucket, default: 0] += 1
            if counts[request.bucket, default: 0] % 5 == 0 { return Reply(status: 503) }
            return request.lines.contains { $0.hasPrefix("bad") } ? failure(400, "no") : success
        }
    }
    let ledger = try rig.ledger()
    #expect((ledger.delivered, ledger.deadLettered) == (12 * 48, 12 * 16))
}
