import WeirConfig
import WeirIngest
import WeirLineProtocol
import WeirPlatform
import WeirRouting

/// One loop's line level under a configuration, at a fixed time.
struct Intake {
    /// 2027-01-15T08:00:00Z.
    static let arrival: Int64 = 1_800_000_000_000_000_000

    let table: RoutingTable
    let processor: LineProcessor

    init(
        _ token: Token = Token(name: "t", buckets: ["*"]), schemas: [Schema] = [], rollups: [RollupRule] = [],
        send: Set<Upstream.Stream> = [.raw, .rollups], maxInflated: Int = 1 << 20,
        shared: SharedLineState = SharedLineState()
    ) {
        var configuration = Configuration(
            tokens: [token], schemas: schemas, rollups: rollups,
            upstreams: [Upstream(name: "main", url: "/out", api: .file, send: send)])
        configuration.server.maxInflated = maxInflated
        table = RoutingTable(configuration)
        processor = LineProcessor(table: table, shared: shared)
    }

    func request(bucket: String = "b") -> LineRequest {
        LineRequest(
            tokenIndex: 0, routes: table.routes(for: Bucket(bucket)), precision: .nanoseconds,
            arrival: Self.arrival, now: Instant(nanoseconds: 0))
    }

    func write(
        _ body: String, bucket: String = "b", sliceBytes: Int = 64 << 10,
        _ adjust: (inout LineRequest) -> Void = { _ in }
    ) -> LineResults {
        var request = request(bucket: bucket)
        adjust(&request)
        var job = processor.job(request)
        let bytes = Array(body.utf8)
        while processor.advance(&job, through: bytes.span, sliceBytes: sliceBytes) == .unfinished {}
        return job.results
    }
}

extension LineResults {
    /// The stored lines, then the label of each refusal.
    var outcome: [String] { finishedLines() + errors.map(\.cause.label) }
}
