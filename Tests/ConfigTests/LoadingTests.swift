import Testing
import WeirConfig
import WeirLineProtocol
import WeirPlatform

@Test func `every key reaches its setting`() throws {
    let loaded = try loadEveryKey()
    let server = ServerSettings(
        listen: ListenAddress(host: "::", port: 1), adminListen: ListenAddress(host: "127.0.0.1", port: 2),
        threads: 3, maxBody: 4_194_304, maxInflated: 5_000_000, maxInFlight: 1_610_612_736, maxConnections: 6,
        readTimeout: .seconds(7), idleTimeout: .seconds(5400),
        trustedProxies: [try #require(CIDR("10.0.0.0/8"))],
        corsOrigins: ["https://*.example.com"], idempotencyKeys: 8,
        tls: .init(certificate: "/etc/weir/cert.pem", key: "/keys/key.pem"), adminSecret: "root",
        instance: "a",
        errorHook: ["/etc/weir/page.sh", "./x"], logFormat: .json)
    let spool = SpoolSettings(
        directory: "/etc/weir/data", maxSize: 65_536, minFree: 0, deadLetterSize: 2 << 30,
        rollupMemory: 3 << 20,
        rollupStateSize: 4 << 30)
    let token = Token(
        name: "ios", secrets: ["old", "new"], secretDigests: [Array(repeating: 0xAB, count: 32)],
        isAnonymous: true,
        buckets: ["mobile"], measurements: ["API*"], maxBody: 262_144, pointsPerSecond: 5000, burstPoints: 7,
        bytesPerSecond: 1_048_576, clientPointsPerSecond: 0.5, maxSeries: 10_000, maxAge: .seconds(604_800),
        maxFuture: .seconds(600), tags: ["app": "i os"], headerTags: ["country": "CF-IPCountry"])
    let schema = Schema(
        bucket: "mobile", measurement: "APIHealth", fields: ["duration": .float, "ok": .boolean],
        isStrict: true,
        ranges: ["duration": 0...300.5], keepTags: ["path"], urlTags: ["path": ["/shops/*/items/**"]],
        uniqueTime: true)
    let rule = RollupRule(
        bucket: "mobile", measurement: "APIHealth", window: .seconds(60), windowText: "60s", by: ["host"],
        fields: ["dur*"], stats: [.stddev, .percentile(millionths: 999_000)], histogram: [0.1, 2],
        name: "r_{window}",
        toBucket: Bucket("longterm"), keepRaw: false, grace: .zero, reviseEvery: .seconds(120),
        reviseFor: .seconds(604_800))
    var main = Upstream(
        name: "main", url: "https://db:8086/influx", api: .v2, token: "tk", org: "o",
        caFile: "/etc/weir/cert.pem",
        buckets: ["mobile", "long*"], bucketMap: [Bucket("Home Assistant"): Bucket("home")], send: [.rollups],
        createBuckets: true, compression: .none, batchPoints: 9, flushInterval: .milliseconds(100),
        batchBytes: 10_240,
        timeout: .seconds(11), maxBackoff: .seconds(12), whenFull: .dropOldest)
    main.maxPointsPerSecond = 700
    let old = Upstream(name: "old", url: "http://[::1]", api: .v1, username: "u", password: "p")
    #expect(
        loaded
            == Configuration(
                server: server, spool: spool, tokens: [token], schemas: [schema], rollups: [rule],
                upstreams: [main, old]))
}

@Test func `keys that are left out take their defaults`() throws {
    let expected = Configuration(
        spool: SpoolSettings(directory: "/etc/weir/weir-data"),
        tokens: [Token(name: "t", secrets: ["s"], buckets: ["*"], pointsPerSecond: 30, burstPoints: 300)],
        rollups: [RollupRule(measurement: "m", window: .seconds(60))],
        upstreams: [Upstream(name: "u", url: "http://db", api: .v1)])
    #expect(try load(token + "points_per_second = 30\n" + rule + upstream) == expected)
}

@Test func `a file reads the same however an editor saved it`() throws {
    let lines = everyKey.split(separator: "\n")
    for text in [
        "\u{FEFF}" + everyKey, lines.joined(separator: "\r\n"), lines.joined(separator: "\r"),
        lines.map { " \t\($0)  \n\n" }.joined(),
    ] {
        #expect(try loadEveryKey(text) == loadEveryKey())
    }
}

