import WeirConfig
import WeirLineProtocol
import WeirRouting
import WeirSpool

/// What has come of a request's lines.
public struct LineResults {
    struct Part {
        var text: [UInt8] = []
        var points = 0
        var rollupPoints = 0
        var hasUnsigned = false
    }

    public private(set) var rejected = 0
    public private(set) var rejections = RejectionCounts()
    /// The first refused lines.
    public internal(set) var errors: [RejectedLine] = []

    /// The lines that go on raw, and those that are only rolled up.
    var raw = Part()
    var withheld = Part()

    public var accepted: Int { raw.points + withheld.points }

    /// The memory that the finished lines hold, and an allowance for the message and excerpt of each error.
    public var heldBytes: Int { raw.text.capacity + withheld.text.capacity + errors.count * 512 }

    /// The accepted lines, for the spool.
    public func parts(to routes: BucketRoutes, rules generation: RuleGeneration) -> [Lines] {
        func lines(_ part: Part, upstreams: [String]) -> Lines {
            Lines(
                route: Route(bucket: routes.bucket, upstreams: upstreams, rules: generation),
                text: part.text, points: part.points, rollupPoints: part.rollupPoints,
                hasUnsigned: part.hasUnsigned)
        }
        var parts = raw.points > 0 ? [lines(raw, upstreams: routes.rawUpstreams)] : []
        if withheld.points > 0 { parts.append(lines(withheld, upstreams: [])) }
        return parts
    }

    /// The first accepted lines as they are stored, without their newlines.
    public func finishedLines(limit: Int = .max) -> [String] {
        Array(
            [raw, withheld].flatMap { WeirLineProtocol.finishedLines(in: $0.text, limit: limit) }.prefix(
                limit))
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

    static var errorsShown: Int { 10 }

    mutating func count(_ cause: LineRejectionCause) {
        rejected += 1
        rejections[cause] += 1
    }

    /// Keeps the counts and the errors.
    mutating func discardText() { (raw.text, withheld.text) = ([], []) }
}
