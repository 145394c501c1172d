import WeirLineProtocol
import WeirPlatform
import WeirSimulated

@testable import WeirSpool

/// A spool on a simulated disk, with one upstream, `main`.
final class Rig {
    let disk = SimulatedDisk()
    let time = SimulatedTime()
    let limits: SpoolLimits
    private(set) var spool: Spool

    init(limits: SpoolLimits = SpoolLimits(maxBytes: 1 << 20, minFreeBytes: 0)) throws {
        self.limits = limits
        spool = try Spool(directory: "/s", limits: limits, disk: disk, time: time, logger: .silent)
        try spool.configure(SpoolConfiguration(upstreams: [SpoolUpstream(name: "main")], rules: [1]))
    }

    func restart() throws {
        disk.killProcess()
        spool = try Spool(directory: "/s", limits: limits, disk: disk, time: time, logger: .silent)
        try spool.configure(SpoolConfiguration(upstreams: [SpoolUpstream(name: "main")], rules: [1]))
    }

    func submission(
        _ text: String, bucket: String = "b", key: String? = nil, token: String = "app", points: Int? = nil,
        upstreams: [String] = ["main"]
    )
        -> Submission
    {
        let bytes = Array(text.utf8)
        let lines = Lines(
            route: Route(bucket: Bucket(bucket), token: token, upstreams: upstreams, rules: .unruled),
            text: bytes,
            points: points ?? bytes.count { $0 == 10 }, rollupPoints: 0, hasUnsigned: false)
        let name = key.map { Array($0.utf8) }
        return Submission(
            parts: [lines],
            key: name.map {
                IdempotencyKey(
                    token: token, key: $0.span, fingerprint: hash64(bytes.span, seed: 0), status: 204)
            })
    }

    /// Submits each by itself, and then lets the writer run.
    @discardableResult
    func write(_ submissions: Submission...) -> [WriteOutcome] {
        let outcomes = Locked<[WriteOutcome]>([])
        for submission in submissions {
            spool.writer.submit([submission]) { new in outcomes.withLock { $0 += new } }
        }
        while spool.writer.commitWaiting() == .zero {}
        return outcomes.withLock { $0 }
    }

    func sections() throws -> [Section] {
        let reader = spool.upstream("main").reader(of: .points, from: Cursor())
        var sections: [Section] = []
        while let entry = try reader.next() { sections += entry.sections }
        return sections
    }

    func texts() throws -> [String] { try sections().map { String(decoding: try $0.text(), as: UTF8.self) } }
}
