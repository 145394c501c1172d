import WeirConfig
import WeirHTTPClient
import WeirPlatform
import WeirSpool

/// Delivery to every upstream. Any thread may call it. Commands block until their result is on disk.
public final class DeliveryService: Sendable {
    /// How much a replay or a purge covered.
    public struct Handled: Equatable, Sendable {
        public var letters = 0
        public var points = 0
    }

    public struct Failure: Error, CustomStringConvertible {
        public let description: String
    }

    private let spool: Spool
    private let hook: ErrorHook?
    private let logger: Logger
    /// In the order of the configuration.
    private let workers = Locked<[UpstreamWorker]>([])
    /// Held through a replay or a purge, so that two cannot take the same letter.
    private let handling = Locked(())

    public init(spool: Spool, hookCommand: [String], logger: Logger) {
        self.spool = spool
        self.logger = logger
        hook = hookCommand.isEmpty ? nil : ErrorHook(command: hookCommand, logger: logger)
    }

    /// Starts, changes and stops workers to match. The spool must already know of `upstreams`.
    public func configure(_ upstreams: [Upstream]) {
        let removed = workers.withLock { workers in
            let old = workers
            workers = upstreams.map { upstream in
                guard let running = old.first(where: { $0.spool.name == upstream.name }) else {
                    return UpstreamWorker(
                        upstream, spool: spool.upstream(upstream.name), hook: hook, logger: logger)
                }
                running.perform { $0.reconfigure(upstream) }
                return running
            }
            return old.filter { worker in !workers.contains { $0 === worker } }
        }
        stop(removed, within: .zero)
    }

    /// Gives answers that are on their way a moment to arrive, which saves sending them again.
    public func stop() {
        stop(workers.withLock { $0 }, within: .seconds(2))
        hook?.stop(within: .seconds(1))
    }

    private func stop(_ stopping: [UpstreamWorker], within grace: Duration) {
        let deadline = SystemTime().now + grace
        for worker in stopping { worker.stop(by: deadline) }
        for worker in stopping { worker.join(upTo: deadline + .seconds(1) - SystemTime().now) }
    }

    public var statuses: [UpstreamStatus] { workers.withLock { $0 }.map(\.status) }

    // MARK: Commands

    public func setPaused(_ isPaused: Bool, upstream name: String) throws {
        try result(at: name) { $0.setPaused(isPaused) }
        try spool.checkpointer.checkpoint()
    }

    /// Discards an upstream's pending points of the matching buckets, and returns how many there were.
    public func drop(buckets: Glob, upstream name: String) throws -> Int {
        let points = try result(at: name) { sender in
            Result { try sender.drop { buckets.matches($0.name) } }
        }.get()
        try spool.checkpointer.checkpoint()
        return points
    }

    private func result<Value: Sendable>(
        at name: String, of task: @escaping @Sendable (UpstreamSender) -> Value
    )
        throws -> Value
    {
        guard let worker = workers.withLock({ $0.first { $0.spool.name == name } }) else {
            guard spool.upstreamNames.contains(name) else { throw SpoolError.unknownUpstream(name) }
            throw Failure(
                description:
                    "the upstream \(name) is no longer in the configuration; put it back, or delete its "
                    + "dead letters with `weir spool forget \(name)`")
        }
        guard let value = worker.result(of: task) else {
            throw Failure(description: "delivery to \(name) has stopped")
        }
        return value
    }

    // MARK: Dead letters

    /// Visits the chosen letters, each upstream's oldest first, until `visit` returns false. That includes the
    /// letters of upstreams that have left the configuration.
    public func forEachDeadLetter(_ selection: DeadLetterSelection, _ visit: (DeadLetter) throws -> Bool)
        throws
    {
        var wantsMore = true
        for name in try upstreams(in: selection, includingRemoved: true) where wantsMore {
            try DeadLetter.forEach(of: spool.upstream(name)) { letter in
                if selection.contains(letter) { wantsMore = try visit(letter) }
                return wantsMore
            }
        }
    }

    /// A letter is removed only once its lines are in the spool again.
    public func replay(_ selection: DeadLetterSelection) throws -> Handled {
        try handle(selection) { [spool] letters in
            spool.writer.store(try letters.map { try $0.replay() }).map { outcome in
                if case .refused(let refusal) = outcome { refusal } else { nil }
            }
        }
    }

    public func purge(_ selection: DeadLetterSelection) throws -> Handled {
        try handle(selection) { $0.map { _ in nil } }
    }

    /// `act` gets a few letters at a time, and returns for each why it has to stay, if it does.
    private func handle(_ selection: DeadLetterSelection, _ act: ([DeadLetter]) throws -> [SpoolRefusal?])
        throws -> Handled
    {
        try handling.withLock { _ in
            var handled = Handled()
            for name in try upstreams(in: selection, includingRemoved: false) {
                // Fails for a removed upstream, before any of its letters is replayed.
                try result(at: name) { $0.save() }
                var group: [DeadLetter] = []
                func flush() throws {
                    defer { group = [] }
                    let refusals = try act(group)
                    let done = zip(group, refusals).filter { $1 == nil }.map { $0.0.stub }
                    try result(at: name) { $0.remove(done) }
                    handled.letters += done.count
                    handled.points += done.reduce(0) { $0 + $1.points }
                    if let refusal = refusals.compactMap({ $0 }).first {
                        throw Failure(
                            description:
                                "\(refusal.message); \(handled.letters) letters were replayed, and the rest are kept"
                        )
                    }
                }
                try DeadLetter.forEach(of: spool.upstream(name)) { letter in
                    if selection.contains(letter) { group.append(letter) }
                    if group.count == 64 { try flush() }
                    return true
                }
                try flush()
            }
            try spool.checkpointer.checkpoint()
            return handled
        }
    }

    private func upstreams(in selection: DeadLetterSelection, includingRemoved: Bool) throws -> [String] {
        let (configured, stored) = (workers.withLock { $0.map(\.spool.name) }, spool.upstreamNames)
        guard let name = selection.upstream else {
            return configured + stored.filter { includingRemoved && !configured.contains($0) }
        }
        guard stored.contains(name) else { throw SpoolError.unknownUpstream(name) }
        return [name]
    }
}

extension Upstream {
    /// What `weir check --connect` finds wrong with it, or nil if it is ready.
    public func probe() -> String? {
        let client = HTTPClient()
        let verdict = sink.probe().run { request in Result { () throws(NoReply) in try client.send(request) }
        }
        return verdict.errorMessage.map(presentable)
    }
}
