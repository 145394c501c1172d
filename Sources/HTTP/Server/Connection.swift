import WeirPlatform

/// One client's connection. It serves one request at a time, and reads nothing while an answer is
/// awaited or unsent. That keeps pipelined answers in order, and leaves what a client sends too fast
/// in the client's own socket.
///
/// All but `deliver` runs on the worker's loop.
final class Connection: Responder.Recipient, @unchecked Sendable {
    private enum Phase {
        case awaitingHead
        case readingBody(any Exchange)
        /// The request is answered, and what is left of its body is small enough to read past.
        case skippingBody
        case awaitingAnswer
        case streaming(next: () -> Response.Piece, pause: LoopTimer)
        /// The last answer is being sent.
        case finishing
        /// Closing with input unread would reset the connection, and could take the answer with it.
        case lingering
        case closed
    }

    private static let readsPerTurn = 4
    private static let requestsPerTurn = 8
    private static let maxSkippedBodyBytes = 256 << 10

    private let worker: Worker
    private let stream: TCPStream
    private let peer: IPAddress
    /// Accepted past `max_connections`. Its request gets a 503, unless another connection makes room.
    private(set) var isOverLimit: Bool
    /// That of the first request that had one.
    private(set) var owner: Owner?

    private var phase = Phase.awaitingHead
    private var parser = RequestParser()
    private var responseOptions = ResponseOptions()
    private var requestNumber = 0
    private var unparsed = ConnectionBuffer()
    private var unsent = ConnectionBuffer()
    /// The parser has seen all of `unparsed`, and needs more.
    private var needsMoreInput = true
    private var isParsing = false
    /// Answers have nowhere to go, but the whole requests that the client left behind are still served.
    private var clientIsGone = false
    /// The request under way, until it is answered, if another server answers it.
    private var proxied: (any ProxiedExchange)?
    /// The request under way, until it is answered, if it had to wait for its turn.
    private var queued: (any Exchange)?
    /// `proxied` has no room for more of the body.
    private var isBodyPaused = false
    private var phaseStart: Instant
    private(set) var lastProgress: Instant

    init(_ stream: TCPStream, from peer: IPAddress, isOverLimit: Bool, on worker: Worker) {
        (self.stream, self.peer, self.isOverLimit, self.worker) = (stream, peer, isOverLimit, worker)
        phaseStart = worker.time.now
        lastProgress = phaseStart
        stream.onReady { self.streamIsReady() }
        stream.wait(for: .reading)
    }

    func deliver(_ response: Response, toRequest number: Int) {
        guard worker.loop.isCurrent else {
            nonisolated(unsafe) let handedOver = response
            return worker.loop.execute { self.deliver(handedOver, toRequest: number) }
        }
        guard case .awaitingAnswer = phase, number == requestNumber else { return }
        lastProgress = worker.time.now
        answer(response, then: .awaitingHead)
        if !isParsing { waitForNextStep() }
    }

    func enforceTimeouts(at now: Instant) {
        let timeouts = isOverLimit ? worker.timeouts.forOverLimit : worker.timeouts
        let (age, stall) = (now - phaseStart, now - lastProgress)
        guard unsent.isEmpty else { return stall >= timeouts.read ? close() : () }
        switch phase {
        case .awaitingHead where unparsed.isEmpty:
            if age >= (requestNumber == 0 ? min(timeouts.read, timeouts.idle) : timeouts.idle) { close() }
        case .awaitingHead where needsMoreInput && age >= timeouts.read:
            worker.head.parsePartially(unparsed.storage.span.extracting(droppingFirst: unparsed.start))
            fail(.headTooSlow)
            waitForNextStep()
        case .readingBody, .skippingBody:
            guard (stall >= timeouts.read && !isBodyPaused) || age >= timeouts.wholeBody else { return }
            fail(.bodyTooSlow)
            waitForNextStep()
        case .lingering:
            if stall >= timeouts.lingerStall || age >= timeouts.linger { close() }
        case .awaitingHead, .awaitingAnswer, .streaming, .finishing, .closed:
            break
        }
    }

