import WeirConfig
import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform

/// InfluxDB, and the servers that take its write routes.
struct InfluxSink: Sink {
    private let requests: InfluxRequests
    private let createsBuckets: Bool

    init(_ upstream: Upstream, version: InfluxRequests.Version) {
        requests = InfluxRequests(upstream: upstream, version: version)
        createsBuckets = upstream.createBuckets
    }

    var takesUnsignedAsIntegers: Bool { requests.version == .v1 }

    func write(_ request: UpstreamRequest) -> SinkStep {
        if let database = request.bucket.databaseIfExplicitAutogen {
            // Clients send `rp=autogen` by default, also to databases that have no such policy.
            return send(request.to(Bucket("\(database)/autogen"))) { _ in write(request.to(database)) }
        }
        return send(request) { message in
            guard createsBuckets else { return .finished(.hold(.bucket, message)) }
            // Whatever comes of creating it, the next write shows whether the bucket is there.
            return createBucket(for: request) { failure in
                send(request) { message in
                    .finished(.hold(.bucket, message + (failure.map { "; creating it failed: \($0)" } ?? "")))
                }
            }
        }
    }

    func probe() -> SinkStep {
        .exchange(requests.probe()) { result in
            // A token that may only write is known to the upstream, and that is enough.
            if case .success(let reply) = result, reply.status == 403, !reply.isWebPage {
                return .finished(.stored)
            }
            return .finished(InfluxAnswer(result, to: .empty).verdict)
        }
    }

    private func send(_ request: UpstreamRequest, ifBucketIsMissing: @escaping (String) -> SinkStep)
        -> SinkStep
    {
        exchange(request.payload, of: request) { answer in
            switch answer {
            case .noSuchBucket(let message):
                ifBucketIsMissing(message)
            case .verdict(.rejected(let rejection)) where !rejection.isAboutData && !request.isPartOfSearch:
                checkWithEmptyWrite(answer.verdict, of: request)
            case .verdict(.tooLarge) where !request.isPartOfSearch:
                checkWithEmptyWrite(answer.verdict, of: request)
            case .verdict(let verdict):
                .finished(verdict)
            }
        }
    }

    /// Something that refuses even an empty write is not refusing the lines.
    private func checkWithEmptyWrite(_ verdict: Verdict, of request: UpstreamRequest) -> SinkStep {
        exchange(.empty, of: request) { answer in
            switch answer.verdict {
            case .stored: .finished(verdict)
            // InfluxDB 3 rejects an empty write, but says that it is for being empty.
            case .rejected(let rejection) where rejection.isAboutData: .finished(verdict)
            case .rejected, .tooLarge:
                .finished(.hold(.bucket, "even an empty write is refused: \(verdict.errorMessage ?? "")"))
            case .retry, .timedOut, .hold: .finished(answer.verdict)
            }
        }
    }

    private func exchange(
        _ payload: Payload, of request: UpstreamRequest, then: @escaping (InfluxAnswer) -> SinkStep
    ) -> SinkStep {
        guard let write = try? requests.write(payload, to: request.bucket) else { return .finished(.damaged) }
        return .exchange(write) { then(InfluxAnswer($0, to: payload)) }
    }

    /// `then` gets the error message, if there is one.
    private func createBucket(for request: UpstreamRequest, then: @escaping (String?) -> SinkStep) -> SinkStep
    {
        func create(organizationID: String?) -> SinkStep {
            .exchange(requests.creation(of: request.bucket, organizationID: organizationID)) {
                then(InfluxAnswer($0, to: .empty).verdict.errorMessage)
            }
        }
        guard requests.version == .v2 else { return create(organizationID: nil) }
        // InfluxDB 2 creates a bucket under its organization's id, which has to be looked up.
        return .exchange(requests.organizationLookup()) { result in
            guard let id = (try? result.get()).flatMap(organizationID) else {
                return then(InfluxAnswer(result, to: .empty).verdict.errorMessage)
            }
            return create(organizationID: id)
        }
    }
}
