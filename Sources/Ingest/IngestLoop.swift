import WeirHTTP
import WeirPlatform

/// What requests need of their event loop.
protocol RequestLoop: Sendable {
    func execute(_ task: @escaping @Sendable () -> Void)
    func yield(to task: @escaping () -> Void)
}

extension EventLoop: RequestLoop {}

/// The state that one loop of the client port owns. Only that loop's thread uses it, so it has no lock.
final class IngestLoop {
    let shared: IngestShared
    let slices: SliceScheduler
    let inflaters = InflaterPool()
    let workspace: PipelineWorkspace
    let coalescer: WriteCoalescer
    /// Counts the requests that showed no known secret.
    let unauthenticated: RequestRecorder

    private let index: Int
    private var lastConfiguration: LoopConfiguration

    init(shared: IngestShared, events: any RequestLoop) {
        self.shared = shared
        slices = SliceScheduler(loop: events)
        index = shared.takeLoopIndex()
        workspace = PipelineWorkspace(shared: shared.lines)
        coalescer = WriteCoalescer(store: shared.store, loop: events)
        unauthenticated = shared.recorder(for: shared.unauthenticated, loopIndex: index)
        lastConfiguration = LoopConfiguration(shared, loopIndex: index)
    }

    /// The configuration in force. The first call after a reload rebuilds it.
    var configuration: LoopConfiguration {
        if lastConfiguration.version != shared.configurationVersion {
            lastConfiguration = LoopConfiguration(shared, loopIndex: index)
        }
        return lastConfiguration
    }
}
