import Foundation

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

extension WeirClient {
    /// A span of work that is being timed. Stopping it records one point; dropping it records none.
    public final class Trace: Sendable {
        private let client: WeirClient
        private let request: URLRequest?
        private let startedAt = uptime()
        /// What the app has set. Nil once stopped, and for what is not to be measured.
        private let custom: Locked<Point?>

        init(client: WeirClient, point: Point?, request: URLRequest?) {
            self.client = client
            self.request = request
            custom = Locked(point)
        }

        /// Adds a tag, or replaces one that the trace would set.
        public func setTag(_ name: String, _ value: String) {
            custom.withLock { $0?.tags[name] = value }
        }

        /// Adds a field, or replaces one that the trace would set.
        public func setField(_ name: String, _ value: any FieldValueConvertible) {
            custom.withLock { $0?.fields[name] = value }
        }

        /// Records the point, unless `error` is a cancellation. Only the first call counts.
        ///
        /// An error that comes with a good response is taken as the app's failure to decode it.
        public func stop(response: URLResponse? = nil, data: Data? = nil, error: (any Error)? = nil) {
            stop(TraceOutcome(response: response, body: data, error: error), at: uptime())
        }

        func stop(_ outcome: TraceOutcome, at time: TimeInterval) {
            let taken = custom.withLock { point in
                defer { point = nil }
                return point
            }
            guard let custom = taken, outcome.error?.isCancellation != true, client.inbox.isRecording
            else { return }
            var point = Point(custom.measurement, tags: custom.tags, fields: ["duration": time - startedAt])
            outcome.describe(in: &point, request: request, paths: client.pathTemplates)
            point.tags.merge(custom.tags) { $1 }
            point.fields.merge(custom.fields) { $1 }
            client.record(point)
        }
    }

    /// Starts timing any work, for a point of `measurement` with the fields `duration` and `ok`.
    public func start(_ measurement: String, tags: [String: String] = [:]) -> Trace {
        Trace(client: self, point: Point(measurement, tags: tags, fields: [:]), request: nil)
    }

    /// Starts timing a request that something else sends, for a point of `APIHealth`.
    ///
    /// The client's own uploads give no point, so an interceptor may pass it every request.
    public func start(_ request: URLRequest) -> Trace {
        let point = endpoint.matches(request.url) ? nil : Point("APIHealth", fields: [:])
        return Trace(client: self, point: point, request: request)
    }

    /// Does what `URLSession.data(for:)` does, and records how it went as a point of `APIHealth`.
    ///
    /// The session is the one given here, or else `Options.session`, or else the shared one.
    public func data(for request: URLRequest, using session: URLSession? = nil) async throws
        -> (Data, URLResponse)
    {
        try await data(for: request, using: session) { ($0, $1) }
    }

    /// Also decodes the answer, so that one which the app cannot read counts as a failure.
    ///
    /// `decode` runs off the caller's actor, and the time that it takes is not part of the duration.
    public func data<Value>(
        for request: URLRequest, using session: URLSession? = nil,
        decode: @Sendable (Data, URLResponse) throws -> Value
    ) async throws -> Value {
        let session = session ?? self.session ?? .shared
        let wireBytes = Locked<WireBytes?>(nil)
        let trace = start(request)
        var outcome = TraceOutcome()
        var answeredAt: TimeInterval?
        defer {
            outcome.wireBytes = wireBytes.withLock { $0 }
            trace.stop(outcome, at: answeredAt ?? uptime())
        }
        do {
            let (body, response) = try await OperatingSystem.load(request, in: session, wireBytes: wireBytes)
            answeredAt = uptime()
            outcome = TraceOutcome(response: response, body: body)
            return try decode(body, response)
        } catch {
            outcome.error = error
            outcome.failedToDecode = answeredAt != nil
            throw error
        }
    }
}
