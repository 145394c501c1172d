import WeirConfig
import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform
import WeirSimulated
import WeirSpool

@testable import WeirDelivery

/// A sender with its real sink over a simulated spool, answered by a function.
final class Rig {
    let time = SimulatedTime()
    let disk = SimulatedDisk()
    private(set) var spool: Spool
    private(set) var sender: UpstreamSender
    /// The lines of each request that was stored, with its bucket.
    private(set) var stored: [(bucket: String, lines: [String])] = []
    private let reported = Locked<[HookEvent]>([])
    private let limits: SpoolLimits

    init(limits: SpoolLimits = SpoolLimits(minFreeBytes: 0), _ change: (inout Upstream) -> Void = { _ in })
        throws
    {
        var upstream = Upstream(name: "main", url: "", api: .v2, compression: .none, batchPoints: 3)
        change(&upstream)
        self.limits = limits
        (spool, sender) = try Self.start(upstream, limits, disk, time, reported)
    }

    private static func start(
        _ upstream: Upstream, _ limits: SpoolLimits, _ disk: SimulatedDisk, _ time: SimulatedTime,
        _ reported: Locked<[HookEvent]>
    ) throws -> (Spool, UpstreamSender) {
        let spool = try Spool(directory: "/s", limits: limits, disk: disk, time: time, logger: .silent)
        let main = SpoolUpstream(name: "main", dropsOldest: upstream.whenFull == .dropOldest)
        try spool.configure(SpoolConfiguration(upstreams: [main], rules: [], tokenCount: 2))
        let sender = UpstreamSender(
            upstream, spool: spool.upstream("main"), time: time, logger: .silent, seed: 1
        ) {
            event in reported.withLock { $0.append(event) }
        }
        return (spool, sender)
    }

    func restart() throws {
        try checkpoint()
        disk.killProcess()
        (spool, sender) = try Self.start(sender.upstream, limits, disk, time, reported)
    }

    var events: [HookEvent] { reported.withLock { $0 } }

    func checkpoint() throws {
        sender.save()
        try spool.checkpointer.checkpoint()
    }

    func ledger() throws -> Ledger {
        try checkpoint()
        return sender.status.ledger
    }

    func lines(of bucket: String) -> [String] { stored.filter { $0.bucket == bucket }.flatMap(\.lines) }

    @discardableResult
    func write(_ lines: [String] = ["m v=1 1"], to buckets: [String], as token: String = "app")
        -> [WriteOutcome]
    {
        let text = Array(lines.map { $0 + "\n" }.joined().utf8)
        let submissions = buckets.map { bucket in
            let route = Route(bucket: Bucket(bucket), token: token, upstreams: ["main"], rules: .unruled)
            return Submission(parts: [
                Lines(route: route, text: text, points: lines.count, rollupPoints: 0, hasUnsigned: false)
            ])
        }
        let outcomes = Locked<[WriteOutcome]>([])
        spool.writer.submit(submissions) { new in outcomes.withLock { $0 = new } }
        while spool.writer.commitWaiting() == .zero {}
        return outcomes.withLock { $0 }
    }

    /// Lets time pass, and answers all that is then due. A request that gets nil is left in flight.
    func run(after wait: Duration, _ answer: (UpstreamRequest) -> Reply?) {
        time.advance(by: wait)
        while true {
            let (requests, wakeAt) = sender.step()
            for request in requests { finish(request, answer) }
            if requests.isEmpty, wakeAt.map({ $0 > time.now }) ?? true { return }
        }
    }

    func finish(_ request: UpstreamRequest, _ answer: (UpstreamRequest) -> Reply?) {
        struct Unanswered: Error {}
        let verdict = try? sender.upstream.sink.write(request).run { exchange in
            // The sink may follow the write with an empty one.
            let sent = UpstreamRequest(
                id: request.id, bucket: request.bucket, payload: .text(Array(exchange.body.joined())),
                isPartOfSearch: request.isPartOfSearch)
            guard let reply = answer(sent) else { throw Unanswered() }
            return .success(reply)
        }
        if verdict == .stored { stored.append((request.bucket.name, request.lines)) }
        if let verdict { sender.finish(request.id, with: verdict) }
    }

    func letters() throws -> [DeadLetter] {
        var letters: [DeadLetter] = []
        try DeadLetter.forEach(of: spool.upstream("main")) {
            letters.append($0)
            return true
        }
        return letters
    }
}

extension UpstreamRequest {
    var lines: [String] { finishedLines(in: (try? payload.text()) ?? []) }
}

let success = Reply(status: 204)

func failure(_ status: Int, _ message: String) -> Reply { Reply(status: status, body: Array(message.utf8)) }
