// How each table of the file becomes its settings. Defaults live in the settings' own initialisers.
// Where a required key is missing, a placeholder lets reading continue, and the load still fails.

import WeirLineProtocol

extension ServerSettings {
    init(_ table: TableReader) {
        self.init()
        table.read("listen", .address, into: &listen)
        table.read("admin_listen", .address, into: &adminListen)
        adminSecret = table.optional("admin_secret", .secret)
        table.read("threads", .count(0...1024), into: &threads)
        table.read("max_body", .size(atLeast: 1, atMost: 1 << 30), into: &maxBody)
        table.read("max_inflated", .size(atLeast: 1, atMost: 1 << 30), into: &maxInflated)
        table.read("max_in_flight", .size(atLeast: 64 << 10), into: &maxInFlight)
        table.read("max_connections", .count(1...10_000_000), into: &maxConnections)
        table.read("read_timeout", .duration(atMostDays: 365), into: &readTimeout)
        table.read("idle_timeout", .duration(atMostDays: 365), into: &idleTimeout)
        let network = ValueParser.scalar(#"an address or a range, such as "10.0.0.0/8""#) { CIDR($0) }
        table.read("trusted_proxies", network.list, into: &trustedProxies)
        let origin = ValueParser.glob.refusing(
            #"must hold origins with no path, such as "https://app.example.com""#
        ) {
            $0.pattern.hasSuffix("/")
                || ($0.literal != nil && $0.pattern != "null" && !$0.pattern.contains("/"))
        }
        table.read("cors_origins", origin.list, into: &corsOrigins)
        table.read("idempotency_keys", .count(1...1_000_000_000), into: &idempotencyKeys)
        let certificate = table.optional("tls_cert", .readableFile)
        let key = table.optional("tls_key", .readableFile)
        if let certificate, let key { tls = TLSFiles(certificate: certificate, key: key) }
        instance = table.optional("instance", .lineText)
        table.read("error_hook", .command, into: &errorHook)
        table.read("log_format", .choice, into: &logFormat)
        geoIP = table.optional("geoip", .path)
        table.read("body_keys", ValueParser.bodyKey.list, into: &bodyKeys)
        table.read("notify", ValueParser.name.list.map(distinct), into: &notify)

        if table.has("tls_cert") != table.has("tls_key") {
            table.report(
                table.has("tls_cert") ? "tls_cert" : "tls_key", "TLS needs both tls_cert and tls_key")
        }
        let sharesAddress = listen.host == adminListen.host || listen.isWildcard || adminListen.isWildcard
        if listen.port != 0, listen.port == adminListen.port, sharesAddress {
            table.report(
                table.has("admin_listen") ? "admin_listen" : "listen",
                "listen and admin_listen need different ports")
        }
    }
}

extension SpoolSettings {
    init(_ table: TableReader, folder: String) {
        self.init()
        directory = table.optional("dir", .path) ?? absolutePath(directory, from: folder)
        table.read("max_size", .size(atLeast: 64 << 10), into: &maxSize)
        table.read("min_free", .size(atLeast: 0), into: &minFree)
        table.read("dead_letter_size", .size(atLeast: 1), into: &deadLetterSize)
        table.read("rollup_memory", .size(atLeast: 1), into: &rollupMemory)
        table.read("rollup_state_size", .size(atLeast: 1), into: &rollupStateSize)
    }
}

extension Token {
    init(_ table: TableReader) {
        // A token that only reads has no bucket to write to.
        let patterns = table.has("pass_through") ? ValueParser.glob.list : ValueParser.glob.nonEmptyList
        self.init(
            name: table.required("name", .name, example: #""ios""#) ?? "",
            secrets: table.optional("secret", ValueParser.secret.nonEmptyList) ?? [],
            secretDigests: table.optional("secret_sha256", ValueParser.digest.nonEmptyList) ?? [],
            buckets: table.required("buckets", patterns, example: #"["*"]"#) ?? [],
            pointsPerSecond: table.optional("points_per_second", .rate),
            burstPoints: table.optional("burst_points", .rate))
        table.read("anonymous", .flag, into: &isAnonymous)
        defaultBucket = table.optional("default_bucket", .name).map(Bucket.init)
        table.read("resource_tags", ValueParser.glob.list, into: &resourceTags)
        table.read("measurements", ValueParser.glob.nonEmptyList, into: &measurements)
        maxBody = table.optional("max_body", .size(atLeast: 1, atMost: 1 << 30))
        bytesPerSecond = table.optional("bytes_per_second", .size(atLeast: 1, atMost: 1 << 40))
        clientPointsPerSecond = table.optional("client_points_per_second", .rate)
        maxSeries = table.optional("max_series", .count(1...1_000_000_000))
        maxAge = table.optional("max_age", .duration())
        maxFuture = table.optional("max_future", .duration(atLeast: .zero))
        table.read(
            "tags", ValueParser.lineText.dictionary(keys: .tagKey, example: #"{ app = "ios" }"#), into: &tags)
        let headers = ValueParser.headerName.dictionary(
            keys: .tagKey, example: #"{ country = "CF-IPCountry" }"#)
        table.read("header_tags", headers, into: &headerTags)
        table.read("geo_tags", .geoTags, into: &geoTags)
        passThrough = table.optional("pass_through", .upstreamName)
        table.read("sealed", .flag, into: &isSealed)
        clientPolicy = table.optional("client_policy", .clientPolicy)

        if !table.has("secret"), !table.has("secret_sha256"), !isAnonymous {
            table.report(
                "secret",
                "[[token]] needs secret, secret_sha256 or anonymous = true; `weir token NAME` makes a secret")
        }
        if let defaultBucket, !buckets.isEmpty, !mayWrite(to: defaultBucket) {
            table.report(
                "default_bucket",
                "default_bucket is \(defaultBucket.name.quoted), which is not in this token's buckets")
        }
        if table.has("burst_points"), !table.has("points_per_second") {
            table.report("burst_points", "burst_points needs points_per_second")
        }
        for key in headerTags.keys.sorted() where tags[key] != nil {
            table.report("header_tags", "the tag \(key.quoted) is in both tags and header_tags; keep one")
        }
        for key in geoTags.keys.sorted() where tags[key] != nil {
            table.report("geo_tags", "the tag \(key.quoted) is in both tags and geo_tags; keep one")
        }
    }
}

extension Schema {
    init(_ table: TableReader) {
        self.init()
        table.read("bucket", .glob, into: &bucket)
        table.read("measurement", .glob, into: &measurement)
        let types = ValueParser<FieldType>.choice.dictionary(
            keys: .lineText, example: #"{ duration = "float" }"#)
        table.read("fields", types, into: &fields)
        table.read("strict", .flag, into: &isStrict)
        let range = ValueParser.number.list.map { ends throws(BadValue) in
            guard ends.count == 2, ends[0] <= ends[1] else {
                throw BadValue("must be [lowest, highest], such as [0, 300]")
            }
            return ends[0]...ends[1]
        }
        table.read(
            "ranges", range.dictionary(keys: .lineText, example: "{ duration = [0, 300] }"), into: &ranges)
        table.read("keep_tags", ValueParser.glob.list, into: &keepTags)
        let paths = ValueParser.lineText.list.dictionary(keys: .tagKey, example: #"{ path = ["/shops/*"] }"#)
        table.read("url_tags", paths, into: &urlTags)
        table.read("unique_time", .flag, into: &uniqueTime)

        if isStrict, !table.has("fields") {
            table.report("strict", "strict = true with no fields would refuse every line; list the fields")
        }
        for field in ranges.keys.sorted() {
            if let type = fields[field], type == .string || type == .boolean {
                table.report("ranges", "ranges names \(field.quoted), which is a \(type), not a number")
            } else if isStrict, !fields.isEmpty, fields[field] == nil {
                table.report(
                    "ranges", "ranges names \(field.quoted), which this strict schema's fields do not")
            }
        }
    }
}

extension Upstream {
    init(_ table: TableReader) {
        let name = table.required("name", .upstreamName, example: #""main""#)
        let api: API? = table.required("api", .choice, example: #""v1""#)
        // The url cannot be validated without a valid api.
        let place: ValueParser<String> =
            api.map { $0 == .file ? .folder : .url } ?? ValueParser { _, _ in "" }
        let url = table.required("url", place, example: #""http://127.0.0.1:8086""#)
        self.init(name: name ?? "", url: url ?? "", api: api ?? .v1)
        token = table.optional("token", .secret)
        org = table.optional("org", .name)
        username = table.optional("username", .name)
        password = table.optional("password", .secret)
        caFile = table.optional("ca_file", .readableFile)
        readRouting(table)
        table.read("create_buckets", .flag, into: &createBuckets)
        table.read("retention", .retention, into: &retention)
        table.read("compression", .choice, into: &compression)
        table.read("batch_points", .count(1...100_000_000), into: &batchPoints)
        table.read("flush_interval", .duration(atLeast: .zero, atMostDays: 1), into: &flushInterval)
        table.read("batch_bytes", .size(atLeast: 1, atMost: 1 << 30), into: &batchBytes)
        table.read("timeout", .duration(atMostDays: 1), into: &timeout)
        maxPointsPerSecond = table.optional("max_points_per_second", .count(1...1_000_000_000))
        table.read("max_backoff", .duration(atMostDays: 1), into: &maxBackoff)
        table.read("when_full", .choice, into: &whenFull)

        if api == .file {
            for key in ["token", "org", "username", "password", "ca_file", "retention"] where table.has(key) {
                table.report(key, #"\#(key) has no use with api = "file""#)
            }
        } else if api == .weir {
            for key in ["org", "username", "password", "create_buckets", "retention"] where table.has(key) {
                table.report(key, #"\#(key) has no use with api = "weir"; set it on the hub's own upstream"#)
            }
            if !table.has("token") {
                table.report("api", #"api = "weir" needs token, the secret of one of the hub's tokens"#)
            }
        } else if table.has("token"), table.has("username") {
            table.report("token", "give either token, or username and password")
        } else if table.has("password"), !table.has("username") {
            table.report("password", "password needs username")
        } else if table.has("retention"), !createBuckets {
            table.report("retention", "retention needs create_buckets = true; it changes no existing bucket")
        }
    }

    /// Reads only which buckets it takes and what it calls them, which needs none of its secrets.
    init(routingOf table: TableReader) {
        self.init(
            name: table.optional("name", .upstreamName) ?? "", url: "",
            api: table.optional("api", .choice) ?? .v1)
        readRouting(table)
    }

    private mutating func readRouting(_ table: TableReader) {
        table.read("buckets", ValueParser.glob.nonEmptyList, into: &buckets)
        let pairs = ValueParser.name.table(keys: .name, example: #"{ "Home Assistant" = "home" }"#)
        for (from, to) in table.optional("bucket_map", pairs) ?? [] { bucketMap[Bucket(from)] = Bucket(to) }
        table.read("send", ValueParser<Stream>.choice.nonEmptyList.map { Set($0) }, into: &send)
    }
}

func distinct<Value: Hashable>(_ values: [Value]) -> [Value] {
    var seen = Set<Value>()
    return values.filter { seen.insert($0).inserted }
}

extension ValueParser<[String]> {
    /// A program with a slash in its name is a path; one without is looked up in `PATH`.
    fileprivate static var command: ValueParser {
        ValueParser { node, substitution throws(BadValue) in
            guard case .array = node.value else {
                throw BadValue(
                    #"must be a program and its arguments, such as ["./page.sh", "--urgent"]; no shell is run"#
                )
            }
            var words = try ValueParser<String>.scalar("a list of words", isSecret: true) { $0 }.list.read(
                node, substitution)
            guard words.first != "" else { throw BadValue("must start with a program") }
            if let program = words.first, program.contains("/") {
                words[0] = absolutePath(program, from: substitution.folder)
            }
            return words
        }
    }
}

extension ValueParser<String> {
    /// An upstream's name is also used in file names in the spool.
    static var upstreamName: ValueParser {
        scalar("1 to 64 letters, digits, _, . or -, not starting with a dot") { name in
            let isPlain = name.utf8.allSatisfy { $0.isLetterOrDigit || "_.-".utf8.contains($0) }
            return isPlain && (1...64).contains(name.count) && name.first != "." ? name : nil
        }
    }

    fileprivate static var folder: ValueParser {
        ValueParser { node, substitution throws(BadValue) in
            let text = try scalar("a folder's path", isSecret: true) { $0.lowercased() }.read(
                node, substitution)
            if text.hasPrefix("http://") || text.hasPrefix("https://") {
                throw BadValue(#"must be a folder's path with api = "file""#)
            }
            return try path.read(node, substitution)
        }
    }

    /// Never echoed, since people put passwords in URLs.
    fileprivate static var url: ValueParser {
        let expected = #"an http:// or https:// address, such as "http://127.0.0.1:8086""#
        return scalar(expected, isSecret: true) { $0 }.map { text throws(BadValue) in
            guard let scheme = ["http://", "https://"].first(where: text.lowercased().hasPrefix),
                !text.contains(where: \.isWhitespace), !text.hasControlCharacter
            else { throw BadValue("must be \(expected)") }
            var rest = text.dropFirst(scheme.count)
            while rest.last == "/" { rest.removeLast() }
            let authority = rest.prefix { $0 != "/" }
            if authority.contains("@") {
                throw BadValue("must not hold credentials; use username and password")
            }
            if rest.contains(where: "?#".contains) {
                throw BadValue("must have no query; weir adds the route and its parameters")
            }
            let afterHost =
                authority.first == "["
                ? authority.drop { $0 != "]" }.dropFirst() : authority.drop { $0 != ":" }
            let hasGoodPort =
                afterHost.isEmpty || (afterHost.first == ":" && UInt16(afterHost.dropFirst()) ?? 0 > 0)
            guard authority.count > afterHost.count, hasGoodPort else {
                throw BadValue("must be \(expected)")
            }
            return scheme + rest
        }
    }
}
