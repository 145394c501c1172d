import WeirCompression
import WeirPlatform
import WeirSpool

/// Collects the writes of one loop iteration, so that they cost the spool one lock and the loop one wake-up.
///
/// Consecutive short writes with the same route become one submission, which is stored or refused whole.
final class WriteCoalescer {
    private struct Write {
        let exchange: WriteExchange
        /// The index of the submission that holds its lines.
        let submission: Int
    }

    private let store: any WriteStore
    private let loop: any RequestLoop
    /// No more than the spool stores as one, so that a spool that is nearly full still takes what fits.
    private let maxCoalescedBytes: Int
    private lazy var deflater = Deflater()
    private var submissions: [Submission] = []
    private var writes: [Write] = []
    /// The short writes since the last of `submissions`.
    private var coalesced: PendingSection?
    private var coalescedRequests = 0
    private var lastCoalescedBytes = 0

    init(store: any WriteStore, loop: any RequestLoop) {
        self.store = store
        self.loop = loop
        maxCoalescedBytes = store.groupTextBytes
    }

    /// `outputs` go into one record. The exchange is told the outcome, on this loop.
    func add(_ outputs: consuming [Lines], key: IdempotencyKey?, for exchange: WriteExchange) {
        guard outputs.count == 1, key == nil else {
            return addAlone(Submission(parts: outputs, key: key), for: exchange)
        }
        let lines = PendingSection(outputs.removeLast())
        guard lines.isShort else { return addAlone(Submission(sections: [lines]), for: exchange) }
        if coalesced?.coalesce(lines, maxBytes: maxCoalescedBytes, typicalBytes: lastCoalescedBytes) != true {
            closeCoalesced()
            coalesced = lines
        }
        coalescedRequests += 1
        writes.append(Write(exchange: exchange, submission: submissions.count))
    }

    /// Hands the collected writes to the spool. The loop calls this at the end of each iteration.
    func flush() {
        guard !writes.isEmpty else { return }
        closeCoalesced()
        let (batch, waiting) = (submissions, WaitingWrites(writes))
        let count = writes.count
        (submissions, writes) = ([], [])
        submissions.reserveCapacity(batch.count)
        writes.reserveCapacity(count)
        store.submit(batch) { [loop] outcomes in loop.execute { waiting.complete(with: outcomes) } }
    }

    func addAlone(_ submission: consuming Submission, for exchange: WriteExchange) {
        closeCoalesced()
        writes.append(Write(exchange: exchange, submission: submissions.count))
        enqueue(submission)
    }

    private func closeCoalesced() {
        guard let lines = coalesced.take() else { return }
        lastCoalescedBytes = lines.textBytes
        var submission = Submission(sections: [consume lines])
        (submission.requests, coalescedRequests) = (coalescedRequests, 0)
        enqueue(submission)
    }

    private func enqueue(_ submission: consuming Submission) {
        for index in submission.parts.indices { submission.parts[index].compressEarly(with: deflater) }
        submissions.append(submission)
    }

    /// Passes through the spool's thread untouched, and is emptied back on the loop.
    private final class WaitingWrites: @unchecked Sendable {
        private var writes: [Write]

        init(_ writes: [Write]) { self.writes = writes }

        func complete(with outcomes: [WriteOutcome]) {
            for write in writes { write.exchange.complete(with: outcomes[write.submission]) }
            writes = []
        }
    }
}
