import WeirPlatform
import WeirSpool

/// The thread that runs a `RollupEngine`.
public final class RollupService: Sendable {
    public struct FlushError: Error, Equatable, CustomStringConvertible {
        public let description: String
    }

    public typealias FlushCompletion = @Sendable (Result<Void, FlushError>) -> Void

    private struct Shared {
        var status: RollupStatus
        var flushes: [FlushCompletion] = []
        /// Work for the rollup's thread. Each gets nil if weir stops first.
        var jobs: [@Sendable (RollupEngine?) -> Void] = []
        var stopBy: Instant?
    }

    /// The engine belongs to the thread from the moment that it starts.
    private struct ThreadOwned: @unchecked Sendable {
        let engine: RollupEngine
    }

    /// Lets points accumulate. Waking for every sync of the spool would cost more than processing them.
    private static var wakeupDelay: Duration { .milliseconds(8) }

    private let spool: RollupHandle
    private let time: any TimeSource
    private let shared: Locked<Shared>
    /// Notified by the spool, and for every request.
    private let changed = Signal()
    /// Notified for a request to flush or to stop.
    private let requested = Signal()
    private let thread = Locked<Thread?>(nil)

    /// Starts the thread. It throws only for state of a newer format; a store that cannot be opened yet
    /// is retried, and its error shows in `status`.
    public init(
        spool: RollupHandle, store: sending any RollupStore, limits: RollupLimits,
        rowBuckets: RowBuckets? = nil,
        time: any TimeSource = SystemTime(),
        logger: Logger
    ) throws(StoreError) {
        let engine = RollupEngine(
            spool: spool, store: store, time: time, limits: limits, seed: .random(in: .min ... .max),
            logger: logger)
        try engine.open()
        if let rowBuckets { engine.setRowBuckets(rowBuckets) }
        self.spool = spool
        self.time = time
        shared = Locked(Shared(status: engine.snapshot))
        spool.watch(changed)
        let owned = ThreadOwned(engine: engine)
        thread.withLock { $0 = Thread(name: "weir-rollup") { self.run(owned.engine) } }
    }

    public var status: RollupStatus {
        shared.withLock { $0.status }.updated(from: spool, now: time.wallNanoseconds)
    }

    /// Completes, on the rollup's thread, once every point accepted so far is rolled up and every changed
    /// row is in the spool. It fails if the disk does, if the spool has no room, or if weir stops first.
    public func flush(completion: @escaping FlushCompletion) {
        let isQueued = shared.withLock { shared in
            if shared.stopBy == nil { shared.flushes.append(completion) }
            return shared.stopBy == nil
        }
        guard isQueued else { return completion(.failure(Self.stopping)) }
        wake()
    }

    /// Throws if rows that are still to be written would have no upstream, were only these buckets taken.
    /// It blocks until the rollup's thread has looked.
    public func checkRows(against buckets: RowBuckets) throws(StrandedRowsError) {
        let outcome: Result<Void, StrandedRowsError> = waitForResult { completion in
            enqueue { engine in
                guard let engine else {
                    return completion(.failure(.init(cannotTell: Self.stopping.description)))
                }
                completion(Result { () throws(StrandedRowsError) in try engine.checkRows(against: buckets) })
            }
        }
        try outcome.get()
    }

    /// Call it once a reload is in force.
    public func setRowBuckets(_ buckets: RowBuckets) { enqueue { $0?.setRowBuckets(buckets) } }

    /// Commits what has been read, and ends the thread. If `limit` passes first, the uncommitted points
    /// stay in the spool, and are read again at the next start.
    public func stop(within limit: Duration = .seconds(3)) {
        shared.withLock { $0.stopBy = $0.stopBy ?? time.now + limit }
        wake()
        thread.withLock { $0.take() }?.join(upTo: limit + .seconds(1))
    }

    private static var stopping: FlushError { FlushError(description: "weir is stopping") }

    private func enqueue(_ job: @escaping @Sendable (RollupEngine?) -> Void) {
        let isQueued = shared.withLock { shared in
            if shared.stopBy == nil { shared.jobs.append(job) }
            return shared.stopBy == nil
        }
        if isQueued { wake() } else { job(nil) }
    }

    private func takeJobs() -> [@Sendable (RollupEngine?) -> Void] {
        shared.withLock { shared in
            defer { shared.jobs = [] }
            return shared.jobs
        }
    }

    private func wake() {
        requested.notify()
        changed.notify()
    }

    private func run(_ engine: RollupEngine) {
        var flushing: [FlushCompletion] = []
        var failuresBeforeFlush = 0
        while true {
            let (stopBy, waiting) = shared.withLock { shared in
                // Requests that arrive during a flush wait for the next one, so that they cannot prolong this one.
                guard flushing.isEmpty else { return (shared.stopBy, [FlushCompletion]()) }
                defer { shared.flushes = [] }
                return (shared.stopBy, shared.flushes)
            }
            if !waiting.isEmpty {
                (flushing, failuresBeforeFlush) = (waiting, engine.failures)
                engine.flush()
            }
            for job in takeJobs() { job(engine) }
            if stopBy != nil { engine.beginStopping() }

            let wake = engine.step()
            let status = engine.snapshot
            shared.withLock { $0.status = status }

            // A single failure may be transient, or may be damage that the engine recovers from.
            let hasFailed = engine.failures - failuresBeforeFlush >= 2
            if !flushing.isEmpty, !engine.isFlushing || hasFailed || engine.tokenBlockingFlush != nil {
                let waiting = engine.tokenBlockingFlush.map {
                    "rows of the token \"\($0)\" are waiting, because it has used up its share of the spool"
                }
                let error = FlushError(description: waiting ?? status.lastError ?? "the rollup is failing")
                for completion in flushing { completion(engine.isFlushing ? .failure(error) : .success(())) }
                flushing = []
                continue
            }
            if let stopBy, wake != .now || time.now >= stopBy { break }
            sleep(until: wake)
        }
        engine.close()
        for job in takeJobs() { job(nil) }
        for completion in flushing + shared.withLock({ $0.flushes }) { completion(.failure(Self.stopping)) }
    }

    private func sleep(until wake: RollupEngine.Wake) {
        switch wake {
        case .now: return
        case .at(let instant): guard changed.wait(upTo: instant - time.now) else { return }
        case .whenSpoolChanges: changed.wait()
        }
        requested.wait(upTo: Self.wakeupDelay)
    }
}
