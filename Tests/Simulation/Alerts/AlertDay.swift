import WeirAlerts
import WeirConfig
import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform
import WeirSimulated
import WeirSpool

/// A day of the real spool and alerts, through crashes, reloads, backfills, a long stop, a failing notifier and a
/// token that invents countries. The notifiers must hear just what the model says.
final class AlertDay: Simulation {
    private struct Gateway {
        let spool: Spool
        let engine: AlertEngine
    }

    static let tick = Duration.seconds(20)
    /// Crashes are this far apart, since each is a little blind time, and that rightly delays an alert for silence.
    private static let crashSpacing = 20 * Traffic.minute

    private(set) var coverage = Coverage()
    private let disk = SimulatedDisk()
    private let time = SimulatedTime()
    private let logger: Logger
    private var random: SeededRandom
    private let traffic: Traffic
    private let expected: [Transition]
    private let stop: Range<Int64>
    private let bullying: Range<Int64>
    private var settings: AlertSettings
    private var pagers: [String: Pager] = [:]
    /// The calls before this one have been acknowledged.
    private var nextCall = 0
    /// The end of the batch that was sent but not acknowledged.
    private var unacknowledged: Int?
    /// The process dies after this many more disk operations.
    private var operationsLeft = Int.max
    private var lastCrash = Int64.min

    init(seed: UInt64, isTracing: Bool) {
        var random = SeededRandom(seed: seed &* 31)
        let traffic = Traffic(start: time.wallNanoseconds, using: &random)
        let expected = AlertModel.transitions(of: traffic)
        func span(minutes: ClosedRange<Int>) -> Range<Int64> {
            let start = traffic.day.lowerBound + Int64(random.number(3600...20 * 3600)) * Traffic.second
            return start..<start + Int64(random.number(minutes)) * Traffic.minute
        }
        // The stop may fall inside the incident or the silence, but a stopped weir cannot announce their ends.
        var stop = span(minutes: 20...60)
        while expected.contains(where: {
            (stop.lowerBound - 5 * Traffic.minute..<stop.upperBound + 20 * Traffic.minute).contains($0.time)
        }) {
            stop = span(minutes: 20...60)
        }
        bullying = span(minutes: 30...180)
        let outages = [
            span(minutes: 5...120), expected[0].time - Traffic.minute..<expected[0].time + Traffic.hour,
        ]
        pagers = [
            "steady": Pager("steady", outages: [], expecting: expected),
            "flaky": Pager("flaky", outages: outages, expecting: expected),
        ]
        let notifiers = ["steady", "flaky"].map { name in
            var notifier = Notifier(name: name, kind: .webhook, url: "http://pager")
            notifier.repeatEvery = .seconds(2 * 86_400)
            return notifier
        }
        settings = AlertSettings(rules: AlertModel.rules, notifiers: notifiers, tokens: ["app", "bully"])
        (self.traffic, self.expected, self.stop, self.random) = (traffic, expected, stop, random)
        logger = isTracing ? Logger(format: .text, time: time) { print("    \($0)") } : .silent
    }

    private var now: Int64 { time.wallNanoseconds }
    private var isDead: Bool { operationsLeft <= 0 }

    var description: String { "a day" }

    func run() throws {
        let subjects = ["availability BR absent", "availability DE", "traffic BR"]
        try require(
            expected.map(\.subject).sorted() == subjects.flatMap { [$0, $0] }, "the model says \(expected)")
        disk.fault = { [unowned self] _, _ in
            operationsLeft -= 1
            return isDead ? .inputOutput : nil
        }
        var gateway: Gateway? = try start()
        while now < traffic.day.upperBound {
            time.advance(by: Self.tick)
            if stop.contains(now) {
                gateway.take()?.engine.close()
                continue
            }
            let running = try gateway ?? start()
            gateway = running
            // Crashes are likeliest when there is something to announce.
            let isEventful = expected.contains { (0..<2 * Traffic.minute).contains(now - $0.time) }
            let crashes = now > lastCrash + Self.crashSpacing && random.chance(isEventful ? 0.3 : 0.005)
            if crashes { operationsLeft = random.number(1...30) }
            if random.chance(0.005) { reload(running) }
            try serve(running)
            if crashes {
                crash()
                gateway = random.chance(0.5) ? try start() : nil
            }
        }
        for pager in pagers.values {
            try pager.checkNothingIsMissing()
            coverage.note(.repeatedMessages, pager.repeats)
        }
        try checkReplay()
        coverage.note(.alertDays)
    }

