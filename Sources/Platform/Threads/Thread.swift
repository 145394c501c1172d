import CWeirSystem
import Glibc

/// A named thread that starts when it is made.
public final class Thread: @unchecked Sendable {
    private final class Start {
        let name: String
        let body: @Sendable () -> Void

        init(name: String, body: @escaping @Sendable () -> Void) {
            self.name = name
            self.body = body
        }
    }

    private var handle = pthread_t()
    private let finished = Signal()

    public init(name: String, body: @escaping @Sendable () -> Void) {
        let start = Start(name: name) { [finished] in
            body()
            finished.notify()
        }
        let result = pthread_create(
            &handle, nil,
            { pointer in
                guard let pointer else { return nil }
                let start = Unmanaged<Start>.fromOpaque(pointer).takeRetainedValue()
                weir_name_this_thread(start.name)
                start.body()
                return nil
            }, Unmanaged.passRetained(start).toOpaque())
        guard result == 0 else { fatalError("cannot start the thread \(name): \(Errno(code: result))") }
    }

    /// Moves the calling thread to `SCHED_BATCH`, so that waking it does not preempt another thread. On a
    /// busy machine it then runs less often, and finds more work each time.
    public static func useBatchScheduling() { weir_use_batch_scheduling() }

    /// Pauses the calling thread. Unlike a wait on a `Signal`, this is not ended by other threads.
    public static func sleep(for duration: Duration) {
        guard duration > .zero else { return }
        var time = timespec(nanoseconds: duration.nanosecondCount)
        nanosleep(&time, nil)
    }

    /// Waits for the body to return. Call it once.
    public func join() { pthread_join(handle, nil) }

    /// For a thread that nobody will wait for: its stack is freed when the body returns.
    public func detach() { pthread_detach(handle) }

    /// As `join()`, but gives up after `limit` and returns false.
    @discardableResult
    public func join(upTo limit: Duration) -> Bool {
        guard finished.wait(upTo: limit) else { return false }
        join()
        return true
    }
}
