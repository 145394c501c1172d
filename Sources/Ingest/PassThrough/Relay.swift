import WeirHTTP
import WeirHTTPClient
import WeirPlatform

/// One passed-through request in flight: a small buffer in each direction, between the client's loop and the
/// pass-through thread. Whichever side finds its buffer full or empty stops until the other has moved.
final class Relay: Sendable {
    /// What the pass-through thread must do with the transfer.
    enum Instruction { case resume, cancel }

    enum Answer {
        case whole(AnswerHead, body: [UInt8])
        /// The body comes from `nextPieceOfAnswer`.
        case begun(AnswerHead)
        case failed(NoReply)
    }

    private struct State {
        var request: [UInt8] = []
        var isRequestWhole = false
        var head = AnswerHead()
        var answer: [UInt8] = []
        var isAnswerTaken = false
        var outcome: Result<Void, NoReply>?

        var isTransferPaused = false
        var instruction: Instruction?
        var clientWaitsForRoom = false
        var clientWaitsForAnswer = true
        var wakeClient: (@Sendable () -> Void)?

        /// A refusal is passed on at once. A success waits for the whole request, which would else be cut off.
        var isAnswerReady: Bool {
            outcome != nil || (!answer.isEmpty && (isRequestWhole || head.status >= 300))
        }
    }

    private static let bufferBytes = 64 << 10

    private let state = Locked(State())
    private let wakeThread: @Sendable () -> Void

    init(wakeThread: @escaping @Sendable () -> Void) { self.wakeThread = wakeThread }

    // MARK: On the client's loop

    func setWakeClient(_ wake: @escaping @Sendable () -> Void) { state.withLock { $0.wakeClient = wake } }

    func send(_ piece: Span<UInt8>) {
        state.withLock { $0.request.append(piece) }
        resumeTransfer()
    }

    func endRequest() {
        state.withLock { $0.isRequestWhole = true }
        resumeTransfer()
        // The answer may have been waiting for this.
        wakeThread()
    }

    var isFull: Bool {
        state.withLock { state in
            state.clientWaitsForRoom = state.request.count >= Self.bufferBytes
            return state.clientWaitsForRoom
        }
    }

    func takeAnswer() -> Answer? {
        defer { resumeTransfer() }
        return state.withLock { state in
            guard state.isAnswerReady else { return nil }
            state.isAnswerTaken = true
            switch state.outcome {
            case .success: return .whole(state.head, body: exchange(&state.answer, with: []))
            case .failure(let failure): return .failed(failure)
            case nil: return .begun(state.head)
            }
        }
    }

    func nextPieceOfAnswer() -> Response.Piece {
        defer { resumeTransfer() }
        return state.withLock { state in
            guard state.answer.isEmpty else { return .bytes(exchange(&state.answer, with: [])) }
            switch state.outcome {
            case .success: return .end
            case .failure: return .failed
            case nil:
                state.clientWaitsForAnswer = true
                return .later
            }
        }
    }

    func cancel() {
        state.withLock { ($0.instruction, $0.wakeClient) = (.cancel, nil) }
        wakeThread()
    }

    private func resumeTransfer() {
        let wasPaused = state.withLock { state in
            guard state.isTransferPaused, state.instruction != .cancel else { return false }
            (state.isTransferPaused, state.instruction) = (false, .resume)
            return true
        }
        if wasPaused { wakeThread() }
    }

    // MARK: On the pass-through thread

    func takeInstruction() -> Instruction? { state.withLock { $0.instruction.take() } }

    func end(with outcome: Result<Void, NoReply>) { state.withLock { $0.outcome = outcome } }

    /// Wakes the connection if what it waits for has come. The thread calls this after libcurl's turn, so
    /// that a short answer is whole by then, and its connection can be kept.
    func wakeClientIfReady() {
        let wake = state.withLock { state -> (@Sendable () -> Void)? in
            let hasRoom = state.clientWaitsForRoom && state.request.count < Self.bufferBytes
            let hasAnswer = state.clientWaitsForAnswer && state.isAnswerReady
            if hasRoom { state.clientWaitsForRoom = false }
            if hasAnswer { state.clientWaitsForAnswer = false }
            return hasRoom || hasAnswer ? state.wakeClient : nil
        }
        wake?()
    }
}

extension Relay: TransferEnds {
    func nextPieceOfRequest(maxBytes: Int) -> StreamedTransfer.Piece {
        state.withLock { state in
            guard state.request.isEmpty else {
                defer { state.request.removeFirst(min(maxBytes, state.request.count)) }
                return .bytes(Array(state.request.prefix(maxBytes)))
            }
            if state.isRequestWhole { return .end }
            if state.isAnswerTaken { return .abort }
            state.isTransferPaused = true
            return .later
        }
    }

    func receive(headLine: [UInt8]) -> Bool { state.withLock { $0.head.add(headLine[...]) } }

    func receive(pieceOfAnswer piece: Span<UInt8>) -> Bool {
        state.withLock { state in
            guard state.answer.count < Self.bufferBytes else {
                state.isTransferPaused = true
                return false
            }
            state.answer.append(piece)
            return true
        }
    }
}
