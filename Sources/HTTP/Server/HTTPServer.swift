import WeirPlatform

/// An HTTP/1.0 and 1.1 server on loops of its own. Any thread but those loops may call it.
public final class HTTPServer: Sendable {
    public struct Settings: Sendable {
        public var threads = 1
        public var maxConnections = 1024
        /// The limit for a whole head, and for each stall in a body or response. A whole body gets ten times this.
        public var readTimeout = Duration.seconds(30)
        public var idleTimeout = Duration.seconds(120)
        /// Request heads and unsent responses count against this. The handler accounts for bodies.
        public var memory = MemoryBudget(limit: 64 << 20)
        public var tls: TLSContext?

        public init() {}
    }

    private let listener: Listener
    private let workers: [Worker]
    private let limiter: ConnectionLimiter
    private let tls: Locked<TLSContext?>

    /// Serves from the moment it returns. `makeHandler` is called once on each loop.
    public init(
        name: String, listener: Listener, settings: Settings = Settings(),
        time: any TimeSource = SystemTime(), logger: Logger,
        makeHandler: @escaping @Sendable (EventLoop) -> any RequestHandler
    ) throws(NetworkError) {
        let descriptorLimit = Listener.raiseDescriptorLimit()
        limiter = ConnectionLimiter(maxConnections: settings.maxConnections, descriptorLimit: descriptorLimit)
        self.listener = listener
        tls = Locked(settings.tls)
        workers = try Self.startWorkers(name, settings, time, limiter, makeHandler)
        if limiter.limit < settings.maxConnections {
            logger.info(
                "the limit on open files allows fewer connections than max_connections",
                ["server": name, "connections": "\(limiter.limit)"])
        }
        workers[0].loop.execute { self.accept(logger: logger) }
    }

    /// With the port that the system chose, if 0 was asked for.
    public var address: SocketAddress { listener.address }

    public var openConnections: Int { limiter.count }

    /// How many connections were refused because of the connection limit.
    public var refusedConnections: Int { limiter.refusedCount }

    /// For connections from now on. Open ones are left as they are.
    public func useCertificate(_ context: TLSContext?) { tls.withLock { $0 = context } }

    /// Returns once each loop has finished the iteration that it is in, its hooks included.
    public func waitForIteration() {
        // The first task may run within that iteration. The second cannot.
        for worker in workers + workers { worker.loop.wait {} }
    }

    /// Stops accepting, gives begun requests and new connections up to `grace` to be answered, and ends the loops.
    public func stop(within grace: Duration) {
        // Once this has run, every accepted socket is in its worker's queue, ahead of what follows.
        workers[0].loop.wait { self.listener.close() }
        for worker in workers { worker.loop.execute { worker.beginStopping() } }
        limiter.waitUntilEmpty(upTo: grace)
        Self.stop(workers)
    }

    private func accept(logger: Logger) {
        var turn = 0
        listener.accept(on: workers[0].loop) { [self] socket in
            let admission = limiter.admit()
            if admission != .served { logger.warn("too many connections", ["limit": "\(limiter.limit)"]) }
            guard admission != .closedAtOnce else { return socket.close() }
            turn = (turn + 1) % workers.count
            let (worker, tls) = (workers[turn], tls.withLock { $0 })
            worker.loop.execute { worker.adopt(socket, tls: tls, isOverLimit: admission == .overLimit) }
        } failed: { error in
            logger.warn("cannot accept connections", ["cause": "\(error)"])
        }
    }

    private static func startWorkers(
        _ name: String, _ settings: Settings, _ time: any TimeSource, _ limiter: ConnectionLimiter,
        _ makeHandler: @escaping @Sendable (EventLoop) -> any RequestHandler
    ) throws(NetworkError) -> [Worker] {
        let memory = ConnectionMemory(within: settings.memory)
        let timeouts = Timeouts(
            read: settings.readTimeout, idle: settings.idleTimeout, linger: settings.readTimeout)
        let workers = Locked<[Worker]>([])
        do throws(NetworkError) {
            for index in 0..<max(1, settings.threads) {
                let loop = try EventLoop(name: "\(name)-\(index)")
                loop.wait {
                    let worker = Worker(
                        loop: loop, time: time, handler: makeHandler(loop), memory: memory,
                        timeouts: timeouts, limiter: limiter)
                    workers.withLock { $0.append(worker) }
                }
            }
        } catch {
            stop(workers.withLock { $0 })
            throw error
        }
        return workers.withLock { $0 }
    }

    private static func stop(_ workers: [Worker]) {
        for worker in workers {
            worker.loop.execute { worker.closeEverything() }
            worker.loop.stop()
        }
    }
}
