import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirRouting

/// What a request's head says about its lines.
public struct LineRequest {
    /// A position in the configuration's tokens.
    public var tokenIndex: Int
    public var routes: BucketRoutes
    public var precision: Precision
    /// Nanoseconds since the Unix epoch.
    public var arrival: Int64
    public var now: Instant
    /// The `Sent-At` header: Unix milliseconds by the client's clock.
    public var sentAt: Int64?
    /// Values for the token's `header_tags`, by tag key and not escaped. Only a trusted proxy's belong here.
    public var headerTags: [(key: String, value: String)]
    /// Leaves no trace in `max_series`, keeps the lines in one run, and reports far more errors.
    public var isDryRun: Bool

    public init(
        tokenIndex: Int, routes: BucketRoutes, precision: Precision, arrival: Int64, now: Instant,
        sentAt: Int64? = nil, headerTags: [(key: String, value: String)] = [], isDryRun: Bool = false
    ) {
        self.tokenIndex = tokenIndex
        self.routes = routes
        self.precision = precision
        self.arrival = arrival
        self.now = now
        self.sentAt = sentAt
        self.headerTags = headerTags
        self.isDryRun = isDryRun
    }
}

/// Turns request bodies into finished lines, a slice at a time, so that its loop can serve others between.
///
/// Each loop has its own for each routing table. Any number of jobs may be under way.
public final class LineProcessor {
    public enum Progress: Sendable {
        case unfinished, finished
        /// The rewritten body is larger than `max_inflated`.
        case tooLarge
    }

    private let configuration: Configuration
    private var tokens: [TokenRules?]
    private var workspace: LineWorkspace

    public init(table: RoutingTable, shared: SharedLineState) {
        configuration = table.configuration
        tokens = Array(repeating: nil, count: configuration.tokens.count)
        workspace = LineWorkspace(shared: shared, schemas: configuration.schemas.map(SchemaRules.init))
        let limited = configuration.tokens.filter { $0.maxSeries != nil }
        shared.forgetSeries(ofTokensOtherThan: Set(limited.map(\.name)))
    }

    public func job(_ request: borrowing LineRequest) -> LineJob {
        let index = request.tokenIndex
        let token = tokens[index] ?? TokenRules(configuration.tokens[index], shared: workspace.memory.shared)
        tokens[index] = token
        return LineJob(request, token: token, maxOutputBytes: configuration.server.maxInflated)
    }

    /// Works through about `sliceBytes` more of `body`, which must be the same in every call for a job.
    public func advance(_ job: inout LineJob, through body: Span<UInt8>, sliceBytes: Int = 64 << 10)
        -> Progress
    {
        job.advance(through: body, sliceBytes: sliceBytes, in: &workspace)
    }
}

/// What a loop reuses from one slice to the next.
struct LineWorkspace: ~Copyable {
    let schemas: [SchemaRules]
    var scanner = LineScanner()
    /// The slice's lines that go on raw, and those that are only rolled up.
    var raw = LineBuffer()
    var withheld = LineBuffer()
    var memory: LoopMemory

    init(shared: SharedLineState, schemas: [SchemaRules]) {
        self.schemas = schemas
        memory = LoopMemory(shared: shared)
    }
}

/// A loop's own share of `SharedLineState`, which spares most lines a visit there.
struct LoopMemory {
    let shared: SharedLineState
    var series = SeriesCache()
    private var uniqueCounts = 0..<0

    init(shared: SharedLineState) { self.shared = shared }

    /// Under a millisecond, in nanoseconds.
    mutating func nextUniqueOffset() -> Int64 {
        if uniqueCounts.isEmpty { uniqueCounts = shared.takeUniqueCounts() }
        return Int64(uniqueCounts.removeFirst() % 1_000_000)
    }
}