    /// The server is stopping. A request that has begun is still answered, and so is a connection's first:
    /// clients retry when a reused connection closes, but not when a new one does.
    func closeIfIdle() {
        guard requestNumber > 0 else { return }
        // A request may have arrived since the loop last polled.
        if case .awaitingHead = phase, unparsed.isEmpty { streamIsReady() }
        switch phase {
        case .awaitingHead where unparsed.isEmpty, .skippingBody:
            if unsent.isEmpty { close() } else { phase = .finishing }
        case .streaming:
            close()
        case .awaitingHead, .readingBody, .awaitingAnswer, .finishing, .lingering, .closed:
            break
        }
    }

    var isIdle: Bool { if case .awaitingHead = phase { unparsed.isEmpty && unsent.isEmpty } else { false } }

    /// A request that is being stored is never cut off from its answer.
    var canBeEvicted: Bool {
        switch phase {
        case .awaitingAnswer: queued?.isWaitingForTurn == true
        case .closed: false
        case .awaitingHead, .readingBody, .skippingBody, .streaming, .finishing, .lingering: true
        }
    }

    /// Only for a connection that `canBeEvicted`.
    func evict() {
        _ = queued?.fail(.tooManyConnections)
        close()
    }

    func close() {
        if case .closed = phase { return }
        phase = .closed
        (proxied, queued) = (nil, nil)
        unparsed.removeAll()
        unsent.removeAll()
        stream.close()
        worker.remove(self)
    }

    // MARK: Events

    private func wakeProxied(request number: Int) {
        guard number == requestNumber else { return }
        if isBodyPaused { (isBodyPaused, lastProgress) = (false, worker.time.now) }
        if let response = proxied?.takeResponse() {
            lastProgress = worker.time.now
            if case .awaitingAnswer = phase {
                answer(response, then: .awaitingHead)
            } else {
                answerAndClose(response)
            }
        }
        waitForNextStep()
    }

    /// Notices a client that goes while another server works for it, so that the work can be cancelled.
    private func watchForHangUp() {
        switch stream.read(into: &worker.readBuffer) {
        case .ended: close()
        // Requests behind this one are dropped unanswered, which tells the client to resend them.
        case .moved: responseOptions.keepsAlive = false
        case .wouldBlock: break
        }
    }

    private func streamIsReady() {
        if !unsent.isEmpty {
            sendUnsent()
        } else {
            switch phase {
            case .awaitingHead, .readingBody, .skippingBody: read()
            case .awaitingAnswer where proxied != nil: watchForHangUp()
            // Done only when input arrives early, so that an ordinary request costs no `epoll_ctl`.
            case .awaitingAnswer: return stream.wait(for: .nothing)
            case .streaming, .lingering: discardInput()
            case .finishing, .closed: break
            }
        }
        waitForNextStep()
    }

    private func waitForNextStep() {
        if case .streaming = phase, unsent.isEmpty { sendNextPiece() }
        guard unsent.isEmpty else { return stream.wait(for: .writing) }
        switch phase {
        case .readingBody where isBodyPaused:
            stream.wait(for: .nothing)
        case .awaitingAnswer where proxied != nil:
            stream.wait(for: .reading)
        case .awaitingHead, .readingBody, .skippingBody:
            guard !needsMoreInput, !unparsed.isEmpty else { return stream.wait(for: .reading) }
            stream.wait(for: .nothing)
            worker.loop.yield {
                self.parseBuffered()
                self.waitForNextStep()
            }
        case .finishing:
            unparsed.removeAll()
            stream.finishWriting()
            enter(.lingering)
            stream.wait(for: .reading)
        case .streaming, .lingering:
            stream.wait(for: .reading)
        case .awaitingAnswer, .closed:
            break
        }
    }

    private func enter(_ next: Phase) {
        if case .closed = phase { return }
        phase = next
        phaseStart = lastProgress
    }

    // MARK: Reading

    private var wantsInput: Bool {
        switch phase {
        case .awaitingHead, .readingBody, .skippingBody: unsent.isEmpty && !isBodyPaused
        case .awaitingAnswer, .streaming, .finishing, .lingering, .closed: false
        }
    }

