import WeirConfig
import WeirHTTP
import WeirLineProtocol
import WeirPlatform
import WeirRouting
import WeirSpool

/// Takes one write through its stages: receive, open, decompress, admit, decode, store, respond.
///
/// Opening, decompressing and decoding go a slice at a time, and the loop serves other requests between slices.
/// Everything that the write holds is charged to its token's memory as it grows.
final class WriteExchange: Exchange {
    /// A body up to this size is processed as soon as it arrives. Larger ones queue, so that many of them
    /// cannot make one iteration of the loop long.
    private static let immediateBytes = 16 << 10
    private static let sliceBytes = 64 << 10

    /// A write that the rate limits have admitted, partway through its body.
    private struct Decoding {
        var decoder: any BodyDecoder
        var pipeline: WritePipeline

        var heldBytes: Int { decoder.heldBytes + pipeline.results.heldBytes }

        mutating func decodeSlice(of body: Span<UInt8>, sliceBytes: Int) throws(RequestError)
            -> WritePipeline.Progress
        {
            try decoder.decodeSlice(of: body, sliceBytes: sliceBytes, into: &pipeline)
        }
    }

    private let loop: IngestLoop
    private let options: WriteOptions
    private let style: ResponseStyle
    private let startedAt: Instant
    private let arrivalNanoseconds: Int64
    private var target: WriteTarget
    private var body: RequestBody
    private var quota: WriteQuota
    private var responder: Responder?
    /// Set once the body is decoded.
    private var results = WriteResults()
    private(set) var isWaitingForTurn = false

    init(
        _ body: consuming RequestBody, to target: WriteTarget, _ options: consuming WriteOptions,
        quota: consuming WriteQuota, style: ResponseStyle, at now: Instant, on loop: IngestLoop
    ) {
        self.body = body
        self.options = options
        self.quota = quota
        (self.target, self.style, self.startedAt, self.loop) = (target, style, now, loop)
        arrivalNanoseconds = loop.shared.time.wallNanoseconds
    }

    private var now: Instant { loop.shared.time.now }

    var owner: Owner? { Owner(target.token.account) }

    // MARK: Receiving

    func receive(_ piece: Span<UInt8>) -> Response? {
        do {
            try body.append(piece)
            try quota.hold(bytes: body.heldBytes)
            return nil
        } catch {
            return abandon(with: error)
        }
    }

    func fail(_ failure: RequestFailure) -> Response {
        (responder, isWaitingForTurn) = (nil, false)
        return abandon(with: RequestError(failure))
    }

    func finish(_ responder: Responder) { start(responder, unbuffered: Span()) }

    func finish(with lastPiece: Span<UInt8>, _ responder: Responder) {
        guard lastPiece.count <= Self.immediateBytes, body.canDecodeInPlace(lastPiece) else {
            return receiveThenFinish(lastPiece, responder)
        }
        start(responder, unbuffered: lastPiece)
    }

    // MARK: Decoding

    private func start(_ responder: Responder, unbuffered: Span<UInt8>) {
        self.responder = responder
        guard !body.isSealed else { return startOpening() }
        guard body.heldBytes <= Self.immediateBytes else { return continueLater(nil) }
        advance(nil, unbuffered: unbuffered, sliceBytes: Self.immediateBytes)
    }

    /// Even a short sealed body queues, since its key agreement takes as long as a large slice.
    private func startOpening() {
        do {
            try quota.admitSealed(bytes: body.heldBytes, at: now)
            continueLater(nil)
        } catch {
            respond(abandon(with: error))
        }
    }

    private func continueLater(_ decoding: consuming Decoding?) {
        // It is moved, since a second reference would make each slice copy all the lines so far.
        var waiting = consume decoding
        isWaitingForTurn = true
        loop.slices.schedule(for: Owner(target.token.account)) { [self] in
            guard isWaitingForTurn else { return }
            isWaitingForTurn = false
            advance(waiting.take(), unbuffered: Span(), sliceBytes: Self.sliceBytes)
        }
    }

