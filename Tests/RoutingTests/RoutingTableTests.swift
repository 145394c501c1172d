import Testing
import WeirConfig
import WeirLineProtocol
import WeirPlatform

@testable import WeirRouting

@Test func `a secret finds its token`() {
    let hashed = Array("hashed".utf8)
    let table = RoutingTable(
        Configuration(tokens: [
            Token(name: "a", secrets: ["old", "new"], buckets: []),
            Token(name: "b", secretDigests: [sha256(hashed.span)], isAnonymous: true, buckets: []),
        ]))
    let found = ["old", "new", "hashed", "ol", "oldold", ""].map { text in
        let bytes = Array(text.utf8)
        return table.tokenIndex(forSecret: bytes.span)
    }
    #expect(found == [0, 0, 1, nil, nil, nil])
    #expect(table.anonymousTokenIndex == 1)
}

@Test(arguments: [
    ("both", "plain", true, false, true), ("both", "kept", true, true, true),
    ("both", "kept_not", false, true, true),
    ("rows", "plain", false, false, false), ("rows", "kept", false, true, true),
    ("raw", "kept_not", false, true, false),
    ("other", "moved", false, true, true), ("other", "kept", false, true, false),
])
func `a point goes where rules and upstreams say`(
    bucket: String, measurement: String, raw: Bool, rolled: Bool, arrives: Bool
) {
    let table = RoutingTable(
        Configuration(
            rollups: [
                RollupRule(measurement: "kept*", window: .seconds(1)),
                RollupRule(measurement: "kept_not", window: .seconds(2), keepRaw: false),
                RollupRule(measurement: "moved", window: .seconds(1), toBucket: Bucket("rows")),
            ],
            upstreams: [
                Upstream(name: "a", url: "", api: .v1, buckets: ["both", "raw"], send: [.raw]),
                Upstream(name: "b", url: "", api: .v1, buckets: ["both", "rows"], send: [.rollups]),
            ]))
    let name = Array(measurement.utf8)
    let fate = table.routes(for: Bucket(bucket)).fate(of: name.span)
    #expect(fate == BucketRoutes.Fate(goesRaw: raw, isRolledUp: rolled, hasDestination: arrives))
}

@Test(arguments: [
    ("raw", true), ("rows", true), ("moved", true), ("rows_unruled", false), ("lost", false),
    ("stranded", false), ("unknown", false),
])
func `a bucket is routable if its points or any rule's rows reach an upstream`(bucket: String, expected: Bool)
{
    func rule(_ bucket: Glob, to target: String? = nil) -> RollupRule {
        RollupRule(bucket: bucket, measurement: "m", window: .seconds(1), toBucket: target.map(Bucket.init))
    }
    let table = RoutingTable(
        Configuration(
            rollups: [rule("rows"), rule("mov*", to: "rows"), rule("lost", to: "raw"), rule("stranded")],
            upstreams: [
                Upstream(name: "a", url: "", api: .v1, buckets: ["raw"], send: [.raw]),
                Upstream(name: "b", url: "", api: .v1, buckets: ["rows*"], send: [.rollups]),
            ]))
    #expect(table.routes(for: Bucket(bucket)).isRoutable == expected)
}

@Test func `an upstream takes a bucket by the client's name, and receives it under its own`() {
    let (client, own) = (Bucket("Home Assistant"), Bucket("home"))
    let routes = [
        Upstream(name: "a", url: "", api: .v1, buckets: ["Home*"], bucketMap: [client: own]),
        Upstream(name: "b", url: "", api: .v1, send: [.rollups]),
    ].map(UpstreamRoute.init)
    #expect(routes.names(taking: .rollups, of: client) == ["a", "b"])
    #expect(routes.names(taking: .raw, of: client) == ["a"])
    #expect(routes.names(taking: .raw, of: own) == [])
    #expect(routes.map { $0.mapped(client) } == [own, client])
}
