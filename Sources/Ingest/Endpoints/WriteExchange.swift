import WeirConfig
import WeirHTTP
import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// One write, from its first byte to its answer: receive, inflate, admit, scan, store.
///
/// Inflating and scanning go a slice at a time, and the loop serves others between slices. Everything
/// that the write holds is charged to its token's memory as it grows.
final class WriteExchange: Exchange {
    /// Up to this size a body is dealt with as it arrives. Larger ones queue, so that many of them
    /// cannot make one iteration long.
    private static let promptBytes = 16 << 10
    private static let sliceBytes = 64 << 10
    /// An allowance for this object.
    private static let ownBytes = 1 << 10

    private let handler: ClientHandler
    private let options: WriteOptions
    private let client: IPAddress
    private let style: AnswerStyle
    private let startedAt: Instant
    private let arrival: Int64
    private var target: WriteTarget
    private var body: WriteBody
    private var memory: Reservation
    private var responder: Responder?
    /// Set while the spool decides.
    private var results = LineResults()
    /// The points that the write was charged when it was admitted.
    private var estimatedPoints = 0

    init(
        _ body: consuming WriteBody, to target: WriteTarget, _ options: consuming WriteOptions,
        from client: IPAddress,
        style: AnswerStyle, at now: Instant, handler: ClientHandler
    ) {
        self.body = body
        self.options = options
        (self.target, self.client, self.style, self.startedAt, self.handler) = (
            target, client, style, now, handler
        )
        arrival = handler.intake.time.wallNanoseconds
        memory = Reservation(from: target.writer.account.memory)
    }

    func receive(_ piece: Span<UInt8>) -> Response? {
        do {
            try body.append(piece)
            try chargeMemory(lineBytes: 0)
            return nil
        } catch {
            return response(refusing: error)
        }
    }

    func fail(_ failure: RequestFailure) -> Response { response(refusing: RequestRefusal(failure)) }

    func finish(_ responder: Responder) {
        self.responder = responder
        guard body.heldBytes <= Self.promptBytes else { return continueLater() }
        work(on: nil, sliceBytes: Self.promptBytes)
    }

    func finish(with lastPiece: Span<UInt8>, _ responder: Responder) {
        guard lastPiece.count <= Self.promptBytes, body.takeInPlace(lastPiece) else {
            return receiveThenFinish(lastPiece, responder)
        }
        self.responder = responder
        do {
            var job = try admit(lastPiece)
            guard try !advance(&job, through: lastPiece, sliceBytes: Self.promptBytes) else { return }
            body.keep(lastPiece)
            try chargeMemory(lineBytes: job.results.heldBytes)
            continueLater(with: consume job)
        } catch {
            respond(response(refusing: error))
        }
    }

    /// The spool has decided.
    func conclude(_ outcome: WriteOutcome) {
        switch outcome {
        case .stored: answerWithVerdict()
        case .repeated(let status): answerRepeat(status: status)
        case .keyConflict: respond(response(refusing: .keyConflict))
        case .refused(let refusal): respond(response(refusing: RequestRefusal(refusal)))
        }
    }

    // MARK: Working through the body

    /// There is no job until the write is admitted.
    private func continueLater(with job: consuming LineJob? = nil) {
        // The job is moved, since a second holder would make each slice copy all the lines so far.
        var waiting = consume job
        handler.loop.yield { self.work(on: waiting.take(), sliceBytes: Self.sliceBytes) }
    }

    private func work(on begun: consuming LineJob?, sliceBytes: Int) {
        do throws(RequestRefusal) {
            if !body.isInflated {
                try inflate(sliceBytes: sliceBytes)
                guard body.isInflated else { return continueLater() }
            }
            let text = body.text
            var job = if let begun = begun.take() { begun } else { try admit(text.span) }
            if try !advance(&job, through: text.span, sliceBytes: sliceBytes) {
                continueLater(with: consume job)
            }
        } catch {
            respond(response(refusing: error))
        }
    }

    /// Works through a slice, and after the last stores the lines. Returns whether it was the last.
    private func advance(_ job: inout LineJob, through text: Span<UInt8>, sliceBytes: Int)
        throws(RequestRefusal) -> Bool
    {
        let progress = target.routing.processor.advance(&job, through: text, sliceBytes: sliceBytes)
        guard progress != .tooLarge else { throw target.writer.sizes.rewritten.refusal }
        try chargeMemory(lineBytes: job.results.heldBytes)
        guard progress == .finished else { return false }
        results = job.takeResults()
        try store(linesOf: text)
        return true
    }

    private func inflate(sliceBytes: Int) throws(RequestRefusal) {
        do {
            try body.inflate(sliceBytes: sliceBytes, using: handler.inflaters)
            try chargeMemory(lineBytes: 0)
        } catch {
            // Or else a token could have weir inflate without limit, so long as each body failed.
            charge(Cost(points: 0, bytes: body.text.count))
            throw error
        }
    }

