import WeirLineProtocol

/// The buffers that all the pipelines of one thread share. A pipeline uses them only during a slice.
final class PipelineWorkspace {
    struct Buffers: ~Copyable {
        var scanner = LineScanner()
        var output = SliceOutput()
        var transforms = TransformBuffers()
        var state: LoopLineState
    }

    var buffers: Buffers

    init(shared: SharedLineState) { buffers = Buffers(state: LoopLineState(shared: shared)) }
}

/// One thread's cache of `SharedLineState`, which saves most lines a lock or an atomic operation.
struct LoopLineState {
    let shared: SharedLineState
    var series = SeriesCache()
    private var uniqueCounts = 0..<0

    init(shared: SharedLineState) { self.shared = shared }

    /// The next offset for `unique_time`, in nanoseconds. It is under a millisecond.
    mutating func nextUniqueOffset() -> Int64 {
        if uniqueCounts.isEmpty { uniqueCounts = shared.takeUniqueCounts() }
        return Int64(uniqueCounts.removeFirst() % 1_000_000)
    }
}