    private func start() throws -> Gateway {
        disk.killProcess()
        let limits = SpoolLimits(maxBytes: 1 << 20, minFreeBytes: 0, idempotencyKeys: 10)
        let spool = try Spool(
            directory: "/spool", limits: limits, disk: disk, time: time, logger: logger, seed: random.next())
        var configuration = SpoolConfiguration(upstreams: [], rules: [], tokenCount: 2)
        configuration.hasAlerts = true
        try spool.configure(configuration)
        var pace = AlertPace()
        (pace.tick, pace.saveInterval) = (Self.tick, random.pick([.seconds(60), .seconds(600)]))
        let engine = try AlertEngine(
            settings, spool: spool.alerts, folder: "/spool", disk: disk, time: time, pace: pace,
            seed: random.next(), logger: logger)
        return Gateway(spool: spool, engine: engine)
    }

    private func crash() {
        for name in pagers.keys where isDead { pagers[name]?.noteDeath(at: now) }
        (operationsLeft, lastCrash) = (.max, now)
        if random.chance(0.7) { disk.losePower(using: &random) }
        coverage.note(.crashesOfAlerts)
    }

    /// Edits that must not disturb the day's rules.
    private func reload(_ gateway: Gateway) {
        settings.rules = AlertModel.rules
        settings.rules[0].threshold = .below(random.pick([0.905, 0.9051]))
        if random.chance(0.5) {
            settings.rules.insert(
                AlertRule(name: "extra", field: "seconds", stat: .max, over: .seconds(600)), at: 0)
        }
        settings.notifiers[0].url = random.pick(["http://pager", "http://pager/2"])
        gateway.engine.configure(settings)
    }

    private func serve(_ gateway: Gateway) throws {
        sendCalls(to: gateway.spool)
        if bullying.contains(now) {
            let invented = (0..<30).map { _ in
                Traffic.Call(country: "X\(random.next())", time: now, isOK: false)
            }
            write(invented, token: "bully", to: gateway.spool)
        }
        if random.chance(0.005) {
            let old = Traffic.countries.map {
                Traffic.Call(country: $0, time: now - 6 * Traffic.hour, isOK: false)
            }
            write(Array(repeatElement(old, count: 50).joined()), token: "app", to: gateway.spool)
        }
        while case let step = gateway.engine.step(), !isDead, step.wait == .zero || !step.requests.isEmpty {
            for (id, notifier, request) in step.requests {
                guard let answer = try pagers[notifier]?.receive(request, at: now, using: &random) else {
                    continue
                }
                gateway.engine.finish(id, with: answer)
            }
        }
        gateway.spool.checkpointer.checkpointIfDue()
        let status = gateway.engine.status
        try require(isDead || status.skips.points == 0, "the alerts skipped \(status.skips.points) points")
        try require(status.rules.allSatisfy { $0.groups < 2 * $0.maxGroups }, "there are too many groups")
    }

    /// As a phone does, it keeps what it could not send, and repeats a batch under the same key.
    private func sendCalls(to spool: Spool) {
        let now = now
        while case let end = unacknowledged
            ?? traffic.calls[nextCall...].prefix(while: { $0.time < now }).endIndex, end > nextCall
        {
            unacknowledged = end
            guard write(Array(traffic.calls[nextCall..<end]), token: "app", key: "\(nextCall)", to: spool)
            else { return }
            (nextCall, unacknowledged) = (end, nil)
        }
    }

    @discardableResult
    private func write(_ calls: [Traffic.Call], token: String, key: String? = nil, to spool: Spool) -> Bool {
        let route = Route(
            bucket: Bucket(token), token: token, upstreams: [], rules: .unruled, isWatched: true)
        let lines = Lines(
            route: route, text: Array(calls.map(\.line).joined().utf8), points: calls.count, rollupPoints: 0,
            hasUnsigned: false)
        let name = key.map { Array($0.utf8) }
        let submission = Submission(
            parts: [lines],
            key: name.map { IdempotencyKey(token: token, key: $0.span, fingerprint: 0, status: 204) })
        let isStored = Locked(false)
        spool.writer.submit([submission]) { outcomes in
            isStored.withLock { $0 = [.stored, .repeated(status: 204)].contains(outcomes[0]) }
        }
        while spool.writer.commitWaiting() == .zero {}
        return isStored.withLock { $0 }
    }

    /// `weir alerts test` must give the model's very times.
    private func checkReplay() throws {
        let replay = Replay(AlertModel.rules)
        for call in traffic.calls.reversed() {
            let line = Array(call.line.utf8)
            replay.add(line.span, at: call.time, bucket: Bucket("app"))
        }
        let replayed = replay.run().events.map { event in
            let subject = [
                event.labels["alertname"], event.labels["country"],
                event.labels["absent"].map { _ in "absent" },
            ]
            return "\(event.time) \(subject.compactMap { $0 }.joined(separator: " ")) \(event.status)"
        }
        let modelled = expected.map {
            "\(formatTimestamp($0.time)) \($0.subject) \($0.isFiring ? "firing" : "resolved")"
        }
        try require(
            replayed.sorted() == modelled.sorted(), "a replay gives \(replayed), and the model \(modelled)")
    }
}
