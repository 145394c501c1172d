import WeirConfig
import WeirPlatform
import WeirSpool

/// Delivery to every upstream. Any thread may call it; calls about dead letters block.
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
    private let couriers = Locked<[(name: String, thread: CourierThread)]>([])
    /// Held through a replay or a purge, so that two cannot take the same letter.
    private let handling = Locked(())

    public init(spool: Spool, hookCommand: [String], logger: Logger) {
        self.spool = spool
        self.logger = logger
        hook = hookCommand.isEmpty ? nil : ErrorHook(command: hookCommand, logger: logger)
    }

    /// Starts, changes and stops couriers to match. The spool must already know of `upstreams`.
    public func configure(_ upstreams: [Upstream]) {
        let removed = couriers.withLock { couriers in
            let old = couriers
            couriers = upstreams.map { upstream in
                guard let running = old.first(where: { $0.name == upstream.name }) else {
                    return (upstream.name, CourierThread(upstream, spool: spool, hook: hook, logger: logger))
                }
                running.thread.perform { $0.reconfigure(upstream) }
                return running
            }
            return old.filter { courier in !upstreams.contains { $0.name == courier.name } }
        }
        stop(removed, within: .zero)
    }

    /// Gives answers that are on their way a moment to arrive, which saves sending them again.
    public func stop() { stop(couriers.withLock { $0 }, within: .seconds(2)) }

    private func stop(_ stopping: [(name: String, thread: CourierThread)], within grace: Duration) {
        let deadline = SystemTime().now + grace
        for (name, thread) in stopping {
            spool.watch(for: .upstream(name), wake: nil)
            thread.stop(by: deadline)
        }
        for (_, thread) in stopping { thread.join(upTo: deadline + .seconds(1) - SystemTime().now) }
    }

    public var statuses: [UpstreamStatus] {
        let now = SystemTime().wallNanoseconds
        return couriers.withLock { $0 }.map { $0.thread.status.refreshed(from: spool, wallNanoseconds: now) }
    }

    // MARK: Dead letters

    /// Visits the chosen letters, each upstream's oldest first, until `visit` returns false.
    public func forEachDeadLetter(_ selection: DeadLetterSelection, _ visit: (DeadLetter) throws -> Bool)
        throws
    {
        var wantsMore = true
        for (name, _) in try chosenCouriers(selection) where wantsMore {
            try DeadLetter.forEach(of: name, in: spool) { letter in
                if selection.contains(letter) { wantsMore = try visit(letter) }
                return wantsMore
            }
        }
    }

    /// A letter is removed only once its lines are in the spool again.
    public func replay(_ selection: DeadLetterSelection) throws -> Handled {
        try handle(selection) { [spool] letters in
            spool.store(try letters.map { try $0.replay() }).map { outcome in
                if case .refused(let refusal) = outcome { refusal } else { nil }
            }
        }
    }

    public func purge(_ selection: DeadLetterSelection) throws -> Handled {
        try handle(selection) { $0.map { _ in nil } }
    }

    /// `act` gets a few letters at a time, and returns for each why it has to stay, if it does.
    private func handle(_ selection: DeadLetterSelection, _ act: ([DeadLetter]) throws -> [Refusal?]) throws
        -> Handled
    {
        try handling.withLock { _ in
            var handled = Handled()
            for (name, thread) in try chosenCouriers(selection) {
                var group: [DeadLetter] = []
                func flush() throws {
                    defer { group = [] }
                    let refusals = try act(group)
                    let done = zip(group, refusals).filter { $1 == nil }.map { $0.0.stub }
                    let removed = Signal()
                    thread.perform { courier in
                        courier.remove(done)
                        removed.notify()
                    }
                    guard removed.wait(upTo: .seconds(60)) else {
                        throw Failure(description: "delivery to \(name) has stopped")
                    }
                    handled.letters += done.count
                    handled.points += done.reduce(0) { $0 + $1.points }
                    if let refusal = refusals.compactMap({ $0 }).first {
                        throw Failure(
                            description:
                                "\(refusal.message); \(handled.letters) letters were replayed, and the rest are kept"
                        )
                    }
                }
                try DeadLetter.forEach(of: name, in: spool) { letter in
                    if selection.contains(letter) { group.append(letter) }
                    if group.count == 64 { try flush() }
                    return true
                }
                try flush()
            }
            try spool.checkpoint()
            return handled
        }
    }

    private func chosenCouriers(_ selection: DeadLetterSelection) throws -> [(
        name: String, thread: CourierThread
    )] {
        let chosen = couriers.withLock { $0 }.filter {
            selection.upstream == nil || selection.upstream == $0.name
        }
        if let name = selection.upstream, chosen.isEmpty { throw SpoolError.unknownUpstream(name) }
        return chosen
    }
}
