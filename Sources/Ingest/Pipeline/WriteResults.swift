import WeirLineProtocol
import WeirSpool

/// What the pipeline made of a write's lines.
struct WriteResults {
    static var maxErrorsShown: Int { 10 }

    /// The accepted lines, with one element for each route.
    var outputs: [Lines] = []
    var accepted = 0
    /// How many lines had a field named `time`, which was removed.
    var timeFieldsRemoved = 0
    var skippedValues = 0
    /// Nil unless a transform applies to the write's token and bucket.
    var transformed: TransformResults?
    /// Nil unless the write is an edge's.
    var forwarded: ForwardedLines?
    /// To be committed once the accepted lines are stored.
    var seriesClaim: SeriesClaim?
    private(set) var rejected = 0
    private(set) var rejections = RejectionCounts()
    /// The first rejected lines.
    private(set) var errors: [RejectedLine] = []

    init() {}

    init(defaultRoute: Route) { outputs = [Lines(emptyFor: defaultRoute)] }

    /// Points that transforms dropped.
    var filtered: Int { transformed?.filtered ?? 0 }

    var textBytes: Int { outputs.reduce(0) { $0 + $1.text.count } }

    /// The memory that the finished lines hold, and an allowance for the message and excerpt of each error.
    var heldBytes: Int {
        outputs.reduce(errors.count * 512) { $0 + $1.text.capacity }
            + (transformed?.heldBytes(for: outputs) ?? 0) + (forwarded?.heldBytes ?? 0)
    }

    /// Adds an output for `route` if there is none. It searches, so a caller keeps the index.
    mutating func indexOfOutput(for route: Route) -> Int {
        outputs.firstIndex { $0.route == route } ?? addOutput(for: route)
    }

    /// For a route that has no output yet. Returns its index.
    mutating func addOutput(for route: Route) -> Int {
        outputs.append(Lines(emptyFor: route))
        return outputs.count - 1
    }

    /// Ends the write's claims on `max_series` and `max_tag_values`. If it stored nothing, it uses none.
    mutating func settleClaims(isStored: Bool) {
        if isStored {
            seriesClaim?.commit()
            if let transformed { for claim in transformed.valueClaims.values { claim.commit() } }
        }
        seriesClaim = nil
        transformed?.valueClaims = [:]
    }

    /// Moves the outputs out. The counts and the errors stay.
    mutating func takeOutputs() -> [Lines] { exchange(&outputs, with: []) }

    /// Counts a rejected line. `describe` is called only for the first `maxErrors`.
    mutating func reject(_ cause: LineRejectionCause, maxErrors: Int, describe: () -> RejectedLine) {
        rejected += 1
        rejections[cause] += 1
        if errors.count < maxErrors { errors.append(describe()) }
    }

    /// Leaves nothing that quotes the write's lines.
    mutating func removeContent() {
        outputs = []
        errors = errors.map(\.withoutContent)
        forwarded?.removeContent()
    }

    /// The first accepted lines as they are stored, without their newlines.
    func acceptedLines(limit: Int = .max) -> [String] {
        outputs.reduce(into: []) { $0 += finishedLines(in: $1.text, limit: limit - $0.count) }
    }

    /// The message for a write with rejected lines. `isStored` tells whether its other lines are stored.
    func summary(isStored: Bool, afterEachLine suffix: String = "") -> String {
        let stored = isStored ? accepted : 0
        let counts = "\(rejected) of \(accepted + rejected + filtered) lines refused, \(stored) stored"
        let shown = errors.prefix(Self.maxErrorsShown).map { "line \($0.line): \($0.message)\(suffix)" }
        let more = rejected > shown.count ? ["and \(rejected - shown.count) more"] : []
        return ([stored > 0 ? "partial write: \(counts)" : counts] + shown + more).joined(separator: "\n")
    }
}

extension Lines {
    fileprivate init(emptyFor route: Route) {
        self.init(route: route, text: [], points: 0, rollupPoints: 0, hasUnsigned: false)
    }
}
