import WeirDelivery
import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// A token that writes a little to a bucket of its own, and is the oracle of the bystander rule: it gets 204s,
/// its points arrive within two seconds, its rows are whole and at most ten seconds late, and none of its dead
/// letters is created or evicted by another.
final class Bystander {
    static let token = "bystander"
    static let bucket = Bucket("own")
    static let windowSeconds = 2
    private static let badLine = "unparsable v=1 1"

    /// When its bucket is missing for a moment, which excuses a delay but no loss.
    let outage: Range<Instant>?
    private let paddingBytes: Int
    private let time: any TimeSource
    private var count = 0
    private var unanswered: [Int: Instant] = [:]
    private var undelivered: [Int: Instant] = [:]
    /// Points by the start of their window, in seconds.
    private var written: [Int: Int] = [:]
    private var rows: [Int: Int] = [:]
    /// When each window's row must be whole.
    private var rowDeadlines: [Int: Instant] = [:]
    private var refusal: WriteOutcome?

    init(time: any TimeSource, writingFor duration: Duration, using random: inout SeededRandom) {
        self.time = time
        paddingBytes = random.pick([1, 300, 1200])
        let start = time.now + duration * random.number(1...6) / 10
        outage = random.chance(0.2) ? start..<start + .seconds(1) : nil
    }

    /// Some points are late, so that a window that was forgotten too soon shows.
    func write(to spool: Spool, rules: RuleGeneration, using random: inout SeededRandom) {
        count += 1
        let seconds = Int(time.wallNanoseconds / 1_000_000_000) - random.pick([0, 0, 0, 6])
        let lines =
            ["m,k=0 v=\(count) \(seconds)000000000", "pad v=\"\(random.letters(paddingBytes))\" 1"]
            + (count == 1 ? [Self.badLine] : [])
        let route = Route(bucket: Self.bucket, token: Self.token, upstreams: ["first"], rules: rules)
        let part = Lines(
            route: route, text: Array(lines.map { $0 + "\n" }.joined().utf8), points: lines.count,
            rollupPoints: 1,
            hasUnsigned: false)
        unanswered[count] = time.now
        // The simulation has one thread.
        nonisolated(unsafe) let this = self
        spool.writer.submit([Submission(parts: [part])]) { [count] in
            this.answer(count, at: seconds, with: $0[0])
        }
    }

    private func answer(_ id: Int, at seconds: Int, with outcome: WriteOutcome) {
        unanswered[id] = nil
        guard outcome == .stored else { return refusal = outcome }
        undelivered[id] = time.now
        let window = seconds - seconds % Self.windowSeconds
        written[window, default: 0] += 1
        // The window's end, its grace and the wait before a correction all pass within three seconds.
        rowDeadlines[window] = time.now + .seconds(3 + 10)
    }

    var isWaiting: Bool { !unanswered.isEmpty }

    /// Takes a line that the upstream has stored in its bucket.
    func received(_ line: Substring) throws {
        let parts = line.split(separator: " ")
        guard parts[0] != "pad",
            let value = Int(parts[1].drop { $0 != "=" }.dropFirst().prefix(while: \.isNumber))
        else { return }
        guard parts[0] != "m,k=0" else { return undelivered[value] = nil }
        try require(parts[0] == "m_rows,k=0", "the bystander got a supplement, not a whole row: \(line)")
        rows[(Int(parts[2]) ?? 0) / 1_000_000_000] = value
    }

    /// Call it after every tick.
    func check() throws {
        if let refusal { throw BrokenPromise(description: "the bystander got \(refusal)") }
        // Once its bucket is back, the wait that it had backed off for must pass.
        let excusedUntil = outage.map {
            time.now >= $0.lowerBound ? $0.upperBound + .seconds(2) : Instant(nanoseconds: 0)
        }
        func isOverdue(_ deadline: Instant) -> Bool {
            time.now > max(deadline, (excusedUntil ?? Instant(nanoseconds: 0)) + .seconds(2))
        }
        try require(
            unanswered.values.allSatisfy { time.now - $0 <= .seconds(2) },
            "the bystander's write is not answered")
        try require(
            !undelivered.values.contains { isOverdue($0 + .seconds(2)) },
            "the bystander's points \(undelivered.keys.sorted()) are not delivered in two seconds")
        for (window, deadline) in rowDeadlines where rows[window] != written[window] && isOverdue(deadline) {
            throw BrokenPromise(
                description:
                    "the bystander's row at \(window) has \(rows[window] ?? 0) of \(written[window] ?? 0) points"
            )
        }
    }

    var hasAllItsData: Bool { unanswered.isEmpty && undelivered.isEmpty && rows == written }

    func checkDeadLetters(in spool: Spool) throws {
        var lines: [String] = []
        try DeadLetter.forEach(of: spool.upstream("first")) { letter in
            if letter.bucket == Self.bucket { lines += finishedLines(in: try letter.text()) }
            return true
        }
        try require(lines == [Self.badLine], "the bystander's dead letters are \(lines)")
    }
}
