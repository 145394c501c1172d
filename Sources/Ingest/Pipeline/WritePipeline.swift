import WeirLineProtocol
import WeirPlatform
import WeirRouting
import WeirSpool

/// Checks, rewrites and routes the lines of one write. It knows nothing of how they arrived.
///
/// Line protocol goes in, a slice at a time. Out come the rejected lines, and one output of finished lines
/// for each route, which the spool stores together in one record.
struct WritePipeline {
    enum Progress {
        case unfinished, finished
        /// The finished lines are larger than `maxOutputBytes`.
        case tooLarge
    }

    private static var maxDryRunErrors: Int { 10_000 }
    /// The output for the write's own bucket and that bucket's upstreams.
    private static var defaultOutput: Int { 0 }

    private(set) var results: WriteResults

    private var rules: PointRules
    private let workspace: PipelineWorkspace
    let maxOutputBytes: Int
    private var lineNumber = 1
    /// The output for lines that are only rolled up, once there is one.
    private var rollupOnlyOutput: Int?

    init(
        _ request: borrowing WriteRequest, rules token: TokenRules, maxOutputBytes: Int,
        workspace: PipelineWorkspace
    ) {
        rules = PointRules(request, token: token)
        results = WriteResults(
            defaultRoute: Route(
                bucket: request.routes.bucket, token: token.name, upstreams: request.routes.rawUpstreams,
                rules: request.ruleGeneration))
        self.maxOutputBytes = maxOutputBytes
        self.workspace = workspace
    }

    /// Processes about `sliceBytes` of `text` from `offset`, and moves `offset` past the lines that it took.
    /// Returns `.finished` at the end of `text`. More text may follow, and its lines are numbered on.
    mutating func process(_ text: Span<UInt8>, from offset: inout Int, sliceBytes: Int) -> Progress {
        let workspace = workspace
        return process(text, from: &offset, sliceBytes: max(sliceBytes, 1), in: &workspace.buffers)
    }

    /// Rejects a line that a decoder could not turn into line protocol.
    mutating func rejectLine(cause: LineRejectionCause, message: @autoclosure () -> String) {
        results.reject(cause, maxErrors: maxErrors) {
            RejectedLine(line: lineNumber, cause: cause, message: message(), excerpt: "")
        }
        lineNumber += 1
    }

    /// Counts values that a decoder left out because no line can hold them. They are not errors.
    mutating func countSkippedValues(_ count: Int) { results.skippedValues += count }

    /// Moves the results out, which saves a copy. The pipeline must not be used afterwards.
    mutating func finish() -> WriteResults {
        results.outputs.removeAll { $0.points == 0 }
        return exchange(&results, with: WriteResults())
    }

    private var maxErrors: Int { rules.isDryRun ? Self.maxDryRunErrors : WriteResults.maxErrorsShown }

    private mutating func process(
        _ text: Span<UInt8>, from offset: inout Int, sliceBytes: Int,
        in buffers: inout PipelineWorkspace.Buffers
    ) -> Progress {
        defer {
            results.timeFieldsRemoved += buffers.scanner.takeRemovedTimeFields()
            buffers.output.removeAll()
            buffers.scanner.trim()
        }
        let followsOtherText = offset == 0 && lineNumber > 1
        if followsOtherText { rules.forgetText() }
        var position = LinePosition(offset: offset, number: lineNumber)
        let end = min(text.count, offset.saturatingAdd(sliceBytes))
        let room = maxOutputBytes - results.textBytes
        // Added tags can make the output many times the input, so a slice is bounded by both.
        let outputLimit = min(room, sliceBytes.saturatingAdd(64 << 10))
        while position.offset < end, buffers.output.text.count <= outputLimit {
            let start = position
            do throws(LineRejection) {
                switch buffers.scanner.scan(text, at: &position) {
                case .point: try add(buffers.scanner, in: text, to: &buffers.output, state: &buffers.state)
                case .nothing: break
                case .invalid(let error): throw .syntax(error)
                }
            } catch {
                reject(error, at: start, in: text)
            }
        }
        (offset, lineNumber) = (position.offset, position.number)
        guard buffers.output.text.count <= room else { return .tooLarge }

        // The share of the text that is done suggests the final size, unless the text comes in pieces.
        let growth =
            followsOtherText
            ? 2 : offset < text.count ? min(1.05 * Double(text.count) / Double(offset), 8) : 1
        buffers.output.move(to: &results.outputs, growth: growth, maxBytes: maxOutputBytes)
        results.accepted = results.outputs.reduce(0) { $0 + $1.points }
        return offset < text.count ? .unfinished : .finished
    }

    @inline(always) private mutating func add(
        _ line: borrowing LineScanner, in text: Span<UInt8>, to output: inout SliceOutput,
        state: inout LoopLineState
    ) throws(LineRejection) {
        let time = try rules.time(of: line, shared: state.shared)
        let fate = try rules.fate(of: line, in: text)
        output.select(
            output: fate.goesRaw || rules.isDryRun
                ? Self.defaultOutput : rollupOnlyOutput ?? addRollupOnlyOutput())
        let hasUnsigned = try rules.append(line, at: time, in: text, to: &output.text, state: &state)
        output.countPoint(isRolledUp: fate.isRolledUp, hasUnsigned: hasUnsigned)
    }

    @inline(never) private mutating func addRollupOnlyOutput() -> Int {
        var route = results.outputs[Self.defaultOutput].route
        route.upstreams = []
        let index = results.indexOfOutput(for: route)
        rollupOnlyOutput = index
        return index
    }

    @inline(never) private mutating func reject(
        _ rejection: LineRejection, at line: LinePosition, in text: Span<UInt8>
    ) {
        let times = rules.times
        results.reject(rejection.cause, maxErrors: maxErrors) {
            RejectedLine(
                line: line.number, cause: rejection.cause,
                message: rejection.message(in: text, lineAt: line.offset, times: times),
                excerpt: text.excerpt(ofLineAt: line.offset))
        }
    }
}
