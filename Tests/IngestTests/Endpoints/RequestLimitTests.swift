import Testing
import WeirCompression
import WeirConfig
import WeirHTTP
import WeirPlatform

@testable import WeirIngest

struct RequestLimitTests {
    private let gzipped = [ClientPort.authorized, "Content-Encoding: gzip"]

    @Test(arguments: [
        ("POST /api/v2/write?bucket=a", 429), ("POST /api/v3/write_lp?db=a", 429), ("POST /write?db=a", 503),
    ])
    func `a batch over the burst passes once, and is paid for by waiting`(line: String, status: Int) throws {
        let port = ClientPort { ($0.pointsPerSecond, $0.burstPoints) = (10, 20) }
        #expect(try port.request(line, body: points(55)).status == 204)
        let refused = try port.request(line)
        #expect(refused.status == status && refused.response?.header("Retry-After") == "4")
        port.time.advance(by: .milliseconds(3400))
        #expect(try port.request(line).status == status)
        port.time.advance(by: .milliseconds(200))
        #expect(try port.request(line).status == 204)
        #expect(
            port.shared.status.tokens["app"].map { [$0.requests, $0.accepted, $0.throttled] } == [4, 56, 2])
    }

    @Test(arguments: [
        ("bad\nbad\nbad", "Dry-Run: false", 429), ("t v=1\nt v=1\nt v=1", "Dry-Run: true", 429),
        ("\n\n# no\n\nt v=1\n\n", "Dry-Run: false", 204),
    ])
    func `bad lines and dry runs are charged, but not blank lines`(body: String, header: String, next: Int)
        throws
    {
        let port = ClientPort { ($0.pointsPerSecond, $0.burstPoints) = (1, 2) }
        try port.request(headers: [ClientPort.authorized, header], body: body.utf8)
        #expect(try port.request().status == next)
    }

    @Test func `large writes that arrive together cannot all use the same burst`() throws {
        let port = ClientPort { ($0.pointsPerSecond, $0.burstPoints) = (1, 15_000) }
        let calls = try (0..<3).map { _ in try port.begin() }
        for call in calls {
            call.send(Array(points(20_000)))
            call.finish()
        }
        port.runUntilIdle()
        #expect(calls.map(\.status) == [204, 429, 429])
    }

    @Test(arguments: [nil, 500])
    func `bytes are charged inflated, even for a body that is then too large`(maxBody: Int?) throws {
        let port = ClientPort { ($0.bytesPerSecond, $0.maxBody) = (40, maxBody) }
        let text = Array(points(100))
        #expect(
            try port.request(headers: gzipped, body: gzip(text.span)).status == (maxBody == nil ? 204 : 413))
        #expect(try port.request().text.contains("bytes_per_second"))
    }

    @Test func `a reload that removes max_series forgets the token's series`() throws {
        var limited = ClientPort.app
        limited.maxSeries = 1
        let port = ClientPort(tokens: [limited])
        #expect(try port.request(body: "a v=1".utf8).status == 204)
        port.reload(tokens: [limited])
        #expect(try port.request(body: "b v=1".utf8).status == 400)
        port.reload(tokens: [ClientPort.app])
        port.reload(tokens: [limited])
        #expect(try port.request(body: "b v=1".utf8).status == 204)
    }

    @Test func `a reload changes a rate and resets no debt`() throws {
        var token = ClientPort.app
        (token.pointsPerSecond, token.burstPoints) = (1, 1)
        let port = ClientPort(tokens: [token])
        try port.request(body: points(101))
        token.pointsPerSecond = 10
        port.reload(tokens: [Token(name: "first", buckets: ["*"]), token])
        #expect(try port.request().response?.header("Retry-After") == "10")
    }

    @Test(arguments: [
        ("192.0.2.1", "", "192.0.2.1", "", true), ("192.0.2.1", "", "192.0.2.2", "", false),
        ("2001:db8::1", "", "2001:db8::2", "", true), ("2001:db8::1", "", "2001:db8:0:1::1", "", false),
        ("192.0.2.1", "198.51.100.1", "192.0.2.1", "198.51.100.2", true),
        ("10.0.0.1", "198.51.100.1", "10.0.0.1", "198.51.100.2", false),
        ("10.0.0.1", "203.0.113.9, 192.0.2.1:4711, 10.0.0.2", "192.0.2.1", "", true),
        ("10.0.0.1", "[2001:db8::1]:4711", "10.0.0.2", "2001:db8::2", true),
        ("10.0.0.1", "192.0.2.1, unknown", "192.0.2.1", "", false),
    ])
    func `a client is its address, or what a trusted proxy says that it is`(
        peer: String, forwarded: String, secondPeer: String, secondForwarded: String, isSame: Bool
    ) throws {
        let server = ServerSettings(trustedProxies: [try #require(CIDR("10.0.0.0/8"))])
        let port = ClientPort(server: server) { $0.clientPointsPerSecond = 1 }
        try port.request(
            headers: [ClientPort.authorized, "X-Forwarded-For: \(forwarded)"], body: points(11), from: peer)
        let second = try port.request(
            headers: [ClientPort.authorized, "X-Forwarded-For: \(secondForwarded)"], from: secondPeer)
        #expect(second.status == (isSame ? 429 : 204))
    }

    @Test(arguments: [("10.0.0.1", "t,country=N\\ L\\,x\\=y v=1 1\n"), ("192.0.2.1", "t v=1 1\n")])
    func `a header becomes a tag only from a trusted proxy`(peer: String, stored: String) throws {
        let server = ServerSettings(trustedProxies: [try #require(CIDR("10.0.0.0/8"))])
        let port = ClientPort(server: server) { $0.headerTags = ["country": "CF-IPCountry"] }
        let headers = [ClientPort.authorized, "CF-IPCountry: forged", "cf-ipcountry: N L,x=y"]
        try port.request(headers: headers, body: "t,country=own v=1 1".utf8, from: peer)
        #expect(port.stored == stored)
    }

    @Test func `the table of clients is bounded, and remembers the recent ones`() throws {
        let limits = try #require(RateLimits(Token(name: "app", buckets: ["*"], clientPointsPerSecond: 1)))
        var limiter = RateLimiter()
        let (now, count) = (Instant(nanoseconds: 1), RateLimiter.clientsPerGeneration * 3)
        func client(_ number: Int) -> IPAddress { IPAddress(bits: UInt128(number + 1) << 64) }
        for number in 0..<count {
            limiter.charge(Cost(points: 11, bytes: 0), to: client(number), under: limits, at: now)
        }
        #expect(limiter.rememberedClients <= RateLimiter.clientsPerGeneration * 2)
        #expect(limiter.debt(of: client(count - 1000), under: limits, at: now)?.secondsToRepay == 1)
    }

    @Test(arguments: [
        (ServerSettings(maxBody: 79), Int?.none, false, "max_body, 79B"),
        (ServerSettings(maxInflated: 79), nil, true, "max_inflated, 79B"),
        (ServerSettings(), 79, true, "the token's max_body, 79B"),
        (ServerSettings(), 79, false, "the token's max_body, 79B"),
        (ServerSettings(maxInFlight: 2200), nil, false, "half of max_in_flight, 1100B"),
        (ServerSettings(maxBody: 80, maxInflated: 80), 80, false, ""),
        (ServerSettings(maxInflated: 80), 80, true, ""),
    ])
    func `a body past a limit is refused with the limit's name`(
        server: ServerSettings, maxBody: Int?, isGzipped: Bool, name: String
    ) throws {
        let (port, text) = (ClientPort(server: server) { $0.maxBody = maxBody }, Array(points(10)))
        let call =
            isGzipped
            ? try port.request(headers: gzipped, body: gzip(text.span)) : try port.request(body: text)
        #expect(
            call.status == (name.isEmpty ? 204 : 413) && (name.isEmpty || call.text.contains(name)),
            "\(call.text)")
        #expect(port.shared.memory.used == 0)
    }

    @Test func `max_inflated also caps a body once rewritten`() throws {
        let call = try ClientPort(server: ServerSettings(maxInflated: 20)).request(body: "t v=1".utf8)
        #expect(call.status == 413 && call.text.contains("once rewritten"))
    }

    @Test func `one token holds at most half of the memory, and gives it back`() throws {
        let other = Token(name: "other", secrets: [Secret("other")], buckets: ["*"])
        let port = ClientPort(server: ServerSettings(maxInFlight: 100_000), tokens: [ClientPort.app, other])
        let stalled = try port.begin()
        stalled.send(Array(points(5000)))
        #expect(try port.request(body: points(2000)).status == 503)
        #expect(try port.request(headers: ["Authorization: Token other"], body: points(2000)).status == 204)
        stalled.exchange = nil
        #expect(try port.request(body: points(2000)).status == 204)
        #expect(port.shared.memory.used == 0)
    }

    @Test func `a refused write gives its memory back before it is released`() throws {
        let port = ClientPort(server: ServerSettings(maxInFlight: 100_000))
        let refused = try port.begin()
        let exchange = refused.exchange
        for _ in 0..<2 { refused.send(Array(points(5000))) }
        #expect(refused.status == 413)
        #expect(try port.request(body: points(2000)).status == 204)
        withExtendedLifetime(exchange) {}
    }

    @Test(arguments: [0, 1, 2048, 2049, 8192, 30_000])
    func `gzip members of any size inflate whole, and a torn one stores nothing`(count: Int) throws {
        let (port, text) = (ClientPort(), Array(points(count)))
        let member = gzip(text.span)
        #expect(try port.request(headers: gzipped, body: member + member.dropLast()).status == 400)
        #expect(try port.request(headers: gzipped, body: member).status == 204)
        #expect(try port.request(headers: gzipped, body: member + member).status == 204)
        #expect(port.parts.map(\.points).reduce(0, +) == count * 3)
    }
}
