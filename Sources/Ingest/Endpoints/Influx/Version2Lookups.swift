import WeirConfig
import WeirHTTP
import WeirLineProtocol
import WeirPlatform

/// The answer to `GET /api/v2/orgs`. weir ignores organizations, so whichever one is asked for exists.
struct Organization {
    let id: String
    private let name: String

    init(_ query: Parameters) {
        name = query.text(of: "org") ?? "weir"
        id = query.text(of: "orgID") ?? stableID(of: name)
    }

    var response: Response {
        let organization = #"{"id":\#(JSON.quoted(id)),"name":\#(JSON.quoted(name)),"status":"active"}"#
        return listResponse("orgs", entries: [organization])
    }
}

/// `GET /api/v2/buckets`.
struct BucketsCall: StartUpCall {
    let errorFormat = InfluxAPI.v2
    private let organizationID: String
    private let namesOrganization: Bool
    private let name: Bucket?
    private let id: String?
    /// Paging.
    private let after: String?
    private let offset: Int
    private let limit: Int

    init(_ query: Parameters) {
        organizationID = Organization(query).id
        namesOrganization = query.text(of: "org") != nil || query.text(of: "orgID") != nil
        name = query["name"].flatMap { $0.isEmpty ? nil : Bucket($0.text) }
        (id, after) = (query.text(of: "id"), query.text(of: "after"))
        offset = query["offset"]?.decimalValue ?? 0
        limit = query["limit"]?.decimalValue ?? .max
    }

    func plan(form: Parameters, token: Token, used: UsedBuckets) -> StartUpPlan {
        let parts = name.flatMap { $0.isValidName ? $0.databaseAndPolicy : nil }
        return .lookUp(
            policiesOf: parts.flatMap { $0.policy == nil ? nil : [Bucket($0.database)] } ?? [], then: response
        )
    }

    private func response(for known: KnownBuckets) -> Response {
        var buckets = (name.map { known.contains($0) ? [$0] : [] } ?? known.buckets)[...]
        // InfluxDB 2 answers a search with an empty list, but a name within an organization with 404.
        if let name, buckets.isEmpty, namesOrganization {
            let message = "bucket \"\(name.name.showingInvisibles)\" not found"
            return InfluxAPI.v2.response(for: RequestError(404, .noUpstream, message))
        }
        if let id { buckets = buckets.filter { stableID(of: $0.name) == id }[...] }
        if let after { buckets = buckets.drop { stableID(of: $0.name) != after }.dropFirst() }
        let entries = buckets.dropFirst(offset).prefix(limit).map { bucket in
            #"{"id":"\#(stableID(of: bucket.name))","orgID":\#(JSON.quoted(organizationID)),"type":"user","#
                + #""name":\#(JSON.quoted(bucket.name)),"retentionRules":[],"labels":[]}"#
        }
        return listResponse("buckets", entries: entries)
    }
}

private func listResponse(_ resource: String, entries: [String]) -> Response {
    let json =
        #"{"links":{"self":"/api/v2/\#(resource)"},"\#(resource)":[\#(entries.joined(separator: ","))]}"#
    return .influx(status: 200, json: Array(json.utf8))
}

/// Sixteen hexadecimal digits, as InfluxDB's ids are, and the same on every replica and after a restart.
private func stableID(of name: String) -> String {
    let bytes = Array(name.utf8)
    return String(hash64(bytes.span, seed: 0) | 1 << 63, radix: 16)
}

extension Parameters {
    /// Nil if absent or empty. It is cut short, since it is repeated for each entry of an answer.
    fileprivate func text(of name: StaticString) -> String? {
        self[name].flatMap { $0.isEmpty ? nil : $0.prefix(255).text }
    }
}
