import WeirConfig
import WeirHTTPClient
import WeirPlatform
import WeirSpool

/// Runs one upstream's courier and makes its requests. With a thread each, no upstream can slow another.
final class CourierThread: Sendable {
    private struct Shared {
        var status: UpstreamStatus
        var tasks: [@Sendable (Courier) -> Void] = []
        /// Set once it is to stop: until then, answers that are on their way are still taken.
        var stopBy: Instant?
        /// Set by the spool's first news. Until then, further news does not wake the thread.
        var deafUntil: Instant?
        /// Waking for every sync of the spool would cost more than sending its lines does.
        var gatherTime = Duration.zero
    }

    /// An error can quote every line of a batch. What is cut off costs only a longer search.
    private static let replyLimit = 4 << 20

    private let pool = TransferPool()
    private let shared: Locked<Shared>
    private let thread: Thread

    init(_ upstream: Upstream, spool: Spool, hook: ErrorHook?, logger: Logger) {
        shared = Locked(Shared(status: UpstreamStatus(name: upstream.name)))
        spool.watch(for: .upstream(upstream.name)) { [pool, shared] in
            let isListening = shared.withLock { shared in
                guard shared.deafUntil == nil else { return false }
                shared.deafUntil = SystemTime().now + shared.gatherTime
                return true
            }
            if isListening { pool.wake() }
        }
        thread = Thread(name: "weir-delivery") { [pool, shared] in
            let courier = Courier(
                upstream, spool: spool, time: SystemTime(), logger: logger, seed: .random(in: 0...(.max))
            ) {
                hook?.post($0)
            }
            Self.run(courier, pool: pool, shared: shared)
        }
    }

    var status: UpstreamStatus { shared.withLock { $0.status } }

    /// Runs `task` on the courier's thread.
    func perform(_ task: @escaping @Sendable (Courier) -> Void) {
        shared.withLock { $0.tasks.append(task) }
        pool.wake()
    }

    func stop(by deadline: Instant) {
        shared.withLock { $0.stopBy = deadline }
        pool.wake()
    }

    func join(upTo limit: Duration) { thread.join(upTo: limit) }

    private static func run(_ courier: Courier, pool: TransferPool, shared: Locked<Shared>) {
        let time = SystemTime()
        while true {
            let (tasks, stopBy, deafUntil) = shared.withLock { shared in
                defer { shared.tasks = [] }
                shared.deafUntil = shared.deafUntil.flatMap { $0 > time.now ? $0 : nil }
                return (shared.tasks, shared.stopBy, shared.deafUntil)
            }
            for task in tasks { task(courier) }
            var wakeAt = stopBy
            if let stopBy {
                courier.save()
                if courier.inFlight.isEmpty || time.now >= stopBy { return }
            } else {
                let step = courier.step()
                wakeAt = [step.wakeAt, deafUntil].compactMap { $0 }.min()
                for parcel in step.parcels {
                    guard let result = send(parcel, to: courier.upstream, through: pool) else { continue }
                    courier.finish(parcel.id, with: result)
                    wakeAt = time.now
                }
                let status = courier.status
                let gatherTime = min(courier.upstream.flushInterval / 4, .milliseconds(50))
                shared.withLock { ($0.status, $0.gatherTime) = (status, gatherTime) }
            }
            for (id, result) in pool.poll(upTo: wakeAt.map { $0 - time.now } ?? .seconds(60)) {
                courier.finish(id, with: result)
            }
        }
    }

    /// Returns the result if there is one at once. Otherwise it will come from the pool.
    private static func send(_ parcel: Parcel, to upstream: Upstream, through pool: TransferPool) -> Result<
        Reply, NoReply
    >? {
        do {
            guard upstream.api == .file, case .write(let payload) = parcel.errand else {
                pool.start(Transfer(try upstream.request(for: parcel), replyLimit: replyLimit), id: parcel.id)
                return nil
            }
            try FileUpstream(folder: upstream.url, disk: SystemDisk()).append(
                try payload.text(), to: parcel.bucket)
            return .success(Reply(status: 204))
        } catch {
            return .failure(NoReply(.interrupted, "\(error)"))
        }
    }
}
