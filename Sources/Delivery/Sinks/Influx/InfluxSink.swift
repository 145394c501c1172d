import WeirConfig
import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform

/// InfluxDB, and the servers that take its write routes.
struct InfluxSink: Sink {
    private let requests: InfluxRequests
    /// Nil without `create_buckets`.
    private let creator: BucketCreator?

    init(_ upstream: Upstream, version: InfluxRequests.Version, logger: Logger) {
        requests = InfluxRequests(upstream: upstream, version: version)
        creator = upstream.createBuckets ? BucketCreator(requests: requests, logger: logger) : nil
    }

    var takesUnsignedAsIntegers: Bool { requests.version == .v1 }

    func write(_ request: UpstreamRequest) -> SinkStep {
        if let database = request.bucket.databaseIfExplicitAutogen {
            // Clients send `rp=autogen` by default, also to databases that have no such policy.
            return send(request.to(Bucket("\(database)/autogen"))) { _ in write(request.to(database)) }
        }
        guard let creator, creator.mustCreateBeforeWriting(to: request.bucket) else {
            return sendCreatingIfMissing(request)
        }
        return creator.create(request.bucket) { creation in
            switch creation {
            case .stored:
                sendCreatingIfMissing(request)
            case .retry, .timedOut, .hold(.upstream, _):
                .finished(creation)
            case .hold(.bucket, _), .tooLarge, .rejected, .storedExcept:
                .finished(
                    .hold(.bucket, "creating it with its retention failed: \(creation.errorMessage ?? "")"))
            }
        }
    }

    func probe() -> SinkStep {
        .exchange(requests.probe()) { result in
            switch try? result.get() {
            // A token that may only write is known to the upstream, and that is enough.
            case let reply? where reply.status == 403 && !reply.isWebPage:
                .finished(.stored)
            // Many servers take 2.x's writes, but have none of its other routes.
            case let reply? where requests.version == .v2 && [400, 404, 405, 501].contains(reply.status):
                probeWriteRoute()
            default:
                .finished(InfluxAnswer(result, to: .empty).verdict)
            }
        }
    }

    /// A server that complains only of the missing bucket or lines has the route, and took the credentials.
    private func probeWriteRoute() -> SinkStep {
        .exchange(requests.writeToNoBucket()) { result in
            if case .success(let reply) = result, (400..<500).contains(reply.status), reply.status != 401 {
                let body = ErrorBody(reply)
                let isUnknownComplaint = reply.status == 400 && body.isJSON && body.meaning == nil
                if isUnknownComplaint || body.meaning == .missingBucket || body.meaning == .unusableBucket {
                    return .finished(.stored)
                }
            }
            return .finished(InfluxAnswer(result, to: .empty).verdict)
        }
    }

    private func sendCreatingIfMissing(_ request: UpstreamRequest) -> SinkStep {
        send(request) { message in
            guard let creator else { return .finished(.hold(.bucket, message)) }
            // Whatever comes of creating it, the next write shows whether the bucket is there.
            return creator.create(request.bucket) { creation in
                send(request) { message in
                    let failure = creation.errorMessage.map { "; creating it failed: \($0)" }
                    return .finished(.hold(.bucket, message + (failure ?? "")))
                }
            }
        }
    }

    private func send(_ request: UpstreamRequest, ifBucketIsMissing: @escaping (String) -> SinkStep)
        -> SinkStep
    {
        exchange(request.payload, of: request) { answer in
            switch answer {
            case .noSuchBucket(let message):
                ifBucketIsMissing(message)
            case .atTagLimit(let limit, let rejection) where limit.isWorthListing(for: request):
                findNewValues(at: limit, in: request, after: rejection)
            case .verdict(.rejected(let rejection)) where !rejection.isAboutData && !request.isPartOfSearch:
                checkWithEmptyWrite(answer.verdict, of: request)
            // A search gathers its own evidence about a single line.
            case .verdict(.tooLarge) where !request.isPartOfSearch || request.payload.lines.count > 1:
                checkWithEmptyWrite(answer.verdict, of: request)
            case .verdict, .atTagLimit:
                .finished(answer.verdict)
            }
        }
    }

    /// If the values cannot be read, the rejection stands as it is, and the batch is bisected.
    private func findNewValues(
        at limit: TagLimit, in request: UpstreamRequest, after rejection: UpstreamRejection
    )
        -> SinkStep
    {
        .exchange(requests.values(at: limit, in: request.bucket)) { result in
            guard case .success(let reply) = result else { return .finished(.rejected(rejection)) }
            // The list may be megabytes of JSON.
            return .blocking {
                var rejection = rejection
                rejection.clue = limit.rejectedLines(of: request.payload, listing: reply)
                return .rejected(rejection)
            }
        }
    }

    /// Something that refuses even an empty write is not refusing the lines.
    private func checkWithEmptyWrite(_ verdict: Verdict, of request: UpstreamRequest) -> SinkStep {
        exchange(.empty, of: request) { answer in
            switch answer.verdict {
            case .stored: .finished(verdict)
            case .rejected, .storedExcept, .tooLarge:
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
}