@Test(arguments: [
    ("a${A}b${A}", "a1b1"), ("$A $ $$", "$A $ $$"), ("$${A}", "${A}"), ("${TRICKY}", "${A}"),
    ("${file:unix}", "x"),
    ("${file:/run/windows}", "y"), ("${file:${RUN}/windows}!", "y!"), ("{${A}}", "{1}"),
])
func `variables and files are filled in once`(written: String, expected: String) throws {
    let loaded = try load(
        "server.admin_secret = '\(written)'", variables: ["A": "1", "TRICKY": "${A}", "RUN": "/run"],
        files: ["/etc/weir/unix": "x\n", "/run/windows": "\u{FEFF}y\r\n"])
    #expect(loaded.server.adminSecret?.reveal() == expected)
}

@Test func `numbers can come from the environment, and HOSTNAME is always known`() throws {
    #expect(try load("server.threads = '${N}'", variables: ["N": "4"]).server.threads == 4)
    #expect(HostEnvironment.system.variable("HOSTNAME")?.isEmpty == false)
}

@Test func `finding the gateway needs no other secret`() throws {
    let text = "[server]\nadmin_listen = ':9'\ninstance = '${UNSET}'\n[[token]]\nsecret = '${UNSET}'"
    let access = try Configuration.loadAdminAccess(
        file: "weir/weir.toml", environment: machine(Array(text.utf8)))
    #expect(access.address == ListenAddress(host: "0.0.0.0", port: 9))
    let spool = try Configuration.loadSpool(file: "weir/weir.toml", environment: machine(Array(text.utf8)))
    #expect(spool.directory == "/etc/weir/weir-data")
}

@Test func `a reload takes what it can and names the rest`() throws {
    let running = try load("[server]")
    let edited = try loadEveryKey()
    let (result, needsRestart) = running.reloaded(from: edited)
    var expected = edited
    expected.spool = running.spool
    expected.spool.maxSize = edited.spool.maxSize
    expected.server = ServerSettings(
        trustedProxies: edited.server.trustedProxies, corsOrigins: edited.server.corsOrigins,
        adminSecret: "root")
    #expect(result == expected)
    #expect(needsRestart.count == 19 && needsRestart.contains("server.listen"))

    var renewed = edited
    renewed.server.tls?.certificate = "/new.pem"
    #expect(edited.reloaded(from: renewed) == (renewed, []))
}

@Test(
    arguments: [
        (token + upstream, nil), (upstream, "no [[token]]"), (token, "no [[upstream]]"),
        (token + "header_tags = { a = 'B' }\n" + upstream, "trusted_proxies"),
        (token + upstream.replacing("v1", with: "v2"), "no org"),
        (token + upstream.replacing("//db", with: "//db/api/v2/write"), "write route"),
        (token.replacing("*", with: "a") + upstream + "buckets = 'b*'", "no upstream takes"),
        (token + rule + upstream + "bucket_map = { a = 'b' }", "overwrite each other"),
        (token + rule + "to_bucket = 'c'\n" + upstream + "bucket_map = { a = 'b' }", nil),
        (token.replacing("*", with: "a") + rule + upstream + "bucket_map = { a = 'b' }", nil),
    ] as [(String, String?)])
func `likely slips are warned of`(text: String, warning: String?) throws {
    let found = try load(text).warnings
    #expect(warning.map { found.count == 1 && found[0].contains($0) } ?? found.isEmpty)
}

@Test func `a mangled file loads or is refused with a place`() {
    var random = SeededRandom(seed: 1)
    let noise = Array("[]{}=\"'\\.,$#-+:_e09 \r\n\u{0}é".utf8)
    let clean = Array((token + "tags = { a = \"b\" }\n" + rule + "histogram = [0.5, 1e3]\n" + upstream).utf8)
    for _ in 0..<3000 {
        var bytes = clean
        for _ in 0..<Int.random(in: 1...3, using: &random) {
            let place = Int.random(in: 0..<bytes.count - 2, using: &random)
            bytes.replaceSubrange(
                place..<place + Int.random(in: 0...2, using: &random),
                with: noise.shuffled(using: &random).prefix(1))
        }
        let message = complaint(bytes: bytes)
        #expect(message == "loaded" || message.hasPrefix("weir/weir.toml:"))
    }
}
