import FoundationEssentials
import WeirConfig
import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform

/// The requests that each InfluxDB version expects.
struct InfluxRequests: Sendable {
    enum Version { case v1, v2, v3 }

    let upstream: Upstream
    let version: Version

    func write(_ payload: Payload, to bucket: Bucket) throws(MalformedBytes) -> OutgoingRequest {
        let isGzipped = upstream.compression == .gzip
        return post(
            writePath(to: bucket), type: "text/plain; charset=utf-8",
            body: isGzipped ? payload.gzipped() : [try payload.text()],
            headers: isGzipped ? [("Content-Encoding", "gzip")] : [])
    }

    private func writePath(to bucket: Bucket) -> String {
        let name = percentEncoded(bucket.name)
        switch version {
        case .v1:
            let (database, policy) = bucket.databaseAndPolicy
            return
                "/write?db=\(percentEncoded(database))\(policy.map { "&rp=\(percentEncoded($0))" } ?? "")&precision=ns"
        case .v2:
            return "/api/v2/write?\(orgParameter)bucket=\(name)&precision=ns"
        case .v3:
            return "/api/v3/write_lp?db=\(name)&precision=nanosecond"
        }
    }

    private var orgParameter: String { upstream.org.map { "org=\(percentEncoded($0))&" } ?? "" }

    // MARK: Questions

    /// Something harmless that needs the right credentials.
    func probe() -> OutgoingRequest {
        switch version {
        case .v1: get("/query?q=SHOW%20DATABASES")
        case .v2: get("/api/v2/buckets?limit=1")
        case .v3: get("/ping")
        }
    }

    /// An empty write. It names no bucket, because InfluxDB 3 would create that.
    func writeToNoBucket() -> OutgoingRequest {
        post("/api/v2/write?\(orgParameter)precision=ns", type: "text/plain; charset=utf-8", body: [])
    }

    func organizationLookup() -> OutgoingRequest {
        get("/api/v2/orgs?org=\(percentEncoded(upstream.org ?? ""))")
    }

    /// It asks for one more value than the tag should have, which shows whether the list is whole.
    func values(at limit: TagLimit, in bucket: Bucket) -> OutgoingRequest {
        var request = query(
            "SHOW TAG VALUES ON \(quotedIdentifier(bucket.databaseAndPolicy.database))"
                + " FROM \(quotedIdentifier(limit.measurement)) WITH KEY = \(quotedIdentifier(limit.tag))"
                + " LIMIT \(limit.count + 1)")
        request.maxReplyBytes = TagLimit.maxListBytes
        return request
    }

    /// The statement names the retention policy itself.
    func select(_ statement: String, in bucket: Bucket) -> OutgoingRequest {
        var request = query(statement)
        request.url += "?db=\(percentEncoded(upstream.queryTarget(for: bucket).database))"
        return request
    }

    // MARK: Creating buckets. A retention of nil is for ever.

    func creation(ofDatabase name: String, retention: Duration?) -> OutgoingRequest {
        query(
            "CREATE DATABASE \(quotedIdentifier(name))"
                + (retention.map { " WITH DURATION \(hours($0))" } ?? ""))
    }

    func creation(ofPolicy name: String, on database: String, retention: Duration?) -> OutgoingRequest {
        query(
            "CREATE RETENTION POLICY \(quotedIdentifier(name)) ON \(quotedIdentifier(database))"
                + " DURATION \(retention.map(hours) ?? "INF") REPLICATION 1")
    }

    func creation(ofBucket bucket: Bucket, organizationID: String, retention: Duration?) -> OutgoingRequest {
        struct Rule: Encodable {
            var type = "expire"
            let everySeconds: Int64
        }
        struct NewBucket: Encodable {
            let orgID, name: String
            let retentionRules: [Rule]
        }
        let rules = retention.map { [Rule(everySeconds: $0.components.seconds)] } ?? []
        return post(
            "/api/v2/buckets",
            json: NewBucket(orgID: organizationID, name: bucket.name, retentionRules: rules))
    }

    func creation(ofVersion3Database bucket: Bucket, retention: Duration?) -> OutgoingRequest {
        var fields = ["db": bucket.name]
        fields["retention_period"] = retention.map(hours)
        return post("/api/v3/configure/database", json: fields)
    }

    private func hours(_ retention: Duration) -> String { "\(retention.components.seconds / 3600)h" }

    // MARK: HTTP

    private func get(_ path: String) -> OutgoingRequest {
        OutgoingRequest(
            url: upstream.url + path, headers: upstream.authorization, timeout: upstream.timeout,
            caFile: upstream.caFile)
    }

    private func post(
        _ path: String, type: String, body: [[UInt8]], headers: [(name: String, value: String)] = []
    ) -> OutgoingRequest {
        var request = get(path)
        (request.method, request.body) = ("POST", body)
        request.headers += [("Content-Type", type)] + headers
        return request
    }

    private func post(_ path: String, json value: some Encodable) -> OutgoingRequest {
        post(path, type: "application/json", body: [Array((try? JSONEncoder().encode(value)) ?? Data())])
    }

    private func query(_ statement: String) -> OutgoingRequest {
        post(
            "/query", type: "application/x-www-form-urlencoded",
            body: [Array("q=\(percentEncoded(statement))".utf8)])
    }
}
