import WeirHTTP
import WeirPlatform

/// Runs what may block on threads of its own, so that `/health` answers while the disk does not.
final class SlowWork: Sendable {
    private static let mostAtOnce = 32
    private let running = Locked(0)

    /// False, with nothing done, where too much is under way.
    func start(_ work: @escaping @Sendable () -> Void) -> Bool {
        let hasRoom = running.withLock { count in
            guard count < Self.mostAtOnce else { return false }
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
                    responder.respond(try work().secured)
                } catch {
                    responder.respond(Response(error).secured)
                }
            }
            if !isStarted { responder.respond(Response(RouteError.busy).secured) }
        }
    }

    /// Streams what `produce` hands to its argument, which waits for the client to read, and returns
    /// false once it has gone.
    func stream(
        contentType: String, _ produce: @escaping @Sendable (_ send: ([UInt8]) -> Bool) throws -> Void
    ) -> Response {
        let pipe = Pipe()
        let isStarted = start {
            do {
                try produce(pipe.send)
                pipe.finish(isWhole: true)
            } catch {
                pipe.finish(isWhole: false)
            }
        }
        guard isStarted else { return Response(RouteError.busy) }
        let outlet = Outlet(pipe)
        return Response(status: 200, headers: ["Content-Type": contentType], streaming: outlet.next)
    }
}

/// Bytes on their way from a thread to the loop.
private final class Pipe: Sendable {
    private static let capacityBytes = 4 << 20

    private let state = Locked((bytes: [UInt8](), isWhole: Bool?.none, hasReader: true))
    private let taken = Signal()

    func send(_ bytes: [UInt8]) -> Bool {
        while state.withLock({ $0.hasReader && $0.bytes.count >= Self.capacityBytes }) { taken.wait() }
        return state.withLock {
            $0.bytes += bytes
            return $0.hasReader
        }
    }

    func finish(isWhole: Bool) { state.withLock { $0.isWhole = isWhole } }

    func take() -> Response.Piece {
        defer { taken.notify() }
        return state.withLock { state in
            defer { state.bytes = [] }
            guard state.bytes.isEmpty else { return .bytes(state.bytes) }
            return state.isWhole.map { $0 ? .end : .failed } ?? .later
        }
    }

    func abandon() {
        state.withLock { $0.hasReader = false }
        taken.notify()
    }
}

/// The loop's end of a pipe. The server releases it when the client goes, which stops the writer.
private final class Outlet {
    private let pipe: Pipe

    init(_ pipe: Pipe) { self.pipe = pipe }
    deinit { pipe.abandon() }

    func next() -> Response.Piece { pipe.take() }
}
