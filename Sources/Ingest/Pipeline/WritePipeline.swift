import WeirConfig
import WeirLineProtocol
import WeirPlatform

/// One request's way through its body, and what has come of it so far.
public struct LineJob {
    public private(set) var results = LineResults()

    private var rules: PointRules
    private let maxOutputBytes: Int
    private var position = LinePosition()

    init(_ request: borrowing LineRequest, token: TokenRules, maxOutputBytes: Int) {
        rules = PointRules(request, token: token)
        self.maxOutputBytes = maxOutputBytes
    }

    /// Moves them out, which spares a copy.
    mutating func takeResults() -> LineResults { exchange(&results, with: LineResults()) }

    private static var errorsOfDryRun: Int { 10_000 }

    mutating func advance(
        through body: Span<UInt8>, sliceBytes: Int, in workspace: inout LineWorkspace
    ) -> LineProcessor.Progress {
        if position.offset == 0, let format = ForeignFormat(body: body) {
            results.count(.encoding)
            results.errors.append(
                RejectedLine(line: 1, cause: .encoding, message: format.message, excerpt: ""))
            position.offset = body.count
        }
        let end = min(body.count, position.offset.saturatingAdd(max(sliceBytes, 1)))
        let room = maxOutputBytes - results.raw.text.count - results.withheld.text.count
        // Added tags can make the output many times the input, so a slice is bounded by both.
        let outputLimit = min(room, max(sliceBytes, 1).saturatingAdd(64 << 10))
        let schemas = workspace.schemas
        while position.offset < end, workspace.raw.count &+ workspace.withheld.count <= outputLimit {
            let start = position
            do throws(LineFault) {
                switch workspace.scanner.scan(body, at: &position) {
                case .point:
                    try takePoint(
                        workspace.scanner, from: body, schemas: schemas, raw: &workspace.raw,
                        withheld: &workspace.withheld, memory: &workspace.memory)
                case .nothing: break
                case .invalid(let error): throw .syntax(error)
                }
            } catch {
                refuse(error, at: start, in: body)
            }
        }

        let fits = workspace.raw.count + workspace.withheld.count <= room
        if fits {
            let done = Double(position.offset) / Double(max(body.count, 1))
            Self.move(workspace.raw, to: &results.raw.text, done: done, limit: maxOutputBytes)
            Self.move(workspace.withheld, to: &results.withheld.text, done: done, limit: maxOutputBytes)
        }
        workspace.raw.removeAll(keepingAtMostBytes: 512 << 10)
        workspace.withheld.removeAll(keepingAtMostBytes: 512 << 10)
        workspace.scanner.trim()
        return !fits ? .tooLarge : position.offset < body.count ? .unfinished : .finished
    }

    @inline(always) private mutating func takePoint(
        _ line: borrowing LineScanner, from body: Span<UInt8>, schemas: [SchemaRules], raw: inout LineBuffer,
        withheld: inout LineBuffer,
        memory: inout LoopMemory
    ) throws(LineFault) {
        let time = try rules.time(of: line, shared: memory.shared)
        let fate = try rules.fate(of: line, in: body, schemas: schemas)
        if fate.goesRaw || rules.isDryRun {
            let hasUnsigned = try rules.append(line, at: time, in: body, to: &raw, memory: &memory)
            Self.count(in: &results.raw, isRolledUp: fate.isRolledUp, hasUnsigned: hasUnsigned)
        } else {
            let hasUnsigned = try rules.append(line, at: time, in: body, to: &withheld, memory: &memory)
            Self.count(in: &results.withheld, isRolledUp: fate.isRolledUp, hasUnsigned: hasUnsigned)
        }
    }

    @inline(always) private static func count(
        in part: inout LineResults.Part, isRolledUp: Bool, hasUnsigned: Bool
    ) {
        part.points += 1
        if isRolledUp { part.rollupPoints += 1 }
        if hasUnsigned { part.hasUnsigned = true }
    }

    @inline(never) private mutating func refuse(
        _ fault: LineFault, at line: LinePosition, in body: Span<UInt8>
    ) {
        results.count(fault.cause)
        guard results.errors.count < (rules.isDryRun ? Self.errorsOfDryRun : LineResults.errorsShown) else {
            return
        }
        results.errors.append(
            RejectedLine(
                line: line.number, cause: fault.cause,
                message: fault.message(in: body, lineAt: line.offset, times: rules.times),
                excerpt: body.excerpt(ofLineAt: line.offset)))
    }

    /// Appends a slice's lines. Room is made for what the share `done` of the body suggests, since letting
    /// the array double would copy more and could leave half of it unused.
    private static func move(_ slice: borrowing LineBuffer, to text: inout [UInt8], done: Double, limit: Int)
    {
        guard !slice.isEmpty else { return }
        let needed = text.count + slice.count
        if needed > text.capacity {
            let expected = done < 1 ? min(Double(needed) * min(1.05 / done, 8), Double(limit)) : 0
            text.reserveCapacity(max(needed, Int(expected)))
        }
        text.append(slice.span)
    }
}
