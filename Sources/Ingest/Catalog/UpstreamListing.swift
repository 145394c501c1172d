import WeirConfig
import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform

/// A bucket, a database or a retention policy, as an upstream lists it.
struct ListedName: Sendable {
    let name: String
    /// The rest is known only for a retention policy.
    var duration = "0s"
    var shardGroupDuration = "168h0m0s"
    var isDefault = false
}

/// How to ask one upstream for one list, and how to read its answer.
struct UpstreamListing: Sendable {
    enum Subject: Hashable {
        case buckets
        /// Only InfluxDB 1.x has these.
        case policies(ofDatabase: Bucket)
    }

    /// Tells lists apart, and outlasts a reload that changes neither the upstream's name nor its address.
    struct Key: Hashable {
        let url: String
        let upstream: String
        let subject: Subject
    }

    static let timeout = Duration.seconds(3)
    private static let version2PageSize = 100

    let upstream: Upstream
    let subject: Subject

    var key: Key { Key(url: upstream.url, upstream: upstream.name, subject: subject) }

    /// Nil if the upstream has no such list. `offset` is the number of names that earlier pages gave.
    func request(offset: Int) -> OutgoingRequest? {
        let path: String
        switch (upstream.api, subject) {
        case (.v1, .buckets), (.weir, .buckets):
            path = "/query?q=SHOW%20DATABASES"
        case (.v1, .policies(let database)):
            // As a parameter, a client's name for a database cannot become part of the statement.
            path = "/query?q=SHOW%20RETENTION%20POLICIES&db=\(percentEncoded(database.name))"
        case (.v2, .buckets):
            path = "/api/v2/buckets?limit=\(Self.version2PageSize)&offset=\(offset)\(organizationParameter)"
        case (.v3, .buckets):
            path = "/api/v3/configure/database?format=json"
        default:
            return nil
        }
        return OutgoingRequest(
            url: upstream.url + path, headers: upstream.authorization + [("User-Agent", "weir-catalog")],
            timeout: Self.timeout, caFile: upstream.caFile)
    }

    /// Nil if the answer is not such a list.
    func page(in reply: Reply) -> (names: [ListedName], isLast: Bool)? {
        guard reply.isSuccess else { return nil }
        if upstream.api == .v2 {
            guard let buckets = (try? JSON.decode(Version2.self, from: reply.body))?.buckets else {
                return nil
            }
            return (buckets.map { ListedName(name: $0.name) }, buckets.count < Self.version2PageSize)
        }
        if upstream.api == .v3 {
            let rows = try? JSON.decode([[String: String]].self, from: reply.body)
            return rows.map { ($0.compactMap { $0["iox::database"] }.map { ListedName(name: $0) }, true) }
        }
        guard let result = (try? JSON.decode(Version1.self, from: reply.body))?.results.first else {
            return nil
        }
        // For a list of policies, an error means that the database is gone.
        guard result.error == nil || subject != .buckets else { return nil }
        return ((result.series?.first?.values ?? []).map(\.listed), true)
    }

    private var organizationParameter: String {
        guard let org = upstream.org else { return "" }
        let isID = org.count == 16 && org.allSatisfy(\.isHexDigit)
        return "&\(isID ? "orgID" : "org")=\(percentEncoded(org))"
    }

    private struct Version2: Decodable {
        struct Entry: Decodable { let name: String }
        let buckets: [Entry]
    }

    private struct Version1: Decodable {
        struct StatementResult: Decodable {
            let series: [Series]?
            let error: String?
        }

        struct Series: Decodable { let values: [Row]? }

        /// `[name]` for a database, or `[name, duration, shardGroupDuration, replicaN, default]`.
        struct Row: Decodable {
            var listed: ListedName

            init(from decoder: any Decoder) throws {
                var columns = try decoder.unkeyedContainer()
                listed = ListedName(name: try columns.decode(String.self))
                guard !columns.isAtEnd else { return }
                listed.duration = try columns.decode(String.self)
                listed.shardGroupDuration = try columns.decode(String.self)
                _ = try columns.decode(Int.self)
                listed.isDefault = try columns.decode(Bool.self)
            }
        }

        let results: [StatementResult]
    }
}
