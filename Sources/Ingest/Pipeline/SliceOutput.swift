import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// The finished lines of one slice, each marked with the output that it belongs to.
///
/// Lines go into one reusable buffer whatever their route, and move to their outputs when the slice ends.
/// So a line costs the same with any number of outputs, and each output grows once for a slice.
struct SliceOutput: ~Copyable {
    /// Consecutive lines for one output. (Swift 6.3 crashes if this type is private.)
    struct Run: BitwiseCopyable {
        var output = 0
        var start = 0
        var end = 0
        var points = 0
        var rollupPoints = 0
        var hasUnsigned = false
    }

    var text = LineBuffer()
    private var current = Run()
    private var earlier = ReusableBuffer<Run>()
    private var bytesByOutput = ReusableBuffer<Int>()

    /// Lines appended to `text` from now on belong to the output with this index.
    @inline(always) mutating func select(output: Int) {
        if _slowPath(output != current.output) { beginRun(output: output) }
    }

    /// Counts the line that was just appended to `text`.
    @inline(always) mutating func countPoint(isRolledUp: Bool, hasUnsigned: Bool) {
        current.points += 1
        if isRolledUp { current.rollupPoints += 1 }
        if hasUnsigned { current.hasUnsigned = true }
    }

    /// Appends the lines to their outputs. An output that must grow reserves `growth` times what it needs,
    /// up to `maxBytes`: letting it double would copy more, and could leave half of it unused.
    mutating func move(to outputs: inout [Lines], growth: Double, maxBytes: Int) {
        beginRun(output: 0)
        bytesByOutput.removeAll()
        for _ in outputs.indices { bytesByOutput.append(0) }
        for index in earlier.indices {
            bytesByOutput[earlier[index].output] += earlier[index].end - earlier[index].start
        }
        for index in outputs.indices {
            let needed = outputs[index].text.count + bytesByOutput[index]
            guard needed > outputs[index].text.capacity else { continue }
            outputs[index].text.reserveCapacity(max(needed, min(Int(Double(needed) * growth), maxBytes)))
        }
        for index in earlier.indices {
            let run = earlier[index]
            Self.append(run, of: text.span, to: &outputs[run.output])
        }
    }

    /// Adds the slice's runs to `order`. It follows `move`.
    func appendRuns(to order: inout LineOrder) {
        for index in earlier.indices {
            let run = earlier[index]
            order.runs.append(
                LineOrder.Run(output: run.output, bytes: run.end - run.start, points: run.points))
        }
    }

    /// Visits the slice's lines, a run at a time. It follows `move`.
    func forEachRun(_ visit: (_ output: Int, _ lines: Span<UInt8>) -> Void) {
        for index in earlier.indices {
            visit(earlier[index].output, text.span.extracting(earlier[index].start..<earlier[index].end))
        }
    }

    mutating func removeAll() {
        text.removeAll(keepingAtMostBytes: 512 << 10)
        earlier.removeAll(keepingAtMostBytes: 128 << 10)
        current = Run()
    }

    private mutating func beginRun(output: Int) {
        current.end = text.count
        if current.points > 0 { earlier.append(current) }
        current = Run(output: output, start: text.count)
    }

    private static func append(_ run: Run, of text: Span<UInt8>, to lines: inout Lines) {
        lines.text.append(text.extracting(run.start..<run.end))
        lines.points += run.points
        lines.rollupPoints += run.rollupPoints
        if run.hasUnsigned { lines.hasUnsigned = true }
    }
}
