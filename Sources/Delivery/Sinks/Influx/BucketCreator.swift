import FoundationEssentials
import WeirConfig
import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform

/// The exchanges behind `create_buckets`.
final class BucketCreator: Sendable {
    /// Forgetting a database costs one more request.
    private static let maxRemembered = 10_000

    private let requests: InfluxRequests
    private let logger: Logger
    /// InfluxDB 3's databases that are known to exist.
    private let existing = Locked<Set<Bucket>>([])

    init(requests: InfluxRequests, logger: Logger) { (self.requests, self.logger) = (requests, logger) }

    private var upstream: Upstream { requests.upstream }

    /// InfluxDB 3 creates a database at its first write, and Core can never give that one a retention period.
    func mustCreateBeforeWriting(to bucket: Bucket) -> Bool {
        requests.version == .v3 && upstream.retention[bucket.name] != nil
            && !existing.withLock { $0.contains(bucket) }
    }

    /// `then` gets `.stored` if the bucket now exists, and otherwise the failure.
    func create(_ bucket: Bucket, then: @escaping (Verdict) -> SinkStep) -> SinkStep {
        let retention = upstream.retention[bucket.name]
        func finish(with request: OutgoingRequest) -> SinkStep {
            .exchange(request) { [self] result in
                let verdict = Self.verdict(on: result)
                if (try? result.get().status) != 409 {
                    logger.info(
                        "asked an upstream to create a bucket",
                        ["upstream": upstream.name, "bucket": bucket.name])
                }
                if verdict == .stored { remember(bucket) }
                return then(verdict)
            }
        }

        switch requests.version {
        case .v1:
            let (database, policy) = bucket.databaseAndPolicy
            // A new database comes with the policy `autogen`, whichever of its buckets is written first.
            let own = (policy == "autogen" ? retention : nil) ?? upstream.retention[database]
            let first = requests.creation(ofDatabase: database, retention: own)
            guard let policy else { return finish(with: first) }
            // This fails if the database exists with another retention, and the policy is needed all the same.
            return .exchange(first) { [requests] _ in
                finish(with: requests.creation(ofPolicy: policy, on: database, retention: retention))
            }
        case .v2:
            return withOrganizationID(orElse: then) { [requests] id in
                finish(with: requests.creation(ofBucket: bucket, organizationID: id, retention: retention))
            }
        case .v3:
            return finish(with: requests.creation(ofVersion3Database: bucket, retention: retention))
        }
    }

    private func remember(_ bucket: Bucket) {
        existing.withLock { existing in
            if existing.count >= Self.maxRemembered { existing = [] }
            existing.insert(bucket)
        }
    }

    /// As on a write, an `org` of 16 hexadecimal digits is an ID, and any other is a name.
    private func withOrganizationID(
        orElse fail: @escaping (Verdict) -> SinkStep, _ next: @escaping (String) -> SinkStep
    ) -> SinkStep {
        struct Listing: Decodable {
            struct Organization: Decodable { let id: String }
            let orgs: [Organization]
        }
        let org = upstream.org ?? ""
        if org.utf8.count == 16, org.allSatisfy(\.isHexDigit) { return next(org) }
        return .exchange(requests.organizationLookup()) { result in
            let listing = try? JSONDecoder().decode(Listing.self, from: Data(result.get().body))
            if let id = listing?.orgs.first?.id { return next(id) }
            let verdict = Self.verdict(on: result)
            return fail(
                verdict == .stored ? .hold(.upstream, "the organization \"\(org)\" was not found") : verdict)
        }
    }

    private static func verdict(on result: Result<Reply, NoReply>) -> Verdict {
        if case .success(let reply) = result {
            if reply.status == 409 { return .stored }
            if let error = QueryResults(reply)?.error { return .hold(.bucket, error) }
        }
        return InfluxAnswer(result, to: .empty).verdict
    }
}
