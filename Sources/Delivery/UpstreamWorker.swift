import WeirConfig
import WeirHTTPClient
import WeirPlatform
import WeirSpool

/// Runs one upstream's sender, and makes its sink's exchanges. With a thread each, no upstream can slow another.
final class UpstreamWorker: Sendable {
    private struct Shared {
        var status: UpstreamStatus
        var tasks: [@Sendable (UpstreamSender) -> Void] = []
        /// Set once it is to stop. Until then, answers that are on their way are still taken.
        var stopBy: Instant?
        /// Set when the spool wakes the thread. Until then, further records do not wake it again.
        var coalesceWakeupsUntil: Instant?
        /// Waking for every sync of the spool would cost more than sending its lines does.
        var coalescingInterval = Duration.zero
    }

    let spool: UpstreamHandle
    private let pool = TransferPool()
    private let shared: Locked<Shared>
    private let thread: Thread

    init(_ upstream: Upstream, spool: UpstreamHandle, hook: ErrorHook?, logger: Logger) {
        self.spool = spool
        shared = Locked(Shared(status: UpstreamStatus(name: upstream.name)))
        spool.watch { [pool, shared] in
            let isListening = shared.withLock { shared in
                guard shared.coalesceWakeupsUntil == nil else { return false }
                shared.coalesceWakeupsUntil = SystemTime().now + shared.coalescingInterval
                return true
            }
            if isListening { pool.wake() }
        }
        thread = Thread(name: "weir-delivery") { [pool, shared] in
            let sender = UpstreamSender(
                upstream, spool: spool, time: SystemTime(), logger: logger, seed: .random(in: 0...(.max))
            ) { hook?.post($0) }
            Self.run(sender, pool: pool, shared: shared, logger: logger)
        }
    }

    var status: UpstreamStatus {
        shared.withLock { $0.status }.refreshed(from: spool, wallNanoseconds: SystemTime().wallNanoseconds)
    }

    /// Runs `task` on the sender's thread.
    func perform(_ task: @escaping @Sendable (UpstreamSender) -> Void) {
        shared.withLock { $0.tasks.append(task) }
        pool.wake()
    }

    /// Runs `task` on the sender's thread, and waits for its result. Nil if the thread has stopped.
    func result<Value: Sendable>(of task: @escaping @Sendable (UpstreamSender) -> Value) -> Value? {
        let (result, done) = (Locked<Value?>(nil), Signal())
        perform { [shared] sender in
            let (value, status) = (task(sender), sender.status)
            shared.withLock { $0.status = status }
            result.withLock { $0 = value }
            done.notify()
        }
        done.wait(upTo: .seconds(60))
        return result.withLock { $0 }
    }

    func stop(by deadline: Instant) {
        spool.watch(wake: nil)
        shared.withLock { $0.stopBy = deadline }
        pool.wake()
    }

    func join(upTo limit: Duration) { thread.join(upTo: limit) }

    private static func run(
        _ sender: UpstreamSender, pool: TransferPool, shared: Locked<Shared>, logger: Logger
    ) {
        let time = SystemTime()
        var driver = SinkDriver(sender: sender, pool: pool, logger: logger)
        while true {
            let (tasks, stopBy, coalesceUntil) = shared.withLock { shared in
                defer { shared.tasks = [] }
                shared.coalesceWakeupsUntil = shared.coalesceWakeupsUntil.flatMap { $0 > time.now ? $0 : nil }
                return (shared.tasks, shared.stopBy, shared.coalesceWakeupsUntil)
            }
            for task in tasks { task(sender) }
            var wakeAt = stopBy
            if let stopBy {
                sender.save()
                if !sender.hasRequestsInFlight || time.now >= stopBy { return }
            } else {
                let step = sender.step()
                wakeAt = [step.wakeAt, coalesceUntil].compactMap { $0 }.min()
                for request in step.requests {
                    if driver.start(request) {
                        wakeAt = time.now
                    }
                }
                let (status, interval) = (
                    sender.status, min(sender.upstream.flushInterval / 4, .milliseconds(50))
                )
                shared.withLock { ($0.status, $0.coalescingInterval) = (status, interval) }
            }
            driver.poll(upTo: wakeAt.map { $0 - time.now } ?? .seconds(60))
        }
    }
}
