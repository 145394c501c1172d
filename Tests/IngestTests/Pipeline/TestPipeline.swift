import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirRouting
import WeirSpool

@testable import WeirIngest

/// One loop's write pipeline under a configuration, at a fixed time.
struct TestPipeline {
    /// 2027-01-15T08:00:00Z.
    static let arrival: Int64 = 1_800_000_000_000_000_000

    private let table: RoutingTable
    private let rules: TokenRules
    private let workspace: PipelineWorkspace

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
        rules = TokenRules(token, transforms: nil, schemas: schemas.map(SchemaRules.init), shared: shared)
        workspace = PipelineWorkspace(shared: shared)
    }

    func begin(bucket: String = "b", _ adjust: (inout WriteRequest) -> Void = { _ in }) -> WritePipeline {
        var request = WriteRequest(
            routes: table.routes(for: Bucket(bucket)), ruleGeneration: RuleGeneration(number: 3),
            precision: .nanoseconds, arrival: Self.arrival, now: Instant(nanoseconds: 0))
        adjust(&request)
        return WritePipeline(
            request, rules: rules, maxOutputBytes: table.configuration.server.maxInflated,
            workspace: workspace)
    }

    func write(_ body: String, bucket: String = "b", _ adjust: (inout WriteRequest) -> Void = { _ in })
        -> WriteResults
    {
        var (pipeline, decoder) = (begin(bucket: bucket, adjust), LineProtocolDecoder())
        let bytes = Array(body.utf8)
        while decoder.decodeSlice(of: bytes.span, sliceBytes: 64 << 10, into: &pipeline) == .unfinished {}
        var results = pipeline.finish()
        results.settleClaims(isStored: true)
        return results
    }
}

extension WriteResults {
    /// The stored lines, then the label of each refusal.
    var outcome: [String] { acceptedLines() + errors.map(\.cause.label) }
}
