import WeirPlatform

/// The time limits for each phase of a connection.
struct Timeouts {
    /// For a whole head, and for each stall in a body or an answer.
    var read: Duration
    var idle: Duration
    /// For a client to finish sending, once it has been answered for the last time.
    var linger: Duration
    var lingerStall = Duration.seconds(5)

    var wholeBody: Duration { read * 10 }

    var forOverLimit: Timeouts {
        let brief = min(read, .seconds(1))
        return Timeouts(read: brief, idle: brief, linger: brief)
    }

    /// Connections are swept this often, rather than each keeping a timer that every request must reset.
    var sweepInterval: Duration { max(.milliseconds(20), min(min(read, idle) / 8, .seconds(1))) }
}

/// One loop's part of a server: its connections, and the buffers that they share.
///
/// Made and used on that loop only; other threads just pass it to `loop.execute`.
final class Worker: @unchecked Sendable {
    /// A read this long, a whole TLS record, has probably left more behind.
    static let fullReadBytes = 16 << 10

    let loop: EventLoop
    let time: any TimeSource
    let handler: any RequestHandler
    let memory: ConnectionMemory
    private(set) var timeouts: Timeouts
    private(set) var isStopping = false

    var readBuffer = [UInt8](repeating: 0, count: 64 << 10)
    var head = RequestHead()
    var encoder = ResponseEncoder()

    private let limiter: ConnectionLimiter
    private var connections: [ObjectIdentifier: Connection] = [:]
    private var handshakes: Handshakes
    private var sweeper: LoopTimer?
    /// Nil except while the server is at its connection limit.
    private var census: ConnectionCensus?

    init(
        loop: EventLoop, time: any TimeSource, handler: any RequestHandler, memory: ConnectionMemory,
        timeouts: Timeouts, limiter: ConnectionLimiter
    ) {
        (self.loop, self.time, self.handler) = (loop, time, handler)
        (self.memory, self.timeouts, self.limiter) = (memory, timeouts, limiter)
        handshakes = Handshakes(budget: memory.handshakes)
        sweeper = LoopTimer(on: loop) { [unowned self] in sweep() }
        sweeper?.start(after: timeouts.sweepInterval, repeating: true)
    }

    func adopt(_ socket: AcceptedSocket, tls: TLSContext?, isOverLimit: Bool) {
        guard let stream = TCPStream(socket, on: loop, tls: tls) else { return limiter.release() }
        let connection = Connection(stream, from: socket.peer, isOverLimit: isOverLimit, on: self)
        connections[ObjectIdentifier(connection)] = connection
    }

    func trackHandshake(_ connection: Connection, isHandshaking: Bool) {
        guard isHandshaking else { return handshakes.end(connection) }
        let oldest = handshakes.begin(connection, at: time.now)
        oldest?.close()
    }

    /// Closes a connection of the owner that has the most, unless `owner` has about as many.
    func makeRoom(for owner: Owner) -> Bool {
        let now = time.now
        if census?.isStale(at: now) ?? true { census = ConnectionCensus(of: connections.values, at: now) }
        guard let evicted = census?.evict(for: owner) else { return false }
        evicted.evict()
        return true
    }

    func remove(_ connection: Connection) {
        handshakes.end(connection)
        connections[ObjectIdentifier(connection)] = nil
        limiter.release()
    }

    func beginStopping() {
        isStopping = true
        timeouts.lingerStall = .milliseconds(200)
        sweeper?.start(after: .milliseconds(50), repeating: true)
        for connection in Array(connections.values) { connection.closeIfIdle() }
    }

    func closeEverything() {
        (sweeper, census) = (nil, nil)
        handler.close()
        for connection in Array(connections.values) { connection.close() }
    }

    private func sweep() {
        let now = time.now
        if census?.isStale(at: now) == true { census = nil }
        for connection in Array(connections.values) { connection.enforceTimeouts(at: now) }
    }
}
