import Testing
import WeirConfig

private let problems: [(text: String, line: Int, cause: String)] = [
    ("[server]\nlisen = ':1'", 2, #"unknown key "lisen" in [server]; did you mean "listen"?"#),
    ("[server]\nmax-body = 1", 2, #"did you mean "max_body"?"#),
    ("[[upstreams]]", 1, #"did you mean "upstream"?"#),
    ("[[rollup]]\nmeasurement = 'm'\nwindwo = '1m'", 3, #"did you mean "window"?"#),
    ("listen = ':1'", 1, "it belongs in [server]"),
    ("[spool]\nkeep_raw = true", 2, "it belongs in [[rollup]]"),
    ("[spool]\nzzz = 1", 2, "the keys here are dir, max_size"),
    ("[token]\nname = 't'", 1, "written [[token]]"),
    ("[[server]]", 1, "written [server]"),
    ("[server]\n[server]", 2, "redefine"),
    ("[server]\nread_timeout = 30s", 2, "go in quotes"),
    ("[server]\nlisten = “:1”", 2, "straight quotes"),
    ("[server]\nlisten: ':1'", 2, "key = value"),
    ("\n[[[token]]", 2, "not valid TOML"),
    ("[=]", 1, "not valid TOML"),
    (String(repeating: "a.", count: 100_000) + "a = 1", 1, "dots"),
    (
        "[server]\nread_timeout = 30", 2,
        #"read_timeout must be a duration from 1ms to 365d, such as "30s" or "1h30m", not 30"#
    ),
    ("[server]\nmax_body = '9999999TiB'", 2, "must be a size"),
    ("[server]\nthreads = -1", 2, "from 0 to 1024"),
    ("[server]\nthreads = nan", 2, "from 0 to 1024"),
    ("[server]\nlisten = '::1:80'", 2, "an IP address and a port"),
    ("[server]\nlisten = ':8187'", 2, "different ports"),
    ("[server]\ntrusted_proxies = [\n'::1',\n'10.0.0.0/33']", 4, #"not "10.0.0.0/33""#),
    ("[server]\ncors_origins = ['https://a.example/']", 2, "no path"),
    ("[server]\ntls_cert = 'weir.toml'", 2, "both tls_cert and tls_key"),
    ("[server]\ntls_cert = 'c'\ntls_key = 'k'", 2, #""/etc/weir/c", which cannot be read: No such file"#),
    ("[server]\nerror_hook = 'echo hi'", 2, "no shell"),
    ("[server]\nlog_format = 'xml'", 2, #"one of "text", "json""#),
    ("[server]\ninstance = '${NOPE}'", 2, "variable NOPE, which is not set"),
    ("[server]\ninstance = '${file:nope}'", 2, #"the file "/etc/weir/nope""#),
    ("[server]\ninstance = '${A'", 2, "write $${"),
    ("[spool]\nmax_size = '63KiB'", 2, "from 64KiB"),
    ("[[token]]\nname = 't'\nsecret = 's'", 1, "needs buckets"),
    ("[[token]]\nname = 't'\nbuckets = '*'", 1, "needs secret"),
    (token.replacing("'s'", with: "''"), 3, "secret is empty"),
    (token + "secret_sha256 = 'abc'", 5, "64 hexadecimal digits"),
    (token + "points_per_second = 0", 5, "leave the key out"),
    (token + "client_policy = false", 5, "must be a table"),
    (
        token + "client_policy = { sample_rate = 10 }", 5,
        "client_policy.sample_rate must be a number from 0 to 1"
    ),
    (token + "client_policy = { sample_rate = nan }", 5, "from 0 to 1"),
    (token + "client_policy = { enable = false }", 5, "it takes enabled and sample_rate"),
    (token + "burst_points = 5", 5, "needs points_per_second"),
    (token + "tags = { time = 'a' }", 5, "reserved"),
    (token + #"tags = { a = 'b\' }"#, 5, #"tags."a" must not end in a backslash"#),
    (token + #"tags = { a = "b\nc" }"#, 5, #"not "b\u000Ac""#),
    (token + "header_tags = { a = 'Authorization' }", 5, "carries secrets"),
    (token + "tags = { a = 'b' }\nheader_tags = { a = 'B' }", 6, "in both"),
    (token + token.replacing("'s'", with: "'z'"), 6, "line 1 is also named"),
    (token + token.replacing("'t'", with: "'z'"), 7, "same secret"),
    (
        token
            + "[[token]]\nname = 'z'\nbuckets = '*'\nsecret_sha256 = '043a718774c572bd8a25adbeb1bfcd5c0256ae11cecf9f9c3f925d0e52beaf89'",
        5, "same secret"
    ),
    (token + "anonymous = true\n[[token]]\nname = 'z'\nbuckets = '*'\nanonymous = true", 9, "only one token"),
    ("[[schema]]\nfields = { a = 'int' }", 2, #""integer""#),
    ("[[schema]]\nranges = { a = [2, 1] }", 2, "[lowest, highest]"),
    ("[[schema]]\nranges = { a = [nan, 1] }", 2, "a number"),
    ("[[schema]]\nstrict = true", 2, "every line"),
    (rule.replacing("1m", with: "0s"), 3, "window must be a duration"),
    (rule + "stats = ['p101']", 5, "percentile"),
    (rule + "stats = []", 5, "stats or a histogram"),
    (rule + "histogram = [inf]", 5, "finite"),
    (rule + "histogram = { from = 0, to = 1, growth = 2 }", 5, "write a list"),
    (rule + "histogram = { from = 1, to = inf, growth = 2 }", 5, #"histogram."to" must be from"#),
    (rule + "histogram = { from = 1, to = 9, factor = 2 }", 5, "from, to and growth"),
    (rule + "histogram = { from = 2, to = 1, growth = 2 }", 5, "greater than its from"),
    (rule + "histogram = { from = 1, to = 9, growth = 0.25 }", 5, "growth of at least 1.01"),
    (rule + "histogram = { from = 1, to = 1e9, growth = 1.05 }", 5, "more than 256 bounds"),
    (rule + "by = ['*']", 5, "every tag"),
    (rule + "name = '{measurment}'", 5, "placeholders"),
    (rule + upstream + "send = ['raw']", 1, "no upstream takes this rule's rows"),
    (rule + "to_bucket = 'a'\n" + upstream + "buckets = ['b*']", 5, "no upstream takes this rule's rows"),
    (rule + rule.replacing("'m'", with: "'*'") + upstream, 5, #"the one on line 1 could both write "*_1m""#),
    (upstream + upstream, 6, "also named"),
    (upstream.replacing("'u'", with: "'.u'"), 2, "not starting with a dot"),
    (upstream.replacing("'u'", with: "'a/b'"), 2, "letters, digits"),
    (upstream.replacing("api = 'v1'", with: ""), 1, "needs api"),
    (upstream.replacing("http://", with: ""), 4, "http:// or https://"),
    (upstream.replacing("db", with: "db:99999"), 4, "http:// or https://"),
    (upstream.replacing("db", with: ":80"), 4, "http:// or https://"),
    (upstream.replacing("v1", with: "file"), 4, "a folder's path"),
    (upstream + "password = 'p'", 5, "needs username"),
    (upstream + "token = 't'\nusername = 'u'", 5, "either"),
    ((0...32).map { upstream.replacing("'u'", with: "'u\($0)'") }.joined(), 129, "at most 32"),
]

@Test func `a problem is reported with its line and cause`() {
    for (text, line, cause) in problems {
        let first = complaint(text).prefix { $0 != "\n" }
        #expect(first.hasPrefix("weir/weir.toml:\(line): ") && first.contains(cause), "\(text.prefix(200))")
    }
}

@Test func `all problems are reported at once`() {
    #expect(
        complaint("[server]\nthreads = 'x'\n[spool]\nmax_size = 'y'\ndri = 'z'").split(separator: "\n").count
            == 3)
}

@Test(
    arguments: [
        ([0xFF, 0xFE, 0x5B, 0], "UTF-16"), ([0, 0x5B], "UTF-16"), ([], "no settings"),
        (Array("```toml".utf8), "Markdown"), ([0x1F, 0x8B, 8], "gzip"),
        ([0x23, 0xE9], "not UTF-8"),
        (Array(#" {"server": {}}"#.utf8), "JSON"), (Array("---\nserver:".utf8), "YAML"),
    ] as [([UInt8], String)])
func `a file of another kind is named`(bytes: [UInt8], kind: String) {
    #expect(complaint(bytes: bytes).contains(kind))
}

@Test(arguments: [
    "server.admin_secret = 7355608", "server.admin_secret = 735560873556087355608",
    "server.admin_secret = f7355608",
    "server.admin_secret = 7355608.1e99999", "server.admin_secret = ['7355608']",
    "server.admin_secret = '7355608 '",
    "server.admin_secret = '7355608${'", "server.admin_secrt = '7355608'", "server.threads = '${SECRET}'",
    #"server.tls_key = "KEY\n7355608""#, token + "secret_sha256 = '7355608'",
    upstream.replacing("db", with: "me:7355608@db"), upstream.replacing("db", with: "db?p=7355608"),
])
func `no message shows a secret`(text: String) {
    let message = complaint(text, variables: ["SECRET": "7355608"])
    #expect(message != "loaded" && !message.contains("735"))
}

@Test(arguments: [
    "measurement = 'n*'\nwindow = '1m'", "measurement = '*'\nwindow = '11m'",
    "measurement = 'm'\nwindow = '1m'\nto_bucket = 'b'", "measurement = '[!m]'\nwindow = '1m'",
])
func `rules that cannot write the same rows are allowed`(other: String) {
    #expect(complaint(rule + "bucket = 'a*'\n[[rollup]]\n" + other + "\n" + upstream) == "loaded")
}