    /// Does one slice of work, and then stores the write or schedules the next slice. Unless it is empty,
    /// `unbuffered` is the whole body, still in the connection's read buffer.
    private func advance(_ begun: consuming Decoding?, unbuffered: Span<UInt8>, sliceBytes: Int) {
        do throws(RequestError) {
            guard try prepareBody(sliceBytes: sliceBytes) else { return continueLater(nil) }
            let buffered = body.bytes
            let bytes = unbuffered.isEmpty ? buffered.span : unbuffered
            var decoding = if let begun = begun.take() { begun } else { try admit(bytes) }
            let progress = try decoding.decodeSlice(of: bytes, sliceBytes: sliceBytes)
            if quota.rates != nil {
                quota.charge(convertedBytes: decoding.decoder.convertedBytes, at: startedAt)
            }
            switch progress {
            case .tooLarge:
                throw target.token.sizes.rewritten.error
            case .unfinished:
                // The connection is about to reuse its read buffer.
                if !unbuffered.isEmpty { try body.append(unbuffered) }
                try quota.hold(bytes: body.heldBytes + decoding.heldBytes)
                continueLater(consume decoding)
            case .finished:
                try quota.hold(bytes: body.heldBytes + decoding.heldBytes)
                results = decoding.pipeline.finish()
                try store(key: idempotencyKey(of: bytes))
            }
        } catch {
            respond(abandon(with: error))
        }
    }

    private func prepareBody(sliceBytes: Int) throws(RequestError) -> Bool {
        guard !body.isPrepared else { return true }
        do {
            let isPrepared = try body.prepareSlice(sliceBytes: sliceBytes, pool: loop.inflaters)
            try quota.hold(bytes: body.heldBytes)
            if isPrepared, let key = options.bodyKey {
                loop.shared.openedBodies.withLock { $0[key, default: 0] += 1 }
            }
            return isPrepared
        } catch {
            // Otherwise a token could make weir decompress without limit, as long as each body failed.
            quota.charge(Cost(points: 0, bytes: body.bytes.count), at: now)
            throw error
        }
    }

    /// Fixes the configuration that the write follows, and charges its rate limits.
    private func admit(_ bytes: Span<UInt8>) throws(RequestError) -> Decoding {
        if target.token.configurationVersion != loop.shared.configurationVersion {
            target = try target.resolved(in: loop.configuration)
            quota.rates = target.token.rates
        }
        let (token, decoder) = (target.token, target.decoder)
        if quota.rates != nil {
            try quota.admit(Cost(points: decoder.estimatedPoints(in: bytes), bytes: bytes.count), at: now)
        }
        let request = WriteRequest(
            routes: target.routes, ruleGeneration: token.ruleGeneration,
            precision: target.parameters.precision, arrival: arrivalNanoseconds, now: startedAt,
            client: quota.client,
            sentAt: options.sentAt, headerTags: options.headerTags, isDryRun: options.isDryRun,
            isTapped: token.account.taps.isWatched)
        let pipeline = WritePipeline(
            request, rules: token.rules, maxOutputBytes: token.sizes.rewritten.bytes,
            workspace: loop.workspace)
        return Decoding(decoder: decoder, pipeline: consume pipeline)
    }

    // MARK: Storing

    private var storesValidLines: Bool { target.parameters.acceptsPartial || results.rejected == 0 }

    private func store(key: IdempotencyKey?) throws(RequestError) {
        quota.settle(points: results.accepted + results.rejected + results.filtered, at: now)
        body.discard()
        quota.release(keepingBytes: results.heldBytes)
        guard !options.isDryRun else { return respondToDryRun() }
        guard !loop.shared.isDraining else { throw .draining }

        // With a key, the spool is asked even so: this may repeat a write whose lines are now too old.
        // So it is for an edge, whose refused lines need receipts too.
        guard (storesValidLines && results.accepted > 0) || key != nil || results.forwarded != nil else {
            return respondWithResults()
        }
        if let stored = target.explicitAutogen {
            for index in results.outputs.indices
            where results.outputs[index].route.bucket == target.routes.bucket {
                results.outputs[index].route.bucket = stored
            }
        }
        let outputs = target.token.account.taps.isWatched ? results.outputs : results.takeOutputs()
        if let forwarded = results.forwarded {
            var submission = Submission(parts: consume outputs)
            submission.receipts = forwarded.receipts(token: target.token.settings.name)
            return loop.coalescer.addAlone(submission, for: self)
        }
        loop.coalescer.add(storesValidLines ? consume outputs : [], key: key, for: self)
    }

