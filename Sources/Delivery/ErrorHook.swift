import FoundationEssentials
import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// Something that `error_hook` is told.
public struct HookEvent: Sendable {
    public enum Kind: String, Sendable {
        case deadLetter = "dead_letter"
        case drop, state
    }

    public var kind: Kind
    public var upstream: String
    public var reason: String
    public var state: UpstreamStatus.State?
    public var points: Int?
    /// All of a dead letter, or the first lines of a drop. Still compressed, as the hook may be slow.
    public var lines: Section?

    func json() -> [UInt8] {
        struct Object: Encodable {
            let event, upstream, reason: String
            let state, bucket: String?
            let points: Int?
            let lines: [String]?
        }
        let object = Object(
            event: kind.rawValue, upstream: upstream, reason: reason, state: state?.rawValue,
            bucket: lines?.bucket.name,
            points: points, lines: (try? lines?.text()).map { finishedLines(in: $0) })
        let encoder = JSONEncoder()
        encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
        return Array((try? encoder.encode(object)) ?? Data()) + [UInt8(ascii: "\n")]
    }
}

/// Runs the operator's program for each event, one at a time, on a thread of its own.
public final class ErrorHook: Sendable {
    private static let maxWaiting = 128
    private static let timeLimit = Duration.seconds(10)

    private let waiting = Locked<[HookEvent]>([])
    private let signal = Signal()
    /// Set once weir is stopping.
    private let stopBy = Locked<Instant?>(nil)
    private let logger: Logger
    private let thread: Thread

    public init(command: [String], logger: Logger) {
        self.logger = logger
        thread = Thread(name: "weir-hook") { [waiting, signal, stopBy] in
            func isOutOfTime() -> Bool { stopBy.withLock { $0.map { $0 <= SystemTime().now } ?? false } }
            while !isOutOfTime() {
                guard let event = waiting.withLock({ $0.isEmpty ? nil : $0.removeFirst() }) else {
                    if stopBy.withLock({ $0 != nil }) { return }
                    signal.wait()
                    continue
                }
                do throws(ProgramFailure) {
                    try runProgram(
                        command, input: event.json(), timeLimit: Self.timeLimit, isCancelled: isOutOfTime)
                } catch {
                    logger.warn("error_hook failed", ["error": error.description])
                }
            }
        }
    }

    /// Gives the waiting events a moment, and then kills the program.
    func stop(within grace: Duration) {
        stopBy.withLock { $0 = SystemTime().now + grace }
        signal.notify()
        thread.join(upTo: grace + .seconds(1))
    }

    /// Never blocks.
    func post(_ event: HookEvent) {
        let isFull = waiting.withLock { waiting in
            waiting.append(event)
            guard waiting.count > Self.maxWaiting else { return false }
            waiting.remove(at: Self.indexToLeaveOut(of: waiting))
            return true
        }
        if isFull { logger.warn("error_hook is too slow, so an event was left out") }
        signal.notify()
    }

    /// The newest event of the token that has the most. Changes of state are the last to be left out.
    static func indexToLeaveOut(of events: [HookEvent]) -> Int {
        let losses = events.indices.filter { events[$0].kind != .state }
        let byToken = Dictionary(grouping: losses) { events[$0].lines?.token }
        return byToken.values.max { ($0.count, $0[0]) < ($1.count, $1[0]) }?.last ?? 0
    }
}
