import WeirHTTP
import WeirPlatform

/// Runs work that may block on separate threads, so that `/health` still answers when the disk stalls.
final class BlockingWork: Sendable {
    private static let maxThreads = 32
    private let running = Locked(0)

    /// Returns false, without running `work`, if `maxThreads` are already busy.
    func start(_ work: @escaping @Sendable () -> Void) -> Bool {
        let hasRoom = running.withLock { count in
            guard count < Self.maxThreads else { return false }
            count += 1
            return true
        }
        guard hasRoom else { return false }
        Thread(name: "admin-work") { [running] in
            work()
            running.withLock { $0 -= 1 }
        }.detach()
        return true
    }

    /// Answers with what `work` returns, or with what it throws.
    func answer(_ work: @escaping @Sendable () throws -> Response) -> Reception {
        .collect(upTo: 64 << 10) { [self] _, responder in
            let isStarted = start {
                do {
                    responder.respond(try work().withSecurityHeaders)
                } catch {
                    responder.respond(Response(error).withSecurityHeaders)
                }
            }
            if !isStarted { responder.respond(Response(RouteError.busy).withSecurityHeaders) }
        }
    }

    /// Streams the bytes that `produce` passes to `send`. `send` blocks while the client is slow to read,
    /// and returns false once the client has disconnected.
    func stream(
        contentType: String, _ produce: @escaping @Sendable (_ send: ([UInt8]) -> Bool) throws -> Void
    ) -> Response {
        let buffer = StreamBuffer()
        let isStarted = start {
            do {
                try produce(buffer.send)
                buffer.finish(isComplete: true)
            } catch {
                buffer.finish(isComplete: false)
            }
        }
        guard isStarted else { return Response(RouteError.busy) }
        let reader = StreamReader(buffer)
        return Response(status: 200, headers: ["Content-Type": contentType], streaming: reader.next)
    }
}

/// Bytes on their way from a thread to the loop.
private final class StreamBuffer: Sendable {
    private static let capacityBytes = 4 << 20

    private let state = Locked((bytes: [UInt8](), isComplete: Bool?.none, hasReader: true))
    private let taken = Signal()

    func send(_ bytes: [UInt8]) -> Bool {
        while state.withLock({ $0.hasReader && $0.bytes.count >= Self.capacityBytes }) { taken.wait() }
        return state.withLock {
            $0.bytes += bytes
            return $0.hasReader
        }
    }

    func finish(isComplete: Bool) { state.withLock { $0.isComplete = isComplete } }

    func take() -> Response.Piece {
        defer { taken.notify() }
        return state.withLock { state in
            defer { state.bytes = [] }
            guard state.bytes.isEmpty else { return .bytes(state.bytes) }
            return state.isComplete.map { $0 ? .end : .failed } ?? .later
        }
    }

    func abandon() {
        state.withLock { $0.hasReader = false }
        taken.notify()
    }
}

/// The loop's end of a `StreamBuffer`. The server releases it on a disconnect, which stops the writer.
private final class StreamReader {
    private let buffer: StreamBuffer

    init(_ buffer: StreamBuffer) { self.buffer = buffer }
    deinit { buffer.abandon() }

    func next() -> Response.Piece { buffer.take() }
}
