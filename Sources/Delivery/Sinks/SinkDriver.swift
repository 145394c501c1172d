import WeirConfig
import WeirHTTPClient
import WeirPlatform

/// Gives a sender's requests to its sink, carries out the sink's steps, and brings back the verdicts.
struct SinkDriver {
    /// An error can quote every line of a batch. What is cut off costs only a longer search.
    private static let maxReplyBytes = 4 << 20

    private let sender: UpstreamSender
    private let pool: TransferPool
    private let logger: Logger
    private var current: (upstream: Upstream, sink: any Sink)
    /// What follows each exchange that is under way, by the id of the sender's request.
    private var waiting: [Int: (Result<Reply, NoReply>) -> SinkStep] = [:]
    /// Filled by the threads of blocking steps.
    private let finished = Locked<[(id: Int, verdict: Verdict)]>([])

    init(sender: UpstreamSender, pool: TransferPool, logger: Logger) {
        (self.sender, self.pool, self.logger) = (sender, pool, logger)
        current = (sender.upstream, sender.upstream.makeSink(logger: logger))
    }

    /// Returns true if the request is already finished.
    mutating func start(_ request: UpstreamRequest) -> Bool {
        if sender.upstream != current.upstream {
            current = (sender.upstream, sender.upstream.makeSink(logger: logger))
        }
        return advance(request.id, to: current.sink.write(request))
    }

    mutating func poll(upTo limit: Duration) {
        for (id, result) in pool.poll(upTo: limit) {
            if let next = waiting.removeValue(forKey: id) { advance(id, to: next(result)) }
        }
        for (id, verdict) in finished.withLock({ exchange(&$0, with: []) }) {
            sender.finish(id, with: verdict)
        }
    }

    @discardableResult
    private mutating func advance(_ id: Int, to step: SinkStep) -> Bool {
        switch step {
        case .finished(let verdict):
            sender.finish(id, with: verdict)
            return true
        case .exchange(let request, let next):
            waiting[id] = next
            pool.start(Transfer(request, replyLimit: request.maxReplyBytes ?? Self.maxReplyBytes), id: id)
        case .blocking(let work):
            // The scheduler's limit on requests in flight bounds these threads too.
            Thread(name: "weir-sink") { [finished, pool] in
                let verdict = work()
                finished.withLock { $0.append((id, verdict)) }
                pool.wake()
            }.detach()
        }
        return false
    }
}
