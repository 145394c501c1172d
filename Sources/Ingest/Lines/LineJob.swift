import Config
import LineProtocol
import Platform
import Spool

/// One request's way through its body, and what has come of it so far.
public struct LineJob {
    private struct Part {
        var text: [UInt8] = []
        var points = 0
        var rollupPoints = 0
        var hasUnsigned = false
    }

    public private(set) var rejected = 0
    public private(set) var rejections = RejectionCounts()
    /// The first refused lines.
    public private(set) var errors: [RejectedLine] = []

    private var rules: PointRules
    private let maxOutputBytes: Int
    private var position = LinePosition()
    private var raw = Part()
    private var withheld = Part()

    init(_ request: LineRequest, token: TokenRules, maxOutputBytes: Int) {
        rules = PointRules(request, token: token)
        self.maxOutputBytes = maxOutputBytes
    }

    public var accepted: Int { raw.points + withheld.points }

    /// The memory that the finished lines hold, and an allowance for the message and excerpt of each error.
    public var heldBytes: Int { raw.text.capacity + withheld.text.capacity + errors.count * 512 }

    /// The accepted lines, for the spool.
    public func parts(rules generation: RuleGeneration) -> [Lines] {
        func lines(_ part: Part, upstreams: [String]) -> Lines {
            Lines(
                route: Route(bucket: rules.routes.bucket, upstreams: upstreams, rules: generation),
                text: part.text, points: part.points, rollupPoints: part.rollupPoints,
                hasUnsigned: part.hasUnsigned)
        }
        var parts = raw.points > 0 ? [lines(raw, upstreams: rules.routes.rawUpstreams)] : []
        if withheld.points > 0 { parts.append(lines(withheld, upstreams: [])) }
        return parts
    }

    /// The first accepted lines as they are stored, without their newlines.
    public func finishedLines(limit: Int = .max) -> [String] {
        var lines: [String] = []
        for part in [raw, withheld] {
            let text = part.text.span
            var start = 0
            while start < text.count, lines.count < limit {
                let end = endOfFinishedLine(in: text, from: start)
                lines.append(text.string(at: start..<end - 1))
                start = end
            }
        }
        return lines
    }

    /// The message for a request with refused lines, whose good lines are stored.
    public var summary: String { summary(partial: true) }

    /// The message for a request with refused lines. `partial` tells whether its good lines are stored.
    public func summary(partial: Bool) -> String {
        let stored = partial ? accepted : 0
        let counts = "\(rejected) of \(accepted + rejected) lines refused, \(stored) stored"
        let shown = errors.prefix(Self.errorsShown).map { "line \($0.line): \($0.message)" }
        let more = rejected > shown.count ? ["and \(rejected - shown.count) more"] : []
        return ([stored > 0 ? "partial write: \(counts)" : counts] + shown + more).joined(separator: "\n")
    }

    private static var errorsShown: Int { 10 }
    private static var errorsOfDryRun: Int { 10_000 }

    mutating func advance(
        through body: Span<UInt8>, sliceBytes: Int, in workspace: inout LineWorkspace
    ) -> LineProcessor.Progress {
        if position.offset == 0, let format = ForeignFormat(body: body) {
            count(.encoding)
            errors.append(RejectedLine(line: 1, cause: .encoding, message: format.message, excerpt: ""))
            position.offset = body.count
        }
        let end = min(body.count, position.offset.saturatingAdd(max(sliceBytes, 1)))
        let room = maxOutputBytes - raw.text.count - withheld.text.count
        // Added tags can make the output many times the input, so a slice is bounded by both.
        let outputLimit = min(room, max(sliceBytes, 1).saturatingAdd(64 << 10))
        while position.offset < end, workspace.raw.count &+ workspace.withheld.count <= outputLimit {
            let start = position
            do throws(LineFault) {
                switch workspace.scanner.scan(body, at: &position) {
                case .point: try takePoint(from: body, in: &workspace)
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
            Self.move(workspace.raw, to: &raw.text, done: done, limit: maxOutputBytes)
            Self.move(workspace.withheld, to: &withheld.text, done: done, limit: maxOutputBytes)
        }
        workspace.raw.removeAll(keepingAtMostBytes: 512 << 10)
        workspace.withheld.removeAll(keepingAtMostBytes: 512 << 10)
        workspace.scanner.trim()
        return !fits ? .tooLarge : position.offset < body.count ? .unfinished : .finished
    }

    @inline(__always)
    private mutating func takePoint(from body: Span<UInt8>, in workspace: inout LineWorkspace)
        throws(LineFault)
    {
        let time = try rules.time(of: workspace.scanner, shared: workspace.shared)
        let fate = try rules.fate(of: workspace.scanner, in: body, schemas: workspace.schemas)
        if fate.goesRaw || rules.isDryRun {
            let hasUnsigned = try rules.append(
                workspace.scanner, at: time, in: body, to: &workspace.raw, memory: &workspace.memory)
            Self.count(in: &raw, isRolledUp: fate.isRolledUp, hasUnsigned: hasUnsigned)
        } else {
            let hasUnsigned = try rules.append(
                workspace.scanner, at: time, in: body, to: &workspace.withheld, memory: &workspace.memory)
            Self.count(in: &withheld, isRolledUp: fate.isRolledUp, hasUnsigned: hasUnsigned)
        }
    }

    @inline(__always) private static func count(in part: inout Part, isRolledUp: Bool, hasUnsigned: Bool) {
        part.points += 1
        if isRolledUp { part.rollupPoints += 1 }
        if hasUnsigned { part.hasUnsigned = true }
    }

    private mutating func count(_ cause: RejectionCause) {
        rejected += 1
        rejections[cause] += 1
    }

    @inline(never) private mutating func refuse(
        _ fault: LineFault, at line: LinePosition, in body: Span<UInt8>
    ) {
        count(fault.cause)
        guard errors.count < (rules.isDryRun ? Self.errorsOfDryRun : Self.errorsShown) else { return }
        errors.append(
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