    private func read() {
        for _ in 0..<Self.readsPerTurn {
            let transfer = stream.read(into: &worker.readBuffer)
            worker.trackHandshake(self, isHandshaking: stream.isHandshaking)
            guard case .moved(let count) = transfer else { return transfer == .ended ? close() : () }
            lastProgress = worker.time.now
            let buffer = worker.readBuffer
            receive(buffer.span.extracting(0..<count))
            // After a short read the socket is empty, and asking again would only cost a system call.
            guard count >= Worker.fullReadBytes, needsMoreInput, wantsInput else { return }
        }
    }

    private func receive(_ input: Span<UInt8>) {
        let continuesBuffered = !unparsed.isEmpty
        // Buffered bytes are an incomplete head. Only the rest of it is copied; a body is parsed in place.
        var offset = 0
        if continuesBuffered {
            offset = RequestParser.endOfHead(in: input, from: 0) ?? input.count
            guard hold(input.extracting(0..<offset)) else { return }
            parseBuffered()
        }
        if unparsed.isEmpty {
            offset += parse(input.extracting(droppingFirst: offset))
        } else if offset < input.count {
            needsMoreInput = false
        }
        guard offset < input.count else { return }
        if case .awaitingHead = phase, !continuesBuffered { phaseStart = lastProgress }
        _ = hold(input.extracting(droppingFirst: offset))
    }

    private func hold(_ input: Span<UInt8>) -> Bool {
        switch phase {
        case .streaming, .finishing, .lingering, .closed:
            return false
        case .awaitingHead, .readingBody, .skippingBody, .awaitingAnswer:
            if unparsed.append(input, chargedTo: worker.memory) { return true }
        }
        if case .awaitingAnswer = phase {
            // The requests behind this one are dropped unanswered, which tells the client to resend them.
            responseOptions.keepsAlive = false
        } else {
            let held = unparsed.storage
            worker.head.parsePartially(
                held.isEmpty ? input : held.span.extracting(droppingFirst: unparsed.start))
            fail(.outOfMemory)
        }
        return false
    }

    private func parseBuffered() {
        let held = unparsed.storage
        let used = parse(held.span.extracting(droppingFirst: unparsed.start))
        if !unparsed.isEmpty { unparsed.removeFirst(used) }
    }

    /// Returns how many bytes it used.
    private func parse(_ input: Span<UInt8>) -> Int {
        isParsing = true
        defer { isParsing = false }
        needsMoreInput = false
        var offset = 0
        let lastOfTurn = requestNumber + Self.requestsPerTurn
        do {
            while wantsInput, !needsMoreInput {
                if case .awaitingHead = phase, requestNumber == lastOfTurn { break }
                switch try parser.next(in: input, at: &offset, head: &worker.head) {
                case .needMore: needsMoreInput = true
                case .head: begin(worker.head)
                case .body(let range): receiveBody(input.extracting(range))
                case .end: endBody()
                }
            }
        } catch {
            fail(error)
        }
        return offset
    }

    private func discardInput() {
        if stream.read(into: &worker.readBuffer) == .ended { return close() }
        lastProgress = worker.time.now
    }

    // MARK: Requests

    private func begin(_ head: RequestHead) {
        requestNumber += 1
        responseOptions = ResponseOptions(head)
        if isOverLimit {
            owner = worker.handler.owner(of: head)
            guard let owner, worker.makeRoom(for: owner) else { return fail(.tooManyConnections) }
            isOverLimit = false
        }
        switch worker.handler.receive(head, from: peer) {
        case .accept(let exchange):
            beginBody(of: head, for: exchange)
        case .proxy(let exchange):
            proxied = exchange
            exchange.start { [self, loop = worker.loop, requestNumber] in
                loop.execute { self.wakeProxied(request: requestNumber) }
            }
            beginBody(of: head, for: exchange)
        case .answer(let response) where !head.hasBody:
            parser = RequestParser()
            answer(response, then: .awaitingHead)
        case .answer(let response):
            // A client that expected a 100 may or may not send its body now, so nothing can follow it.
            if case .length(...Self.maxSkippedBodyBytes) = head.framing, !head.expectsContinue {
                answer(response, then: .skippingBody)
            } else {
                answerAndClose(response)
            }
        }
    }

