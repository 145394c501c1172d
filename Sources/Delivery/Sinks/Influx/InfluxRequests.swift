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

    func organizationLookup() -> OutgoingRequest {
        get("/api/v2/orgs?org=\(percentEncoded(upstream.org ?? ""))")
    }

    /// Something harmless that needs the right credentials.
    func probe() -> OutgoingRequest {
        switch version {
        case .v1: get("/query?q=SHOW%20DATABASES")
        case .v2: get("/api/v2/buckets?limit=1")
        case .v3: get("/ping")
        }
    }

    private func get(_ path: String) -> OutgoingRequest {
        OutgoingRequest(
            url: upstream.url + path, headers: authorization, timeout: upstream.timeout,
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

    private func writePath(to bucket: Bucket) -> String {
        let name = percentEncoded(bucket.name)
        switch version {
        case .v1:
            let (database, policy) = bucket.databaseAndPolicy
            return
                "/write?db=\(percentEncoded(database))\(policy.map { "&rp=\(percentEncoded($0))" } ?? "")&precision=ns"
        case .v2:
            return
                "/api/v2/write?\(upstream.org.map { "org=\(percentEncoded($0))&" } ?? "")bucket=\(name)&precision=ns"
        case .v3:
            return "/api/v3/write_lp?db=\(name)&precision=nanosecond"
        }
    }

    func creation(of bucket: Bucket, organizationID: String?) -> OutgoingRequest {
        func json(_ value: some Encodable) -> [UInt8] { Array((try? JSONEncoder().encode(value)) ?? Data()) }
        switch version {
        case .v1:
            let (database, policy) = bucket.databaseAndPolicy
            var query = "CREATE DATABASE \(quotedIdentifier(database))"
            if let policy {
                query +=
                    "; CREATE RETENTION POLICY \(quotedIdentifier(policy)) ON \(quotedIdentifier(database))"
                query += " DURATION INF REPLICATION 1"
            }
            return post(
                "/query", type: "application/x-www-form-urlencoded",
                body: [Array("q=\(percentEncoded(query))".utf8)])
        case .v2:
            struct NewBucket: Encodable {
                let orgID: String?
                let name: String
                var retentionRules: [String] = []
            }
            return post(
                "/api/v2/buckets", type: "application/json",
                body: [json(NewBucket(orgID: organizationID, name: bucket.name))])
        case .v3:
            return post(
                "/api/v3/configure/database", type: "application/json", body: [json(["db": bucket.name])])
        }
    }

    private var authorization: [(name: String, value: String)] {
        if let token = upstream.token {
            return [("Authorization", "\(version == .v3 ? "Bearer" : "Token") \(token.reveal())")]
        }
        return upstream.basicCredentials.map { [("Authorization", "Basic \($0)")] } ?? []
    }
}

/// Clients choose bucket names, so one must stay a name in InfluxQL.
private func quotedIdentifier(_ name: String) -> String {
    let escaped = name.unicodeScalars.map {
        $0 == "\n" ? "\\n" : $0 == "\"" || $0 == "\\" ? "\\\($0)" : String($0)
    }
    return "\"\(escaped.joined())\""
}

/// The id in InfluxDB 2's answer to `organizationLookup`.
func organizationID(in reply: Reply) -> String? {
    struct Listing: Decodable {
        struct Organization: Decodable { let id: String }
        let orgs: [Organization]
    }
    return (try? JSONDecoder().decode(Listing.self, from: Data(reply.body)))?.orgs.first?.id
}
