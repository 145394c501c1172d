import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirRollup
import WeirRouting
import WeirSpool

/// Runs rules over recorded points, as if each had arrived at its own timestamp.
public final class Replay {
    public struct Event: Encodable, Equatable, Sendable {
        public let time: String
        /// `firing` or `resolved`.
        public let status: String
        public let labels: [String: String]
        public let value: Double?
        public let summary: String
    }

    public struct Outcome: Encodable, Sendable {
        public var events: [Event] = []
        /// The rules that had no group with `min_count` values, and so judged nothing.
        public var idleRules: [String] = []
        /// The rules that left values out, for lack of room.
        public var fullRules: [String] = []
    }

    private struct Point {
        let time: Int64
        let line: Range<Int>
        let source: Int
    }

    /// Rules look years back and ahead, and that must not overflow.
    public static let timestamps: Range<Int64> = -(1 << 62)..<(1 << 62) + (1 << 61)

    private let rules: [AlertRule]
    private let matcher: RuleMatcher
    private var sources: [(bucket: Bucket, rules: RuleMatcher.BucketRules)] = []
    private var sourceNumbers: [Bucket: Int] = [:]
    /// Only the lines of measurements that a rule names are kept.
    private var text = LineBuffer()
    private var points: [Point] = []
    private var scanner = LineScanner()
    private var span: ClosedRange<Int64>?

    public init(_ rules: [AlertRule]) { (self.rules, matcher) = (rules, RuleMatcher(rules)) }

    /// `line` is one valid point in line protocol, and `time` is among `timestamps`. Points may come in any order.
    public func add(_ line: Span<UInt8>, at time: Int64, bucket: Bucket) {
        span = min(span?.lowerBound ?? time, time)...max(span?.upperBound ?? time, time)
        let source = sourceNumbers[bucket] ?? sources.count
        if source == sources.count {
            sourceNumbers[bucket] = source
            sources.append((bucket, matcher.rules(for: bucket)))
        }
        var position = LinePosition()
        guard scanner.scan(line, at: &position) == .point else { return }
        let name = unescape(line.extracting(scanner.measurement), as: .measurement)
        guard sources[source].rules.firstMatch(name.span) != nil else { return }
        let start = text.count
        text.appendLine(of: scanner, in: line, nanoseconds: time)
        points.append(Point(time: time, line: start..<text.count, source: source))
    }

    /// Evaluates each rule from the first point to the first multiple of its `every` after the last.
    public func run() -> Outcome {
        var outcome = Outcome(idleRules: rules.map(\.name))
        guard let span else { return outcome }
        let evaluator = Evaluator(rules, tokenCount: 1, now: span.lowerBound, seed: .random(in: 0...(.max)))
        evaluator.blindSpots.add(from: span.upperBound + 1, to: .max)
        var alerts: [Alert] = []
        func note(_ state: RuleState, _ changes: [Alert]) {
            guard let time = state.lastTime, time - state.rule.every.nanosecondCount <= span.upperBound else {
                return
            }
            alerts += changes
            if outcome.idleRules.contains(state.name), state.table.groups.contains(where: \.isKnown) {
                outcome.idleRules.removeAll { $0 == state.name }
            }
        }
        points.sort { $0.time < $1.time }
        for point in points {
            evaluator.evaluate(through: point.time, report: note)
            evaluator.add(
                text.span.extracting(point.line),
                from: Source(bucket: sources[point.source].bucket, token: ""))
        }
        // One end at a time, since in a blind spot a rule makes only its latest evaluation.
        let ends = rules.flatMap { rule in
            let every = rule.every.nanosecondCount
            let last = span.upperBound.flooredQuotient(by: every) * every
            return [last, last + every].map { $0 + rule.grace.nanosecondCount }
        }
        for end in ends.sorted() { evaluator.evaluate(through: end, report: note) }

        outcome.fullRules = evaluator.states.filter { $0.status.leftOutValues > 0 }.map(\.name)
        outcome.events = alerts.sorted { $0.changedAt < $1.changedAt }.map {
            Event(
                time: formatTimestamp($0.changedAt), status: $0.status, labels: $0.labels, value: $0.value,
                summary: $0.summary)
        }
        return outcome
    }
}
