import Testing
import WeirPlatform

@testable import WeirDelivery

@Test func `an upstream that flaps cannot flood the log, and its last state is still written`() {
    let lines = Locked<[String]>([])
    var log = UpstreamStateLog(
        logger: Logger(format: .text, time: SystemTime()) { line in lines.withLock { $0.append(line) } })
    var status = UpstreamStatus(name: "main")
    let start = Instant(nanoseconds: 0)
    var wakeTime: Instant?
    for change in 1...101 {
        status.state = change.isMultiple(of: 2) ? .ok : .held
        wakeTime = log.update(status, at: start)
    }
    #expect(lines.withLock { $0.count } == 20)
    #expect(wakeTime == start + .seconds(60))

    _ = log.update(status, at: start + .seconds(60))
    #expect(lines.withLock { $0.dropFirst(20).map { $0.contains("state=held") } } == [true])
}
