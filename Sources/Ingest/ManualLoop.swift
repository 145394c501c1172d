import WeirHTTP
import WeirPlatform
import WeirRouting
import WeirSpool

/// Loops of the client port with no socket or thread, for the simulation to drive in any order.
package final class ManualLoop {
    private final class Tasks: RequestLoop, @unchecked Sendable {
        var waiting: [() -> Void] = []

        func execute(_ task: @escaping @Sendable () -> Void) { waiting.append(task) }
        func yield(to task: @escaping () -> Void) { waiting.append(task) }
    }

    package let handler: any RequestHandler
    private let tasks = Tasks()
    private let loop: IngestLoop

    private init(_ shared: IngestShared) {
        loop = IngestLoop(shared: shared, events: tasks)
        handler = ClientHandler(loop: loop)
    }

    /// The loops of one port. They, and the spool's writer, must all run on one thread.
    package static func port(
        loops: Int, table: RoutingTable, rules: RuleGeneration, spool: SpoolWriter, time: any TimeSource,
        logger: Logger
    ) -> [ManualLoop] {
        let shared = IngestShared(
            table: table, rules: rules, loops: loops, store: spool, time: time, logger: logger)
        return (0..<loops).map { _ in ManualLoop(shared) }
    }

    /// Runs the tasks that are waiting, and hands the writes so far to the spool.
    package func iterate() {
        for task in exchange(&tasks.waiting, with: []) { task() }
        loop.coalescer.flush()
    }
}