    /// Checks and charges the rate limits in one step, so that writes on other loops see the debt at once.
    private func admit(_ text: Span<UInt8>) throws(RequestRefusal) -> LineJob {
        if target.routing.version != handler.intake.routingVersion {
            target = try target.moved(to: handler.routing)
        }
        if let rates = target.writer.rates {
            let now = handler.intake.time.now
            let lastIsOpen = !text.isEmpty && text[text.count - 1] != UInt8(ascii: "\n")
            let cost = Cost(points: body.lineFeeds + (lastIsOpen ? 1 : 0), bytes: text.count)
            let debt = target.writer.account.limiter.withLock {
                $0.admit(cost, from: client, under: rates, at: now)
            }
            if let debt { throw .throttled(debt) }
            estimatedPoints = cost.points
        }
        return target.routing.processor.job(
            LineRequest(
                tokenIndex: target.writer.index, routes: target.routes,
                precision: target.parameters.precision,
                arrival: arrival, now: startedAt, sentAt: options.sentAt, headerTags: options.headerTags,
                isDryRun: options.isDryRun))
    }

    private func charge(_ cost: Cost) {
        guard let rates = target.writer.rates, cost != Cost(points: 0, bytes: 0) else { return }
        let now = handler.intake.time.now
        target.writer.account.limiter.withLock { $0.charge(cost, to: client, under: rates, at: now) }
    }

    private func chargeMemory(lineBytes: Int) throws(RequestRefusal) {
        let needed = Self.ownBytes + body.heldBytes + lineBytes
        guard !memory.grow(to: needed) else { return memory.shrink(to: needed) }
        // Asking for a retry would have the client repeat for ever what can never fit.
        throw needed > memory.budget.limit ? .neverFits(share: memory.budget.limit) : .outOfMemory
    }

    // MARK: Storing and answering

    private func store(linesOf text: Span<UInt8>) throws(RequestRefusal) {
        // Blank lines, comments and newlines in strings were charged as points.
        charge(Cost(points: results.accepted + results.rejected - estimatedPoints, bytes: 0))
        let key = idempotencyKey(of: text, status: results.rejected == 0 ? 204 : 400)
        body.discard()
        memory.shrink(to: Self.ownBytes + results.heldBytes)
        guard !options.isDryRun else { return answerDryRun() }
        guard !handler.intake.isDraining else { throw .draining }

        let parts = keepsGoodLines ? results.parts(to: target.routes, rules: target.routing.rules) : []
        // With a key, the spool is asked even so: this may repeat a write whose lines have since aged.
        guard !parts.isEmpty || key != nil else { return answerWithVerdict() }
        if !target.writer.account.taps.isWatched { results.discardText() }
        handler.outbox.add(Submission(parts: consume parts, key: key), for: self)
    }

    private var keepsGoodLines: Bool {
        target.parameters.acceptsPartial || results.rejected == 0
    }

    private func idempotencyKey(of text: Span<UInt8>, status: Int) -> IdempotencyKey? {
        guard let key = options.idempotencyKey else { return nil }
        let bucket = Array(target.routes.bucket.name.utf8)
        let fingerprint = hash64(text, seed: hash64(bucket.span, seed: 0))
        return IdempotencyKey(
            token: target.writer.token.name, key: key.span, fingerprint: fingerprint, status: status)
    }

    private func answerWithVerdict() {
        let isStored = keepsGoodLines
        let results = exchange(&results, with: LineResults())
        target.writer.recorder.record(results, isStored: isStored, from: client, startedAt: startedAt)
        respond(
            results.rejected == 0
                ? style.finished(handler.noContent) : style.response(badLinesOf: results, isStored: isStored))
    }

    private func answerRepeat(status: Int) {
        target.writer.recorder.recordUncounted(startedAt: startedAt)
        if status == 204 {
            respond(style.finished(handler.noContent))
        } else if results.rejected > 0 {
            respond(style.response(badLinesOf: results, isStored: true))
        } else {
            respond(style.response(refusing: .repeated))
        }
    }

    private func answerDryRun() {
        target.writer.recorder.recordUncounted(startedAt: startedAt)
        let text = results.parts(to: target.routes, rules: target.routing.rules).first?.text ?? []
        var report = DryRunReport(text: keepsGoodLines ? text : [], errors: results.errors)
        let first = report.nextPiece()
        guard !report.isFinished else { return respond(style.finished(.influx(status: 200, json: first))) }

        var held: [UInt8]? = first
        let response = Response(status: 200, headers: ["Content-Type": "application/json"]) { [self] in
            // The lines stay charged to the token until the client has read them.
            withExtendedLifetime(self) {
                held.take().map { .bytes($0) } ?? (report.isFinished ? .end : .bytes(report.nextPiece()))
            }
        }
        respond(style.finished(response))
    }

    private func response(refusing refusal: RequestRefusal) -> Response {
        // At once, or writes that are short of memory together would all be refused, where one could go on.
        body.discard()
        results = LineResults()
        memory.shrink(to: Self.ownBytes)
        target.writer.recorder.record(refusal, from: client, startedAt: startedAt)
        return style.response(refusing: refusal)
    }

    private func respond(_ response: Response) { responder.take()?.respond(response) }
}