    private func beginBody(of head: RequestHead, for exchange: any Exchange) {
        if owner == nil { owner = exchange.owner }
        enter(.readingBody(exchange))
        guard head.expectsContinue, head.hasBody else { return }
        worker.encoder.encodeContinue()
        sendEncoded()
    }

    private func receiveBody(_ piece: Span<UInt8>) {
        guard case .readingBody(let exchange) = phase else { return }
        if parser.isAtEndOfBody {
            (parser, phase) = (RequestParser(), .awaitingAnswer)
            exchange.finish(with: piece, Responder(to: self, requestNumber: requestNumber))
            if exchange.isWaitingForTurn { queued = exchange }
        } else if let refusal = exchange.receive(piece) {
            answerAndClose(refusal)
        } else if let proxied {
            isBodyPaused = proxied.isFull
        }
    }

    private func endBody() {
        guard case .readingBody(let exchange) = phase else { return enter(.awaitingHead) }
        phase = .awaitingAnswer
        exchange.finish(Responder(to: self, requestNumber: requestNumber))
        if exchange.isWaitingForTurn { queued = exchange }
    }

    private func fail(_ failure: RequestFailure) {
        lastProgress = worker.time.now
        switch phase {
        case .awaitingHead:
            responseOptions = ResponseOptions(worker.head)
            answerAndClose(worker.handler.response(to: failure, of: worker.head, from: peer))
        case .readingBody(let exchange): answerAndClose(exchange.fail(failure))
        case .skippingBody: enter(.finishing)
        case .awaitingAnswer, .streaming, .finishing, .lingering, .closed: break
        }
    }

    // MARK: Writing

    private func answerAndClose(_ response: Response) {
        responseOptions.keepsAlive = false
        answer(response, then: .finishing)
    }

    private func answer(_ response: Response, then next: Phase) {
        (proxied, queued, isBodyPaused) = (nil, nil, false)
        if response.closesConnection || response.nextPiece != nil || worker.isStopping {
            responseOptions.keepsAlive = false
        }
        if let nextPiece = response.nextPiece, !responseOptions.omitsBody {
            let pause = LoopTimer(on: worker.loop) { self.waitForNextStep() }
            enter(.streaming(next: nextPiece, pause: pause))
        } else {
            enter(responseOptions.keepsAlive ? next : .finishing)
        }
        worker.encoder.updateDate(at: lastProgress, by: worker.time)
        worker.encoder.encode(response, options: responseOptions)
        sendEncoded()
    }

    private func sendNextPiece() {
        guard case .streaming(let next, let pause) = phase else { return }
        lastProgress = worker.time.now
        switch clientIsGone ? .failed : next() {
        case .bytes(let piece):
            pause.start(after: .milliseconds(1))
            guard !piece.isEmpty else { return }
            worker.encoder.encode(piece: piece, options: responseOptions)
            sendEncoded()
        case .later:
            pause.start(after: .milliseconds(100))
        case .end:
            enter(.finishing)
            worker.encoder.encode(piece: [], options: responseOptions)
            sendEncoded()
        case .failed:
            close()
        }
    }

    private func sendEncoded() {
        let bytes = worker.encoder.bytes
        let sent = unsent.isEmpty ? send(bytes.span) : 0
        guard sent < bytes.count else { return }
        if !unsent.append(bytes.span.extracting(droppingFirst: sent), chargedTo: worker.memory) { close() }
    }

    private func sendUnsent() {
        let held = unsent.storage
        let sent = send(held.span.extracting(droppingFirst: unsent.start))
        if sent > 0 { lastProgress = worker.time.now }
        unsent.removeFirst(sent)
    }

    /// Returns how many bytes need no longer be kept.
    private func send(_ bytes: Span<UInt8>) -> Int {
        var sent = 0
        while sent < bytes.count, !clientIsGone {
            switch stream.write(bytes.extracting(droppingFirst: sent)) {
            case .moved(let count): sent += count
            case .wouldBlock: return sent
            case .ended: clientIsGone = true
            }
        }
        return bytes.count
    }
}
