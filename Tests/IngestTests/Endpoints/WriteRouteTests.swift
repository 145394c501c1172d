import Testing
import WeirCompression
import WeirConfig
import WeirPlatform
import WeirSpool

@testable import WeirHTTP
@testable import WeirIngest

struct WriteRouteTests {
    @Test(arguments: [
        ("/write?db=a", "a", "5"), ("/write?db=a&rp=", "a", "5"),
        ("/write?db=a&rp=autogen", "a/autogen or default", "5"),
        ("/write?db=a&rp=week&precision=u", "a/week", "5000"),
        ("//write?db=a+b&precision=h", "a b", "18000000000000"),
        ("/api/v2/write?org=o&bucket=a%2Fb&rp=x&precision=us", "a/b", "5000"),
        ("/api/v1/write?bucket=a&precision=ms", "a", "5000000"),
        ("/api/v2/write?bucket=a&precision=", "a", "5"),
        ("/api/v3/write_lp?db=a", "a", "5000000000"),
        ("/api/v3/write_lp?db=a&precision=nanosecond", "a", "5"),
    ])
    func `each route reads its own parameters`(target: String, bucket: String, time: String) throws {
        let port = ClientPort()
        #expect(try port.request("POST \(target)", body: "t v=1 5".utf8).status == 204)
        #expect(port.parts.map(\.route.bucket.name) == [bucket])
        #expect(port.stored == "t v=1 \(time)\n")
    }

    @Test(arguments: [
        ("", "Token s3cret", 204), ("", "bEARER   s3cret", 204), ("", "Token me:s3cret", 204),
        ("", "Basic bWU6czNjcmV0", 204), ("", "Basic OnMzY3JldA==", 204), ("&p=s3cret", "", 204),
        ("&u=me&p=s3cret", "Token", 204), ("&u=me&p=s3cret", "Token wrong", 204),
        ("&u=me&p=", "Token s3cret", 204),
        ("&u=me&p=wrong", "Token s3cret", 401), ("", "Token s3cre", 401), ("", "Basic czNjcmV0", 401),
        ("", "Basic !!", 401), ("", "s3cret", 401), ("&u=s3cret", "", 401),
    ])
    func `every style of credential is read`(query: String, header: String, status: Int) throws {
        let call = try ClientPort().request("POST /write?db=a\(query)", headers: ["Authorization: \(header)"])
        #expect(call.status == status)
    }

    @Test func `the anonymous token takes what no other does`() throws {
        let port = ClientPort(tokens: [
            Token(name: "guest", isAnonymous: true, buckets: ["*"]), ClientPort.app,
        ])
        for headers in [[], ["Authorization: Token wrong"], [ClientPort.authorized]] {
            try port.request(headers: headers)
        }
        #expect(port.shared.status.tokens.mapValues(\.accepted) == ["guest": 2, "app": 1])
    }

