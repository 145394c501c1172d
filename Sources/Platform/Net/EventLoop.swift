import CWeirUV
import Glibc
import Synchronization

/// A libuv loop on a thread of its own.
///
/// `execute`, `wait`, `isCurrent` and `stop` may be called from any thread. Everything else, here and on the
/// timers and sockets of the loop, belongs to the loop's thread.
public final class EventLoop: @unchecked Sendable {
    private struct Inbox {
        var tasks: [@Sendable () -> Void] = []
        var isClosed = false
    }

    /// How long one iteration spends on tasks that yielded, before sockets get their turn again.
    private static let yieldedWorkNanoseconds: UInt64 = 1_000_000

    let raw: UnsafeMutablePointer<uv_loop_t>
    private let inbox = Locked(Inbox())
    private let threadID = Atomic<pthread_t>(0)
    private let thread = Locked<Thread?>(nil)
    private let wakeUp: Handle<uv_async_t>
    private let idle: Handle<uv_idle_t>
    private let beforeWait: Handle<uv_prepare_t>
    private var yielded: [() -> Void] = []
    private var endOfIterationHooks: [() -> Void] = []

    /// Starts the thread, which runs until `stop`.
    public init(name: String) throws(NetworkError) {
        let raw = UnsafeMutablePointer<uv_loop_t>.allocate(capacity: 1)
        let status = uv_loop_init(raw)
        guard status == 0 else {
            raw.deallocate()
            throw NetworkError("cannot create an event loop", errno: -status)
        }
        self.raw = raw
        wakeUp = Handle { uv_async_init(raw, $0) { Callback.call($0) } }
        idle = Handle { uv_idle_init(raw, $0) }
        beforeWait = Handle { uv_prepare_init(raw, $0) }

        wakeUp.onEvent { [unowned self] _, _ in runInbox() }
        idle.onEvent { [unowned self] _, _ in runYielded() }
        beforeWait.onEvent { [unowned self] _, _ in for hook in endOfIterationHooks { hook() } }
        uv_prepare_start(beforeWait.raw) { Callback.call($0) }
        thread.withLock { $0 = Thread(name: name) { self.run() } }
    }

    public var isCurrent: Bool { threadID.load(ordering: .relaxed) == pthread_self() }

    /// Runs `task` on the loop, after those handed in before it. After `stop` it is dropped.
    public func execute(_ task: @escaping @Sendable () -> Void) { enqueue(isLast: false, task) }

    /// As `execute`, but returns once `task` has run or been dropped. Never call it on the loop.
    public func wait(for task: @escaping @Sendable () -> Void) {
        let done = Signal()
        let isQueued = enqueue(isLast: false) {
            task()
            done.notify()
        }
        if isQueued { _ = done.wait() }
    }

    /// Runs `task` in a later iteration. Long work calls this between slices, and takes turns with other
    /// such work, so that however much of it there is, sockets wait about a millisecond.
    public func yield(to task: @escaping () -> Void) {
        guard let idle = idle.raw else { return }
        yielded.append(task)
        uv_idle_start(idle) { Callback.call($0) }
    }

    /// Runs `hook` each time the loop has dealt with all that was ready and is about to wait.
    public func atEndOfEachIteration(_ hook: @escaping () -> Void) { endOfIterationHooks.append(hook) }

    /// Runs the tasks already handed in, then ends the thread and waits for it. Those tasks must leave
    /// no timer, listener or stream of this loop open.
    public func stop() {
        enqueue(isLast: true) { self.closeHandles() }
        thread.withLock { $0.take() }?.join()
    }

    @discardableResult
    private func enqueue(isLast: Bool, _ task: @escaping @Sendable () -> Void) -> Bool {
        inbox.withLock { inbox in
            guard !inbox.isClosed else { return false }
            inbox.isClosed = isLast
            inbox.tasks.append(task)
            // Under the lock, so that the handle cannot be closed in between.
            if inbox.tasks.count == 1 { uv_async_send(wakeUp.raw) }
            return true
        }
    }

    private func run() {
        threadID.store(pthread_self(), ordering: .relaxed)
        uv_run(raw, UV_RUN_DEFAULT)
        threadID.store(0, ordering: .relaxed)
        if uv_loop_close(raw) == 0 { raw.deallocate() }
    }

    private func runInbox() {
        let tasks = inbox.withLock { inbox in
            defer { inbox.tasks = [] }
            return inbox.tasks
        }
        for task in tasks { task() }
    }

    private func runYielded() {
        let deadline = uv_hrtime() + Self.yieldedWorkNanoseconds
        var done = 0
        while done < yielded.count, uv_hrtime() < deadline {
            // The task may yield again, which changes the array.
            let task = yielded[done]
            done += 1
            task()
        }
        yielded.removeFirst(done)
        if yielded.isEmpty { uv_idle_stop(idle.raw) }
    }

    private func closeHandles() {
        wakeUp.close()
        idle.close()
        beforeWait.close()
        yielded = []
        endOfIterationHooks = []
        uv_stop(raw)
    }
}

/// Calls its action on a loop, by the monotonic clock, until it is closed or released.
public final class LoopTimer {
    private let handle: Handle<uv_timer_t>

    public init(on loop: EventLoop, action: @escaping () -> Void) {
        handle = Handle { uv_timer_init(loop.raw, $0) }
        handle.onEvent { _, _ in action() }
    }

    /// Replaces any earlier schedule.
    public func start(after delay: Duration, repeating: Bool = false) {
        guard let raw = handle.raw else { return }
        let milliseconds = UInt64(max(1, delay.nanosecondCount / 1_000_000))
        uv_timer_start(raw, { Callback.call($0) }, milliseconds, repeating ? milliseconds : 0)
    }

    public func close() { handle.close() }
}
