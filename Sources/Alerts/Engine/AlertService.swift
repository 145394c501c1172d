import WeirHTTPClient
import WeirPlatform
import WeirSpool

/// The thread that runs an `AlertEngine`, and makes its requests.
public final class AlertService: Sendable {
    private struct Shared {
        var status: AlertsStatus
        /// Work for the thread. Each gets nil if weir stops first.
        var jobs: [@Sendable (AlertEngine?) -> Void] = []
        var surroundings: (@Sendable () -> Surroundings)?
        var stopBy: Instant?
        /// The spool has new points, and has already woken the thread for them.
        var isAwake = false
    }

    /// The engine belongs to the thread from the moment that it starts.
    private struct ThreadOwned: @unchecked Sendable {
        let engine: AlertEngine
    }

    /// Lets points accumulate. Waking for every sync of the spool would cost more than processing them.
    private static let wakeupDelay = Duration.milliseconds(8)
    private static let maxReplyBytes = 4096

    private let time = SystemTime()
    private let pace = AlertPace()
    private let pool = TransferPool()
    private let shared: Locked<Shared>
    private let thread = Locked<Thread?>(nil)

    /// `folder` is the spool's. Call it before the spool takes writes.
    public init(_ settings: AlertSettings, spool: AlertsHandle, folder: String, logger: Logger)
        throws(NewerAlertFormat)
    {
        let owned = ThreadOwned(
            engine: try AlertEngine(
                settings, spool: spool, folder: folder, disk: SystemDisk(), time: time, pace: pace,
                seed: .random(in: .min ... .max), logger: logger))
        shared = Locked(Shared(status: owned.engine.status))
        spool.watch { [shared, pool] in
            if !shared.withLock({ exchange(&$0.isAwake, with: true) }) { pool.wake() }
        }
        thread.withLock { $0 = Thread(name: "weir-alerts") { self.run(owned.engine) } }
    }

    public var status: AlertsStatus { shared.withLock { $0.status } }

    /// `look` is called on the alerts' thread, twice a second.
    public func watchSurroundings(_ look: @escaping @Sendable () -> Surroundings) {
        shared.withLock { $0.surroundings = look }
    }

    /// Returns once the settings are in force.
    public func configure(_ settings: AlertSettings) { result { $0.configure(settings) } }

    /// With at most `limit` groups for each rule. Nil if weir is stopping.
    public func report(limit: Int) -> AlertsReport? { result { $0.report(limit: limit) } }

    /// Waits for answers that are on their way, so that their messages are not sent again, and saves the state.
    public func stop(within limit: Duration) {
        shared.withLock { ($0.stopBy, $0.surroundings) = (time.now + limit, nil) }
        pool.wake()
        thread.withLock { $0.take() }?.join(upTo: limit + .seconds(1))
    }

    @discardableResult
    private func result<Value: Sendable>(of job: @escaping @Sendable (AlertEngine) -> Value) -> Value? {
        waitForResult { (completion: @escaping @Sendable (Value?) -> Void) in
            let isQueued = shared.withLock { shared in
                if shared.stopBy == nil { shared.jobs.append { completion($0.map(job)) } }
                return shared.stopBy == nil
            }
            if isQueued { pool.wake() } else { completion(nil) }
        }
    }

    private func run(_ engine: AlertEngine) {
        var nextLook = time.now
        while true {
            let (jobs, look, stopBy) = shared.withLock { shared in
                shared.isAwake = false
                return (exchange(&shared.jobs, with: []), shared.surroundings, shared.stopBy)
            }
            for job in jobs { job(stopBy == nil ? engine : nil) }
            if let stopBy {
                while engine.hasRequestsInFlight, time.now < stopBy {
                    collectAnswers(for: engine, upTo: stopBy - time.now)
                }
                return engine.close()
            }
            if let look, engine.wantsSurroundings, time.now >= nextLook {
                engine.observe(look())
                nextLook = time.now + pace.tick / 2
            }
            let step = engine.step()
            for (id, _, request) in step.requests {
                pool.start(Transfer(request, replyLimit: Self.maxReplyBytes), id: id)
            }
            let status = engine.status
            shared.withLock { $0.status = status }
            collectAnswers(for: engine, upTo: step.wait ?? .seconds(3600))
            if step.wait != .zero, shared.withLock({ $0.isAwake }) { Thread.sleep(for: Self.wakeupDelay) }
        }
    }

    private func collectAnswers(for engine: AlertEngine, upTo limit: Duration) {
        for (id, result) in pool.poll(upTo: limit) { engine.finish(id, with: result) }
    }
}