    @Test(arguments: [
        ("POST /write", "", 400, #"{"error":"database is required"#),
        ("POST /api/v2/write?db=a", "", 400, #"{"code":"invalid","message":"bucket is required"#),
        ("POST /write?db=a&precision=d", "", 400, "precision must be"),
        ("POST /write?db=a%0Ab", "", 400, "control character"), ("POST /write?db=a%FF", "", 400, "UTF-8"),
        ("POST /write?db=a", "Dry-Run: please", 400, "Dry-Run must be true or false"),
        ("POST /write?db=a", "Sent-At: 1.5", 400, "Sent-At must be"),
        (
            "POST /api/v2/write?bucket=b", "", 403,
            #"{"code":"forbidden","message":"this token may not write to \"b\""}"#
        ),
        ("POST /api/v3/write_lp?db=elsewhere", "", 404, #"{"error":"database not found"#),
        ("POST /write?db=a", "Content-Encoding: br", 415, "must be gzip"),
        ("POST /write?db=a", "Content-Encoding: gzip", 400, "not valid gzip"),
        ("GET /write?db=a", "", 405, "only POST"), ("POST /metrics", "", 404, "no such route"),
        ("GET /query?q=SELECT+*+FROM+t", "", 400, "send queries to InfluxDB"),
        ("POST /query?q=CREATE+DATABASE+a;DROP+DATABASE+a", "", 400, "send queries to InfluxDB"),
        ("POST /api/v2/query", "", 400, "send queries to InfluxDB"),
    ])
    func `a refusal names its cause and stores nothing`(
        line: String, header: String, status: Int, phrase: String
    ) throws {
        let port = ClientPort()
        let call = try port.request(line, headers: [ClientPort.authorized] + (header.isEmpty ? [] : [header]))
        #expect(call.status == status && call.text.contains(phrase), "\(call.text)")
        #expect(port.store.batches.isEmpty)
    }

    @Test(arguments: [
        ("/write?db=a", #"{"error":"partial write: 1 of 2 lines refused, 1 stored\nline 2: "#, "t v=1 1\n"),
        ("/api/v2/write?bucket=a", #"{"code":"invalid","message":"partial write: 1 of 2"#, "t v=1 1\n"),
        ("/api/v3/write_lp?db=a&precision=ns", #""line_number":2,"original_line":"bad"}]}"#, "t v=1 1\n"),
        ("/api/v3/write_lp?db=a&accept_partial=false", #""line_number":2,"original_line":"bad"}}"#, ""),
    ])
    func `bad lines are named in each version's shape`(target: String, phrase: String, stored: String) throws
    {
        let port = ClientPort()
        let call = try port.request("POST \(target)", body: "t v=1 1\nbad".utf8)
        #expect(call.status == 400 && call.text.contains(phrase), "\(call.text)")
        #expect(port.stored == stored)
    }

    @Test(arguments: SpoolRefusal.allCases)
    func `what the spool refuses is not counted, and keeps a client's batch`(refusal: SpoolRefusal) throws {
        let port = ClientPort()
        port.store.outcome = .refused(refusal)
        let call = try port.request("POST /write?db=a", body: "t v=1 1\nbad".utf8)
        #expect(call.status == (refusal == .tooLarge ? 413 : 503))
        #expect((call.response?.header("Retry-After") == nil) == (refusal == .tooLarge))
        let dropsBatch = [
            "partial write", "unable to parse", "retention policy", "hinted handoff", "not found",
        ]
        #expect(!dropsBatch.contains { call.text.contains($0) })
        #expect(
            port.shared.status.tokens["app"].map { [$0.requests, $0.accepted, $0.rejected] } == [1, 0, 0])
    }

    @Test(arguments: [
        (WriteOutcome.repeated(status: 204), 204), (.repeated(status: 400), 400), (.keyConflict, 422),
    ])
    func `a repeat gets the spool's outcome and is not counted again`(outcome: WriteOutcome, status: Int)
        throws
    {
        let port = ClientPort()
        port.store.outcome = outcome
        #expect(try port.request(headers: [ClientPort.authorized, "Idempotency-Key: k"]).status == status)
        #expect(port.shared.status.tokens["app"]?.accepted == 0)
    }

    @Test func `a key's fingerprint covers the bucket and the inflated body`() throws {
        let (port, body) = (ClientPort(), Array("t v=1".utf8))
        let headers = [ClientPort.authorized, "Idempotency-Key: k"]
        try port.request(headers: headers, body: body)
        try port.request(
            "POST /write?db=a", headers: headers + ["Content-Encoding: gzip"], body: gzip(body.span))
        try port.request("POST /write?db=a2", headers: headers, body: body)
        try port.request(headers: headers, body: "t v=2".utf8)
        let keys = port.store.batches.joined().compactMap(\.key)
        #expect(keys.map { $0 == keys[0] } == [true, true, false, false])
    }

    @Test func `a dry run reports and stores nothing`() throws {
        let port = ClientPort()
        let call = try port.request(
            headers: [ClientPort.authorized, "Dry-Run: true"], body: "t s=\"a\tb\" 1\nbad".utf8)
        #expect(call.status == 200 && port.store.batches.isEmpty)
        #expect(call.text.hasPrefix(#"{"points":["t s=\"a\u0009b\" 1"],"errors":[{"line":2,"message":""#))
    }

    @Test func `the writes of one iteration go to the spool together, and a large one yields to them`() throws
    {
        let port = ClientPort()
        let calls = try [20_000, 1, 2].map { count in
            let call = try port.begin()
            call.send(Array(points(count)))
            call.finish()
            return call
        }
        #expect(calls.allSatisfy { $0.status == nil })
        port.runUntilIdle()
        #expect(port.store.batches.map { $0.flatMap(\.parts).map(\.points) } == [[3], [20_000]])
        #expect(calls.map(\.status) == [204, 204, 204])
    }

    @Test func `tokens take turns with slices, however many writes each has waiting`() throws {
        let port = ClientPort(tokens: [
            ClientPort.app, Token(name: "b", secrets: [Secret("b")], buckets: ["a"]),
        ])
        let calls = try (Array(repeating: "s3cret", count: 10) + ["b"]).map { secret in
            let call = try port.begin(headers: ["Authorization: Token \(secret)"])
            call.send(Array(points(secret == "b" ? 3001 : 3000)))
            call.finish()
            return call
        }
        port.runUntilIdle()
        #expect(port.parts.map(\.points).firstIndex(of: 3001) == 1)
        #expect(calls.allSatisfy { $0.status == 204 })
    }

    @Test(arguments: [0, 1])
    func `a write that fails while it waits for its turn stores nothing`(slicesDone: Int) throws {
        let port = ClientPort()
        let call = try port.begin()
        let exchange = try #require(call.exchange)
        call.send(Array(points(20_000)))
        call.finish()
        for _ in 0..<slicesDone { port.loop.tasks.removeFirst()() }
        #expect(exchange.isWaitingForTurn)
        #expect(exchange.fail(.tooManyConnections).status == 503)
        port.runUntilIdle()
        #expect(port.parts.isEmpty && call.status == nil)
    }

    @Test(arguments: [(true, 204), (false, 401)])
    func `a body that ends after a reload follows the new configuration`(keepsToken: Bool, status: Int) throws
    {
        let port = ClientPort()
        let call = try port.begin()
        call.send(Array(points(1)))
        port.reload(tokens: keepsToken ? [ClientPort.app] : [], rules: RuleGeneration(number: 7))
        call.finish()
        port.runUntilIdle()
        #expect(call.status == status)
        #expect(port.parts.map(\.route.rules.number) == (keepsToken ? [7] : []))
    }

    @Test func `draining refuses writes under way, new ones and probes, but not ping`() throws {
        let port = ClientPort()
        let underWay = try port.begin()
        underWay.send(Array(points(1)))
        port.shared.startDraining()
        underWay.finish()
        let others = try ["POST /write?db=a", "GET /ready", "GET /health", "GET /ping"].map {
            try port.request($0)
        }
        #expect(([underWay] + others).map(\.status) == [503, 503, 503, 503, 204])
        #expect(port.store.batches.isEmpty)
    }

    @Test func `a tap samples its own token, within a bound`() throws {
        let port = ClientPort()
        let tap = try #require(port.shared.tap(token: "app"))
        try port.request(body: "t v=1 1\nbad".utf8)
        try port.request(headers: [])
        try port.request("POST /write?db=b")
        #expect(
            tap.take().map { [$0.line, $0.refusal.map { _ in "refused" }] } == [
                ["t v=1 1", nil], ["bad", "refused"], [nil, "refused"],
            ])
        for _ in 0..<3 { try port.request(body: points(15)) }
        #expect(tap.take().count == 20)
    }

    @Test func `a noisy token does not push another's refusals out of sight`() throws {
        let port = ClientPort()
        try port.request(body: "bad".utf8)
        for _ in 0..<100 {
            port.time.advance(by: .seconds(1))
            try port.request(headers: [])
        }
        let status = port.shared.status
        #expect(status.refusals == [.unauthorized: 100] && status.rejections[.syntax] == 1)
        #expect(status.recentRefusals.map(\.token) == [nil, "app"])
        #expect(status.recentRefusals.map(\.count) == [100, 1])
    }
}
