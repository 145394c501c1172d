import WeirCompression
import WeirPlatform
import WeirSpool

/// Gathers the writes of one loop iteration, so that they cost the spool one lock and the loop one wake-up.
///
/// Short writes that follow one another to the same place are joined, and then stored or refused together.
/// Copying them while they are in the cache costs less than being a submission does.
final class Outbox {
    private struct Write {
        let exchange: WriteExchange
        /// The position of the submission that has its lines.
        let submission: Int
    }

    private static let shortBytes = 16 << 10
    /// Beyond this they compress no better, and leave the CPU's cache.
    private static let mostJoinedBytes = 256 << 10

    private let joinedBytes: Int
    private let store: any WriteStore
    private let loop: any RequestLoop
    private lazy var deflater = Deflater()
    private var submissions: [Submission] = []
    private var writes: [Write] = []
    /// The short writes since the last of `submissions`.
    private var joined: Lines?
    private var joinedRequests = 0
    /// What the last run of short writes came to. The next makes room by it, and so seldom grows.
    private var lastJoinedBytes = 0

    init(store: any WriteStore, loop: any RequestLoop) {
        self.store = store
        self.loop = loop
        // No more than the spool would join, so that one that is nearly full still takes what fits.
        joinedBytes = min(Self.mostJoinedBytes, store.groupTextBytes)
    }

    func add(_ submission: consuming Submission, for exchange: WriteExchange) {
        let isShort = submission.parts.count == 1 && submission.parts[0].textBytes <= Self.shortBytes
        guard isShort, submission.key == nil else {
            closeJoined()
            writes.append(Write(exchange: exchange, submission: submissions.count))
            return enqueue(submission)
        }
        join(submission.parts.removeLast())
        joinedRequests += 1
        writes.append(Write(exchange: exchange, submission: submissions.count))
    }

    func submit() {
        guard !writes.isEmpty else { return }
        closeJoined()
        let (batch, waiting) = (submissions, Waiting(writes))
        let count = writes.count
        (submissions, writes) = ([], [])
        submissions.reserveCapacity(batch.count)
        writes.reserveCapacity(count)
        store.submit(batch) { [loop] outcomes in loop.execute { waiting.conclude(with: outcomes) } }
    }

    private func join(_ lines: consuming Lines) {
        let needed = (joined?.textBytes ?? 0) + lines.textBytes
        guard needed <= joinedBytes, joined?.hasUnsigned == lines.hasUnsigned, joined?.route == lines.route
        else {
            closeJoined()
            joined = lines
            return
        }
        joined?.join(lines, growingTo: min(max(needed, lastJoinedBytes) * 4, joinedBytes))
    }

    private func closeJoined() {
        guard let lines = joined.take() else { return }
        lastJoinedBytes = lines.textBytes
        var submission = Submission(parts: [consume lines])
        (submission.requests, joinedRequests) = (joinedRequests, 0)
        enqueue(submission)
    }

    private func enqueue(_ submission: consuming Submission) {
        for index in submission.parts.indices { submission.parts[index].compressEarly(with: deflater) }
        submissions.append(submission)
    }

    /// Passes through the spool's thread untouched, and is emptied back on the loop.
    private final class Waiting: @unchecked Sendable {
        private var writes: [Write]

        init(_ writes: [Write]) { self.writes = writes }

        func conclude(with outcomes: [WriteOutcome]) {
            for write in writes { write.exchange.conclude(outcomes[write.submission]) }
            writes = []
        }
    }
}
