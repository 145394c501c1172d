import WeirConfig
import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform
import WeirSimulated
import WeirSpool

@testable import WeirAlerts

/// The rule `a`, on the field `v` by the tag `k`: over a minute, every ten seconds, with no grace.
func rule(
    _ stat: RollupRule.Stat, _ threshold: AlertRule.Threshold? = nil,
    _ edit: (inout AlertRule) -> Void = { _ in }
)
    -> AlertRule
{
    var rule = AlertRule(name: "a", field: "v", stat: stat, over: .seconds(60))
    (rule.by, rule.every, rule.grace, rule.threshold, rule.notify) = (
        ["k"], .seconds(10), .zero, threshold, ["n"]
    )
    edit(&rule)
    return rule
}

/// An engine and a spool on a simulated disk and clock, with a notifier `n` that records what it is sent.
final class Rig {
    struct Sent: Decodable {
        let labels, annotations: [String: String]
        let status: String?
    }

    private struct Webhook: Decodable { let alerts: [Sent] }

    let disk = SimulatedDisk()
    let time = SimulatedTime()
    var pace = AlertPace()
    var settings: AlertSettings
    var surroundings = Surroundings()
    /// The notifier's status code.
    var answer = 200
    private(set) var messages: [(second: Int, alerts: [Sent])] = []
    private(set) var spool: Spool
    private(set) var engine: AlertEngine
    private let limits: SpoolLimits
    private let start: Int64

    init(_ rules: AlertRule..., kind: Notifier.Kind = .webhook, maxBytes: Int = 1 << 30) throws {
        settings = AlertSettings(
            rules: rules, notifiers: [Notifier(name: "n", kind: kind, url: "http://n")],
            tokens: ["app", "other"])
        (limits, start) = (SpoolLimits(maxBytes: maxBytes, minFreeBytes: 0), time.wallNanoseconds)
        pace.tick = .seconds(1)
        (spool, engine) = try Self.open(settings, limits, disk, time, pace)
    }

    private static func open(
        _ settings: AlertSettings, _ limits: SpoolLimits, _ disk: SimulatedDisk, _ time: SimulatedTime,
        _ pace: AlertPace
    ) throws -> (Spool, AlertEngine) {
        let spool = try Spool(directory: "/s", limits: limits, disk: disk, time: time, logger: .silent)
        var configuration = SpoolConfiguration(upstreams: [], rules: [])
        configuration.hasAlerts = true
        try spool.configure(configuration)
        return (
            spool,
            try AlertEngine(
                settings, spool: spool.alerts, folder: "/s", disk: disk, time: time, pace: pace, seed: 1,
                logger: .silent)
        )
    }

    func restart(after seconds: Int = 0) throws {
        disk.killProcess()
        time.advance(by: .seconds(seconds))
        (spool, engine) = try Self.open(settings, limits, disk, time, pace)
    }

    func reload(_ edit: (inout AlertSettings) -> Void) {
        edit(&settings)
        engine.configure(settings)
    }

    var second: Int { Int((time.wallNanoseconds - start) / 1_000_000_000) }

    /// Such as `30 firing a`, with the second and the tag `k`.
    var story: [String] {
        messages.flatMap { second, alerts in
            alerts.map {
                [
                    "\(second)", $0.status, $0.labels["k"] ?? $0.labels["check"],
                    $0.labels["absent"].map { _ in "absent" },
                ]
                .compactMap { $0 }.joined(separator: " ")
            }
        }
    }

    var groups: [String: AlertsReport.Group] {
        Dictionary(engine.report(limit: .max).alerts[0].groups.map { ($0.labels["k"] ?? "", $0) }) { $1 }
    }

    /// Adds a timestamp to each line, `age` seconds ago.
    @discardableResult
    func write(_ lines: [String], age: Int = 0, token: String = "app") -> WriteOutcome? {
        let stamp = time.wallNanoseconds - Int64(age) * 1_000_000_000
        let route = Route(bucket: Bucket("b"), token: token, upstreams: [], rules: .unruled, isWatched: true)
        let text = Array(lines.map { "\($0) \(stamp)\n" }.joined().utf8)
        let outcome = Locked<WriteOutcome?>(nil)
        spool.writer.submit([
            Submission(parts: [
                Lines(route: route, text: text, points: lines.count, rollupPoints: 0, hasUnsigned: false)
            ])
        ]) {
            outcomes in outcome.withLock { $0 = outcomes[0] }
        }
        for _ in 0..<3 where spool.writer.commitWaiting() != nil { spool.checkpointer.checkpointIfDue() }
        return outcome.withLock { $0 }
    }

    /// Writes the lines once a second, up to that second since the start.
    func run(until end: Int, writing lines: String...) throws {
        while second < end {
            if !lines.isEmpty { write(lines) }
            time.advance(by: .seconds(1))
            engine.observe(surroundings)
            while try step() {}
        }
    }

    /// Returns whether there is more to do at once.
    func step() throws -> Bool {
        let step = engine.step()
        for (id, _, request) in step.requests {
            if answer == 200 {
                let alerts = try? JSON.decode([Sent].self, from: request.body[0], keys: .asDeclared)
                messages.append(
                    (
                        second,
                        try alerts
                            ?? JSON.decode(Webhook.self, from: request.body[0], keys: .asDeclared).alerts
                    ))
            }
            engine.finish(id, with: .success(Reply(status: answer)))
        }
        return step.wait == .zero || !step.requests.isEmpty
    }
}
