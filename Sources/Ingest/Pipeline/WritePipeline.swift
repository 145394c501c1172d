import WeirLineProtocol
import WeirPlatform
import WeirRouting
import WeirSpool

/// Checks, transforms and routes the lines of one write. It knows nothing of how they arrived.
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
    /// For text that comes in pieces: how many times their size after the next piece the outputs may end at.
    var expectedGrowth: Double?

    private var rules: PointRules
    /// Nil unless a transform applies to the write's token and bucket.
    private let transformer: Transformer?
    private let ownRoutes: BucketRoutes
    /// Whether `rules` are set up for the last transformed line, and not for the write's own text.
    private var isRedirected = false
    private let isTapped: Bool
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
                rules: request.ruleGeneration, isWatched: request.routes.isWatched))
        transformer = Transformer(request, token: token)
        results.transformed = transformer?.results
        (ownRoutes, isTapped) = (request.routes, request.isTapped)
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

    /// For an edge's write, whose answer names every refused line. Each text must then begin where the body does.
    mutating func reportRefusals(to lines: ForwardedLines) { results.forwarded = lines }

    /// Moves the results out, which saves a copy. The pipeline must not be used afterwards.
    mutating func finish() -> WriteResults {
        if let transformed = results.transformed, let order = transformed.order, !rules.isDryRun {
            results.outputs = order.regroup(results.outputs)
            transformed.order = nil
        }
        // A dry run's order refers to the outputs by their positions.
        if results.transformed?.order == nil { results.outputs.removeAll { $0.points == 0 } }
        results.seriesClaim = rules.seriesClaim.take()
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
            if transformer != nil { buffers.transforms.scanner.trim() }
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
                case .point:
                    if let transformer, try addTransformed(by: transformer, at: start, in: text, &buffers) {
                        break
                    }
                    try add(buffers.scanner, in: text, to: &buffers.output, state: &buffers.state)
                case .nothing: break
                case .invalid(let error): throw .syntax(error)
                }
            } catch {
                reject(error, of: text, from: start.offset, at: start, in: text)
            }
        }
        (offset, lineNumber) = (position.offset, position.number)
        guard buffers.output.text.count <= room else { return .tooLarge }

        // The share of the text that is done suggests the final size.
        let growth =
            expectedGrowth ?? (offset < text.count ? min(1.05 * Double(text.count) / Double(offset), 8) : 1)
        buffers.output.move(to: &results.outputs, growth: growth, maxBytes: maxOutputBytes)
        if var order = results.transformed?.order.take() {
            buffers.output.appendRuns(to: &order)
            results.transformed?.order = order
        }
        if _slowPath(buffers.state.shared.watchers.isWatched), !rules.isDryRun {
            let watchers = buffers.state.shared.watchers
            buffers.output.forEachRun { rules.show($1, for: results.outputs[$0].route.bucket, to: watchers) }
        }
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
            output: fate.goesRaw || (rules.isDryRun && transformer == nil)
                ? Self.defaultOutput : rollupOnlyOutput ?? addRollupOnlyOutput())
        let hasUnsigned = try rules.append(line, at: time, in: text, to: &output.text, state: &state)
        output.countPoint(isRolledUp: fate.isRolledUp, hasUnsigned: hasUnsigned)
    }

    /// Returns false, having added nothing, if no transform selects the point that was just scanned.
    @inline(always) private mutating func addTransformed(
        by transformer: Transformer, at start: LinePosition, in text: Span<UInt8>,
        _ buffers: inout PipelineWorkspace.Buffers
    ) throws(LineRejection) -> Bool {
        let series = transformer.series(of: buffers.scanner, in: text)
        if !buffers.transforms.unselected.contains(series, hour: transformer.hour) {
            if try addIfSelected(series: series, by: transformer, at: start, in: text, &buffers) {
                return true
            }
            buffers.transforms.unselected.insert(series, hour: transformer.hour)
        }
        if isRedirected { rules.redirect(to: ownRoutes, isTransformed: false) }
        isRedirected = false
        return false
    }

    @inline(never) private mutating func addIfSelected(
        series: UInt64, by transformer: Transformer, at start: LinePosition, in text: Span<UInt8>,
        _ buffers: inout PipelineWorkspace.Buffers
    ) throws(LineRejection) -> Bool {
        let time = try rules.time(of: buffers.scanner, shared: buffers.state.shared)
        let hash = TransformMemo.hash(of: buffers.scanner, series: series, hour: transformer.hour)
        if let entry = buffers.transforms.memo.entry(for: buffers.scanner, in: text, hash: hash),
            repeatResult(entry, by: transformer, time: time, at: start, in: text, &buffers)
        {
            return true
        }
        return try transform(hash: hash, by: transformer, time: time, at: start, in: text, &buffers)
    }

    /// Does to the point what was done to an earlier one. Returns false, having added nothing, if it might be
    /// refused: `transform` alone says why.
    @inline(always) private mutating func repeatResult(
        _ entry: TransformMemo.Entry, by transformer: Transformer, time: Int64, at start: LinePosition,
        in text: Span<UInt8>, _ buffers: inout PipelineWorkspace.Buffers
    ) -> Bool {
        let target = buffers.transforms.memo.target(of: entry)
        if let target {
            guard rules.passesAgain(entry, at: time, state: &buffers.state),
                let output = try? transformer.outputs.index(for: target, goesRaw: entry.goesRaw, in: &results)
            else { return false }
            buffers.output.select(output: output)
            guard
                let hasUnsigned = buffers.transforms.memo.append(
                    buffers.scanner, as: entry, at: time, in: text, to: &buffers.output.text)
            else { return false }
            buffers.output.countPoint(isRolledUp: entry.isRolledUp, hasUnsigned: hasUnsigned)
        }
        let counts = transformer.results
        var last = 0
        buffers.transforms.memo.forEachTransform(of: entry) { position in
            counts.countMatch(of: position)
            last = position
        }
        if target == nil { countDrop(by: last, in: counts, at: start, in: text) }
        return true
    }

    @inline(never) private mutating func transform(
        hash: UInt64, by transformer: Transformer, time: Int64, at start: LinePosition, in text: Span<UInt8>,
        _ buffers: inout PipelineWorkspace.Buffers
    ) throws(LineRejection) -> Bool {
        let lineStart = buffers.output.text.count
        var (outcome, keyBytes): (TransformMemo.Outcome?, Int?) = (nil, 0)
        switch try transformer.apply(
            to: buffers.scanner, in: text, buffers: &buffers.transforms, state: &buffers.state)
        {
        case .unchanged:
            return false
        case .dropped(let transform):
            countDrop(by: transform, in: transformer.results, at: start, in: text)
        case .transformed(let destination):
            buffers.transforms.line.removeAll(keepingAtMostBytes: 64 << 10)
            buffers.transforms.point.write(to: &buffers.transforms.line, from: buffers.scanner, in: text)
            do {
                outcome = try add(
                    transformed: buffers.transforms.line, scanner: &buffers.transforms.scanner, at: time,
                    for: destination, by: transformer, to: &buffers.output, state: &buffers.state)
                keyBytes = rules.repeatableKeyBytes(of: buffers.transforms.scanner)
            } catch {
                reject(error, of: buffers.transforms.line.span, from: 0, at: start, in: text)
                return true
            }
        }
        if let keyBytes, buffers.transforms.isRepeatable {
            buffers.transforms.memo.record(
                buffers.scanner, in: text, hash: hash, as: buffers.transforms.point,
                by: buffers.transforms.selected, finishedIn: buffers.output.text,
                key: lineStart..<lineStart + keyBytes, outcome: outcome)
        }
        return true
    }

    private func countDrop(
        by transform: Int, in results: TransformResults, at start: LinePosition, in text: Span<UInt8>
    ) {
        results.counts[transform].dropped += 1
        results.filtered += 1
        guard rules.isDryRun || isTapped, results.droppedLines.count < maxErrors else { return }
        results.droppedLines.append(
            .init(
                line: start.number, transform: results.name(ofTransform: transform),
                excerpt: text.excerpt(ofLineAt: start.offset)))
    }

    /// A transformed line is scanned again, so it passes every check that a client's own line must.
    private mutating func add(
        transformed line: borrowing LineBuffer, scanner: inout LineScanner, at time: Int64,
        for destination: Transformer.Target, by transformer: Transformer, to output: inout SliceOutput,
        state: inout LoopLineState
    ) throws(LineRejection) -> TransformMemo.Outcome {
        let text = line.span
        var position = LinePosition()
        if case .invalid(let error) = scanner.scan(text, at: &position) { throw .syntax(error) }
        rules.redirect(to: destination.routes, isTransformed: true)
        isRedirected = true
        let fate = try rules.fate(of: scanner, in: text)
        guard fate.hasDestination else { throw .notRoutable(destination.routes.bucket) }
        output.select(
            output: try transformer.outputs.index(for: destination, goesRaw: fate.goesRaw, in: &results))
        let hasUnsigned = try rules.append(scanner, at: time, in: text, to: &output.text, state: &state)
        output.countPoint(isRolledUp: fate.isRolledUp, hasUnsigned: hasUnsigned)
        return TransformMemo.Outcome(
            target: destination, goesRaw: fate.goesRaw, isRolledUp: fate.isRolledUp, series: rules.lastSeries,
            hasEscapes: scanner.hasEscapes || rules.addedTagsHaveEscapes)
    }

    @inline(never) private mutating func addRollupOnlyOutput() -> Int {
        var route = results.outputs[Self.defaultOutput].route
        route.upstreams = []
        let index = results.indexOfOutput(for: route)
        rollupOnlyOutput = index
        return index
    }

    /// The rejection's positions are in `checked`, which is `text` itself unless the line was transformed.
    @inline(never) private mutating func reject(
        _ rejection: LineRejection, of checked: Span<UInt8>, from offset: Int, at line: LinePosition,
        in text: Span<UInt8>
    ) {
        let times = rules.times
        results.forwarded?.refuse(lineAt: line.offset, in: text, cause: rejection.cause) {
            rejection.message(in: checked, lineAt: offset, times: times)
        }
        results.reject(rejection.cause, maxErrors: maxErrors) {
            RejectedLine(
                line: line.number, cause: rejection.cause,
                message: rejection.message(in: checked, lineAt: offset, times: times),
                excerpt: text.excerpt(ofLineAt: line.offset))
        }
    }
}
