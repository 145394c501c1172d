import FoundationEssentials
import WeirConfig
import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform

/// How each InfluxDB version is asked to do an errand.
extension Upstream {
    func request(for parcel: Parcel) throws(MalformedBytes) -> OutgoingRequest {
        switch parcel.errand {
        case .write(let payload):
            let isGzipped = compression == .gzip
            return post(
                writePath(to: parcel.bucket), type: "text/plain; charset=utf-8",
                body: isGzipped ? payload.gzipped() : [try payload.text()],
                headers: isGzipped ? [("Content-Encoding", "gzip")] : [])
        case .findOrganization:
            return get("/api/v2/orgs?org=\(percentEncoded(org ?? ""))")
        case .createBucket(let organizationID):
            return creation(of: parcel.bucket, organizationID: organizationID)
        }
    }

    func get(_ path: String) -> OutgoingRequest {
        OutgoingRequest(url: url + path, headers: authorization, timeout: timeout, caFile: caFile)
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
        switch api {
        case .v1, .file:
            let (database, policy) = bucket.databaseAndPolicy
            return
                "/write?db=\(percentEncoded(database))\(policy.map { "&rp=\(percentEncoded($0))" } ?? "")&precision=ns"
        case .v2:
            return
                "/api/v2/write?\(org.map { "org=\(percentEncoded($0))&" } ?? "")bucket=\(name)&precision=ns"
        case .v3:
            return "/api/v3/write_lp?db=\(name)&precision=nanosecond"
        }
    }

    private func creation(of bucket: Bucket, organizationID: String?) -> OutgoingRequest {
        func json(_ value: some Encodable) -> [UInt8] { Array((try? JSONEncoder().encode(value)) ?? Data()) }
        switch api {
        case .v1, .file:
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

    private var basicCredentials: String? {
        guard username != nil || password != nil else { return nil }
        return Data("\(username ?? ""):\(password?.reveal() ?? "")".utf8).base64EncodedString()
    }

    private var authorization: [(name: String, value: String)] {
        if let token { return [("Authorization", "\(api == .v3 ? "Bearer" : "Token") \(token.reveal())")] }
        return basicCredentials.map { [("Authorization", "Basic \($0)")] } ?? []
    }

    /// An upstream's words, cut to a length fit for a log, and without any credential that it echoed.
    func presentable(_ words: String) -> String {
        let longest = 1000
        let secrets = [token, password, basicCredentials.map { Secret($0) }].compactMap { $0 }
        let start = String(decoding: words.utf8.prefix(8 * longest), as: UTF8.self)
        let safe = secrets.reduce(start) { $1.redacting($0) }
        return safe.utf8.count > longest
            ? String(decoding: safe.utf8.prefix(longest), as: UTF8.self) + "…" : safe
    }
}

extension Bucket {
    fileprivate var databaseAndPolicy: (database: String, policy: String?) {
        let parts = name.utf8.split(
            separator: UInt8(ascii: "/"), maxSplits: 1, omittingEmptySubsequences: false
        )
        .map { String(decoding: $0, as: UTF8.self) }
        return (parts.first ?? name, parts.dropFirst().first { !$0.isEmpty })
    }
}

/// Clients choose bucket names, so one must stay a name in InfluxQL.
private func quotedIdentifier(_ name: String) -> String {
    let escaped = name.unicodeScalars.map {
        $0 == "\n" ? "\\n" : $0 == "\"" || $0 == "\\" ? "\\\($0)" : String($0)
    }
    return "\"\(escaped.joined())\""
}

/// The id in InfluxDB 2's answer to `findOrganization`.
func organizationID(in reply: Reply) -> String? {
    struct Listing: Decodable {
        struct Organization: Decodable { let id: String }
        let orgs: [Organization]
    }
    return (try? JSONDecoder().decode(Listing.self, from: Data(reply.body)))?.orgs.first?.id
}
