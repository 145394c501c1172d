import Spool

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

    private let joinedBytes: Int
    private let store: any WriteStore
    private let loop: any RequestLoop
    private var submissions: [Submission] = []
    private var writes: [Write] = []
    /// The short writes since the last of `submissions`.
    private var joined: Lines?
    private var joinedRequests = 0

    init(store: any WriteStore, loop: any RequestLoop) {
        self.store = store
        self.loop = loop
        // No more than the spool would join, so that one that is nearly full still takes what fits.
        joinedBytes = min(48 << 10, store.groupTextBytes)
    }

    func add(_ submission: Submission, for exchange: WriteExchange) {
        let isShort = submission.parts.count == 1 && submission.parts[0].text.count <= Self.shortBytes
        guard isShort, submission.key == nil else {
            closeJoined()
            writes.append(Write(exchange: exchange, submission: submissions.count))
            return submissions.append(submission)
        }
        if joined?.take(submission.parts[0], upToBytes: joinedBytes) != true {
            closeJoined()
            joined = submission.parts[0]
        }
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

    private func closeJoined() {
        guard let lines = joined.take() else { return }
        var submission = Submission(parts: [lines])
        (submission.requests, joinedRequests) = (joinedRequests, 0)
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

extension Lines {
    /// Appends `other`, unless it goes elsewhere or does not fit.
    fileprivate mutating func take(_ other: Lines, upToBytes limit: Int) -> Bool {
        let needed = text.count + other.text.count
        guard needed <= limit, hasUnsigned == other.hasUnsigned, route == other.route
        else { return false }
        if needed > text.capacity { text.reserveCapacity(min(needed * 4, limit)) }
        text += other.text
        points += other.points
        rollupPoints += other.rollupPoints
        return true
    }
}
