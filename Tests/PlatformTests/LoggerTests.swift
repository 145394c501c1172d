import Testing
import WeirPlatform
import WeirSimulated

private let stamp = "2027-01-15T08:00:00.000Z"

@Test(arguments: [
    (Logger.Format.text, #"\#(stamp) WARN refused bucket="a\nb \"c\u001b""#),
    (.json, #"{"time":"\#(stamp)","level":"warn","event":"refused","bucket":"a\nb \"c\u001b"}"#),
])
func `a value cannot forge a line`(format: Logger.Format, expected: String) {
    let lines = Locked<[String]>([])
    let logger = Logger(format: format, time: SimulatedTime()) { line in lines.withLock { $0.append(line) } }
    logger.warn("refused", ["bucket": "a\nb \"c\u{1b}"])
    #expect(lines.withLock { $0 } == [expected])
}

@Test func `a repeated error is written once and then summarised`() {
    let time = SimulatedTime()
    let lines = Locked<[String]>([])
    let logger = Logger(format: .text, time: time) { line in
        lines.withLock { $0.append(String(line.dropFirst(stamp.count + 1))) }
    }
    for _ in 0..<5 { logger.error("down", ["upstream": "a"]) }
    logger.error("down", ["upstream": "b"])
    logger.summariseRepeats()
    time.advance(by: .seconds(60))
    logger.summariseRepeats()
    #expect(
        lines.withLock { $0 } == [
            "ERROR down upstream=a", "ERROR down upstream=b", "ERROR down upstream=a repeats=4",
        ])
}
