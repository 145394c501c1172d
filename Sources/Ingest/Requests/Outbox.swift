import Spool

/// Gathers the writes of one loop iteration, so that they cost the spool one lock and the loop one wake-up.
final class Outbox {
    private let store: any WriteStore
    private let loop: any RequestLoop
    private var submissions: [Submission] = []
    private var exchanges: [WriteExchange] = []

    init(store: any WriteStore, loop: any RequestLoop) {
        self.store = store
        self.loop = loop
    }

    func add(_ submission: Submission, for exchange: WriteExchange) {
        submissions.append(submission)
        exchanges.append(exchange)
    }

    func submit() {
        guard !submissions.isEmpty else { return }
        let (batch, waiting) = (submissions, Waiting(exchanges))
        (submissions, exchanges) = ([], [])
        submissions.reserveCapacity(batch.count)
        exchanges.reserveCapacity(batch.count)
        store.submit(batch) { [loop] outcomes in loop.execute { waiting.conclude(with: outcomes) } }
    }

    /// Passes through the spool's thread untouched, and is emptied back on the loop.
    private final class Waiting: @unchecked Sendable {
        private var exchanges: [WriteExchange]

        init(_ exchanges: [WriteExchange]) { self.exchanges = exchanges }

        func conclude(with outcomes: [WriteOutcome]) {
            for (exchange, outcome) in zip(exchanges, outcomes) { exchange.conclude(outcome) }
            exchanges = []
        }
    }
}