    /// Whether the rollup, an alert or a hub may count some of the points.
    private var isCounted: Bool {
        target.token.forwardsToHub || results.outputs.contains { $0.rollupPoints > 0 || $0.route.isWatched }
    }

    private func idempotencyKey(of bytes: Span<UInt8>) -> IdempotencyKey? {
        let needsBodyKey = target.recognizesRepeatedBodies && isCounted
        guard options.idempotencyKey != nil || needsBodyKey else { return nil }
        let bucket = Array(target.routes.bucket.name.utf8)
        let (token, fingerprint) = (
            target.token.settings.name, hash64(bytes, seed: hash64(bucket.span, seed: 0))
        )
        guard let key = options.idempotencyKey else { return IdempotencyKey(token: token, body: fingerprint) }
        return IdempotencyKey(
            token: token, key: key.span, fingerprint: fingerprint,
            status: results.rejected == 0 ? 204 : 400)
    }

    // MARK: Responding

    /// Called on the write's loop once the spool has stored or refused it.
    func complete(with outcome: WriteOutcome) {
        switch outcome {
        case .stored: respondWithResults()
        case .repeated(let status): respondToRepeat(hadRejections: status != 204)
        case .keyConflict: respond(abandon(with: .keyConflict))
        case .overtaken: respond(abandon(with: .overtaken))
        case .refused(let refusal): respond(abandon(with: RequestError(refusal)))
        }
    }

    private func respondWithResults() {
        let isStored = storesValidLines
        var results = exchange(&results, with: WriteResults())
        results.settleClaims(isStored: isStored)
        target.token.recorder.record(results, isStored: isStored, from: quota.client, startedAt: startedAt)
        if !target.isInCatalog, isStored, results.accepted > 0 {
            loop.shared.catalog.used.noteWritten(target.routes.bucket, by: target.token.settings.name)
            target.isInCatalog = true
        }
        if options.isSealed { results.removeContent() }
        var response =
            results.rejected == 0 && results.forwarded == nil
            ? target.success : target.endpoint.response(forRejectionsIn: results, isStored: isStored)
        // A long list of refused lines stays charged to the token until the edge has read it.
        if results.forwarded != nil { response.streamBodyIfLong(keepingAlive: self) }
        if results.timeFieldsRemoved > 0 { response.addHeader("Weir-Warning", timeFieldWarning) }
        respond(style.finished(response))
    }

    private func respondToRepeat(hadRejections: Bool) {
        results.settleClaims(isStored: false)
        target.token.recorder.recordRequestOnly(startedAt: startedAt)
        if options.isSealed { results.removeContent() }
        if !hadRejections {
            respond(style.finished(target.success))
        } else if results.rejected > 0 {
            respond(style.finished(target.endpoint.response(forRejectionsIn: results, isStored: true)))
        } else {
            respond(style.response(for: .repeated))
        }
    }

    private func respondToDryRun() {
        target.token.recorder.recordRequestOnly(startedAt: startedAt)
        if options.isSealed { results.removeContent() }
        let report =
            options.isSealed
            ? DryRunReport(errorsOf: results) : DryRunReport(results, storesValidLines: storesValidLines)
        // The lines stay charged to the token until the client has read them.
        var response = report.response(keepingAlive: self)
        if results.timeFieldsRemoved > 0 { response.addHeader("Weir-Warning", timeFieldWarning) }
        respond(style.finished(response))
    }

    /// Frees what the write holds, counts the error, and returns the response to it.
    private func abandon(with error: RequestError) -> Response {
        // At once, or writes that run short of memory together would all fail, where one could go on.
        body.discard()
        results = WriteResults()
        quota.release(keepingBytes: 0)
        target.token.recorder.record(error, from: quota.client, startedAt: startedAt)
        return style.response(for: options.isSealed ? error.withoutContent : error)
    }

    private func respond(_ response: Response) { responder.take()?.respond(response) }
}
