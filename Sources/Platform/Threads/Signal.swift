import Glibc

/// Wakes one waiting thread. A `notify` that finds nobody waiting is kept for the next `wait`.
public final class Signal: @unchecked Sendable {
    private let mutex = UnsafeMutablePointer<pthread_mutex_t>.allocate(capacity: 1)
    private let condition = UnsafeMutablePointer<pthread_cond_t>.allocate(capacity: 1)
    private var isRaised = false

    public init() {
        pthread_mutex_init(mutex, nil)
        var attributes = pthread_condattr_t()
        pthread_condattr_init(&attributes)
        pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC)
        pthread_cond_init(condition, &attributes)
        pthread_condattr_destroy(&attributes)
    }

    deinit {
        pthread_cond_destroy(condition)
        pthread_mutex_destroy(mutex)
        condition.deallocate()
        mutex.deallocate()
    }

    public func notify() {
        pthread_mutex_lock(mutex)
        let wasRaised = isRaised
        isRaised = true
        pthread_mutex_unlock(mutex)
        if !wasRaised { pthread_cond_signal(condition) }
    }

    /// Returns false if `limit` passed without a `notify`. With no limit, it waits for ever.
    @discardableResult
    public func wait(upTo limit: Duration? = nil) -> Bool {
        let end = limit.map { (SystemTime().now + max($0, .zero)).nanoseconds } ?? .max
        var deadline = timespec(nanoseconds: end)
        pthread_mutex_lock(mutex)
        defer { pthread_mutex_unlock(mutex) }
        while !isRaised {
            if pthread_cond_timedwait(condition, mutex, &deadline) == ETIMEDOUT { break }
        }
        defer { isRaised = false }
        return isRaised
    }
}

/// Starts something that calls back from another thread, and blocks until it has.
public func waitForResult<Value: Sendable>(of start: (@escaping @Sendable (Value) -> Void) -> Void) -> Value {
    let (result, arrived) = (Locked<Value?>(nil), Signal())
    start { value in
        result.withLock { $0 = value }
        arrived.notify()
    }
    while true {
        arrived.wait()
        if let value = result.withLock({ $0 }) { return value }
    }
}
