import Testing
import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform
import WeirSpool

@testable import WeirDelivery

/// An answer that may be about one bucket alone.
private let overloaded = failure(500, "engine: cache maximum memory size exceeded")

@Test func `a send starts at batch_points or after flush_interval`() throws {
    let rig = try Rig()
    rig.write(to: ["full", "full", "full", "short"])
    let first = rig.sender.step()
    #expect(first.requests.map(\.bucket.name) == ["full"])
    #expect(first.wakeAt == rig.time.now + .milliseconds(200))
    rig.time.advance(by: .milliseconds(200))
    #expect(rig.sender.step().requests.map(\.bucket.name) == ["short"])
}

@Test func `the hook hears of a state once it has lasted 30 seconds, and not of a blip`() throws {
    let rig = try Rig()
    var seconds: [Int: UpstreamStatus.State] = [:]
    for second in 0..<150 {
        rig.write(to: ["b", "b", "b"])
        let heard = rig.events.count
        let isDown = (5..<10).contains(second) || (50..<85).contains(second)
        rig.run(after: .seconds(1)) { _ in Reply(status: isDown ? 401 : 204) }
        if rig.events.count > heard { seconds[second] = rig.events.last?.state }
    }
    #expect(seconds[80] == .held)
    #expect(rig.events.map(\.state) == [.held, .ok])
}

@Test func `however many buckets are held, none is dead-lettered and good ones still flow`() throws {
    let rig = try Rig()
    for group in 0..<11 {
        rig.write(to: (0..<100).map { "missing\(group)-\($0)" })
        rig.run(after: .zero) { _ in Reply(status: 500) }
    }
    rig.write(to: ["good"])
    for _ in 0..<2 {
        rig.run(after: .seconds(1)) {
            $0.bucket.name == "good" ? success : failure(404, "database not found")
        }
    }
    #expect(try rig.ledger() == Ledger(enqueued: 1101, delivered: 1))
}

@Test(arguments: [true, false])
func `after an outage, only a bucket that goes on failing is moved aside`(recovers: Bool) throws {
    let rig = try Rig()
    rig.write(to: ["a"])
    for _ in 0..<12 { rig.run(after: .seconds(60)) { _ in Reply(status: 500) } }
    // While "a" waits for its next try.
    rig.write(to: ["b", "b", "b"])
    var answered: [String] = []
    var heldBytes = 0
    for wait in [1, 60_000, 60_000] {
        rig.run(after: .milliseconds(wait)) { request in
            heldBytes = max(heldBytes, rig.spool.status.heldBytes)
            answered.append(request.bucket.name)
            return Reply(status: recovers || request.bucket.name == "b" ? 204 : 500)
        }
    }
    #expect(answered.starts(with: ["b", "a"]))
    #expect((heldBytes == 0) == recovers)
}

@Test(arguments: 1...4)
func `a success that arrives once an outage has begun moves nothing aside`(failuresBefore: Int) throws {
    let rig = try Rig()
    rig.write(to: ["a", "a", "a"])
    let slow = try #require(rig.sender.step().requests.first)
    rig.write(to: ["b"])
    for round in 1...8 {
        if round == failuresBefore + 1 {
            rig.time.advance(by: .seconds(1))
            rig.finish(slow) { _ in success }
        }
        rig.run(after: .seconds(60)) { _ in overloaded }
    }
    #expect(rig.sender.status.retries >= 4 && rig.spool.status.heldBytes == 0)
}

@Test func `a bucket that failed alone is not moved aside once all fail`() throws {
    let rig = try Rig()
    rig.write(to: ["a", "a", "a"])
    rig.run(after: .seconds(1)) { _ in overloaded }
    rig.write(to: ["b", "b", "b"])
    rig.run(after: .milliseconds(1)) { _ in Reply(status: 204) }
    rig.write(to: ["b"])
    for _ in 0..<8 { rig.run(after: .seconds(60)) { _ in overloaded } }
    try rig.checkpoint()
    #expect(rig.sender.status.ledger.delivered == 3 && rig.spool.status.heldBytes == 0)
}

@Test func `an empty write that passed before an outage blames no line after it`() throws {
    let rig = try Rig()
    rig.write(to: ["a"])
    let refusal = failure(400, "Bad Request")
    var replies = [refusal, Reply(status: 204), Reply(status: 503)][...]
    for _ in 0..<3 { rig.run(after: .seconds(60)) { _ in replies.popFirst() ?? refusal } }
    rig.run(after: .seconds(60)) { _ in Reply(status: 204) }
    try rig.checkpoint()
    #expect(rig.sender.status.ledger == Ledger(enqueued: 1, delivered: 1))
}

@Test(arguments: [400, 413])
func `a refusal just before the upstream is fixed costs no line`(status: Int) throws {
    let rig = try Rig()
    rig.write(to: ["a"])
    var refusal: Reply? = failure(status, "Bad Request")
    for _ in 0..<3 { rig.run(after: .seconds(1)) { _ in refusal.take() ?? Reply(status: 204) } }
    try rig.checkpoint()
    #expect(rig.sender.status.ledger == Ledger(enqueued: 1, delivered: 1))
}

@Test func `letters can be removed in any order`() throws {
    let rig = try Rig()
    rig.write(to: ["a", "b", "c", "d", "e"])
    for _ in 0..<2 { rig.run(after: .seconds(1)) { _ in failure(400, "unable to parse") } }
    let letters = try rig.letters()
    for (removed, left) in [([1, 3], "ace"), ([0, 1], "ce"), ([4], "c"), ([2], "")] {
        rig.sender.remove(removed.map { letters[$0].stub })
        #expect(try rig.letters().map(\.bucket.name).joined() == left)
        #expect(rig.sender.status.deadLetterPoints == left.count)
    }
    try rig.checkpoint()
    #expect(rig.spool.status.deadLetterBytes == 0)
}
