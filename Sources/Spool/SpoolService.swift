import WeirPlatform

/// The spool's two threads: one writes and syncs, the other checkpoints and frees.
public final class SpoolService: Sendable {
    private let spool: Spool
    private let isStopping = Locked(false)
    private let threads: [Thread]

    public init(_ spool: Spool) {
        self.spool = spool
        threads = [
            Thread(name: "weir-spool") { [isStopping] in
                Thread.useBatchScheduling()
                while true {
                    Thread.sleep(for: spool.writer.pauseBeforeCommit)
                    let wait = spool.writer.commitWaiting()
                    if wait == .zero { continue }
                    if isStopping.withLock({ $0 }) { return }
                    spool.writer.signal.wait(upTo: wait)
                }
            },
            Thread(name: "weir-checkpoint") { [isStopping] in
                while !isStopping.withLock({ $0 }) {
                    spool.checkpointer.signal.wait(upTo: spool.checkpointer.checkpointIfDue())
                }
            },
        ]
    }

    /// Stores what waits, ends the threads, and saves a last checkpoint.
    public func stop() {
        spool.writer.close()
        isStopping.withLock { $0 = true }
        spool.writer.signal.notify()
        spool.checkpointer.signal.notify()
        for thread in threads { thread.join() }
        // A failure is logged, and costs only a resend after the next startup.
        try? spool.checkpointer.checkpoint()
    }
}
