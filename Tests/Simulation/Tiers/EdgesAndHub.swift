import WeirConfig
import WeirDelivery
import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform
import WeirSimulated
import WeirSpool

/// One run of edges that forward to a hub, over a network that delays and loses requests and answers.
final class EdgesAndHub: @unchecked Sendable, Simulation {
    enum Fault: CaseIterable {
        case edgeCrashes, hubCrashes, diskErrors, timeouts, heldBuckets, copiedFolders, lostHubDisk
        case maxSeries, smallBodies, rateLimit
    }

    /// A request from an edge. It can still reach the hub after the edge has given up on it, or died.
    private final class Transfer {
        let sent: SentRequest
        let edge: Node
        var call: Hub.Call?
        var isAwaited = true

        init(_ sent: SentRequest, from edge: Node) { (self.sent, self.edge) = (sent, edge) }
    }

    private static let buckets = ["a", "b", "c"].map(Bucket.init)

    private(set) var coverage = Coverage()
    private let faults: [Fault]
    private let time = SimulatedTime()
    private let logger: Logger
    private let isTracing: Bool
    private var random: SeededRandom
    private var hub: Hub
    private var edges: [Node] = []
    /// Machines that are gone. Requests that are on their way may still refer to them.
    private var retired: [Node] = []
    private var transfers: [Transfer] = []
    /// A copy of the first edge's folder, and the points that had been acknowledged by then.
    private var snapshot: (disk: SimulatedDisk, acknowledged: Set<Int>)?
    private var oracle = TierOracle()

    init(seed: UInt64, isTracing: Bool) {
        var random = SeededRandom(seed: seed ^ 0x5EED_0000_0000)
        let rare: [Fault] = [.lostHubDisk, .maxSeries, .smallBodies, .rateLimit, .diskErrors]
        faults = Fault.allCases.filter { random.chance(rare.contains($0) ? 0.2 : 0.6) }
        logger = isTracing ? Logger(format: .text, time: time) { print("    \($0)") } : .silent
        let token = Token(
            name: "edges", secrets: [Hub.secret], buckets: ["*"],
            measurements: ["plain", "counted", "s*", "f*", "a*"],
            maxBody: faults.contains(.smallBodies) ? 250 : nil,
            pointsPerSecond: faults.contains(.rateLimit) ? 1 : nil,
            maxSeries: faults.contains(.maxSeries) ? 9 : nil, maxAge: .seconds(Hub.maxAgeSeconds))
        hub = Hub(token: token, time: time, logger: logger, seed: random.next())
        (self.random, self.isTracing) = (random, isTracing)
        oracle.mayRefuseAnyLine = faults.contains(.maxSeries)
        edges = (0..<self.random.number(1...2)).map { _ in makeEdge(on: SimulatedDisk()) }
    }

    var description: String { faults.map { "\($0)" }.joined(separator: " ") }

    func run() throws {
        for _ in 0..<random.number(100...400) {
            try ensureRunning()
            switch random.number(0...99) {
            case 0..<10: write()
            case 10..<17: time.advance(by: .milliseconds(random.pick([50, 300, 300, 2000, 6000])))
            case 17..<24: injectFault()
            case 24..<50: takeTurn(at: random.pick(edges))
            case 50..<66: try hub.turn()
            case 66..<76: hub.iterateOneLoop()
            default: if !transfers.isEmpty { try advance(random.pick(transfers)) }
            }
        }
        try drain()
        try oracle.judge(hub, edges: edges, coverage: &coverage)
    }

    private func trace(_ event: @autoclosure () -> String) { if isTracing { print(event()) } }

    private func makeEdge(on disk: SimulatedDisk) -> Node {
        // A restored rollup would publish its rows again, and they would rightly count as new.
        let publishesRows = !faults.contains(.copiedFolders) && !faults.contains(.maxSeries)
        let rule = RollupRule(
            measurement: Glob(EdgePoint.Kind.summarized.rawValue), window: .seconds(2), by: [], fields: ["v"],
            stats: [.count, .sum], name: "summarized_rows_\(random.number(0...1 << 30))", grace: .zero,
            reviseEvery: .seconds(1))
        let upstream = Upstream(
            name: "hub", url: "", api: .weir, token: Hub.secret,
            bucketMap: publishesRows ? [:] : [Bucket("c"): Bucket("a")],
            compression: random.chance(0.8) ? .gzip : .none, batchPoints: 6,
            batchBytes: random.pick([100, 400, 100_000]), maxBackoff: .seconds(3))
        let settings = Node.Settings(
            limits: SpoolLimits(maxBytes: random.pick([12_000, 64 << 20]), minFreeBytes: 0),
            upstreams: [upstream],
            rollups: publishesRows ? [rule] : [])
        return Node(settings, disk: disk, time: time, logger: logger, seed: random.next())
    }

    private func ensureRunning() throws {
        if hub.node.isDead { coverage.note(.hubRestarts) }
        try hub.ensureRunning()
        // A sync takes long, and the hub's loops go on reading and answering meanwhile.
        hub.node.duringSync = { [unowned self] in
            guard random.chance(0.4) else { return }
            if let transfer = transfers.first(where: { $0.call == nil }) { try? arrive(transfer) }
            hub.iterateOneLoop()
        }
        for edge in edges where try edge.ensureRunning() { abandonTransfers(from: edge) }
    }

    private func abandonTransfers(from edge: Node) {
        for transfer in transfers where transfer.edge === edge { transfer.isAwaited = false }
    }

    // MARK: Clients and edges

    private func write() {
        let edge = random.pick(edges)
        guard let process = edge.running else { return }
        let (now, first) = (Int(time.wallNanoseconds / 1_000_000_000), oracle.points.count)
        let points = (0..<random.number(1...6)).map {
            EdgePoint(id: first + $0, nowSeconds: now, using: &random)
        }
        oracle.points += points
        let lines = Lines(
            route: Route(
                bucket: random.pick(Self.buckets), token: "app", upstreams: ["hub"], rules: process.generation
            ),
            text: Array(points.map(\.line).joined().utf8), points: points.count,
            rollupPoints: edge.settings.rollups.isEmpty ? 0 : points.count { $0.kind == .summarized },
            hasUnsigned: false)
        trace("write to \(lines.route.bucket): \(points.map(\.line))")
        let index = edges.firstIndex { $0 === edge } ?? 0
        process.spool.writer.submit([Submission(parts: [lines])]) { [unowned self] outcomes in
            guard outcomes == [.stored], !edges[index].isDead else { return }
            oracle.acknowledged[index, default: []].formUnion(points.map(\.id))
        }
    }

    private func takeTurn(at edge: Node) {
        transfers += edge.turn().map { Transfer($0, from: edge) }
        if edge.running?.senders.first?.status.heldBuckets.isEmpty == false {
            coverage.note(.bucketsHeldByHub)
        }
    }

    // MARK: The network

    private func advance(_ transfer: Transfer) throws {
        if faults.contains(.timeouts), transfer.isAwaited, random.chance(0.25) {
            if transfer.call?.result != nil { coverage.note(.lostAnswers) }
            answer(transfer, with: .failure(NoReply(.timeout, "timed out")))
        } else if transfer.call == nil {
            // One that nobody waits for tends to stay on its way until its retry is too.
            if transfer.isAwaited || random.chance(0.3) { try arrive(transfer) }
        } else {
            finishIfAnswered(transfer)
        }
    }

    private func arrive(_ transfer: Transfer) throws {
        guard case .exchange(let request, _) = transfer.sent.step else {
            throw BrokenPromise(description: "the sink made no request")
        }
        let ids = EdgePoint.ids(in: try transfer.sent.request.payload.text())
        trace("the hub gets \(ids)")
        if !transfer.isAwaited { coverage.note(.lateRequests) }
        transfer.call = try hub.receive(request, holding: ids)
    }

    private func finishIfAnswered(_ transfer: Transfer) {
        guard let result = transfer.call?.result else { return }
        answer(transfer, with: result)
        transfers.removeAll { $0 === transfer }
    }

    private func answer(_ transfer: Transfer, with result: Result<Reply, NoReply>) {
        guard transfer.isAwaited, !transfer.edge.isDead else { return }
        transfer.isAwaited = false
        let verdict = transfer.sent.step.run { _ in result }
        let ids = EdgePoint.ids(in: (try? transfer.sent.request.payload.text()) ?? [])
        trace("\(ids): \(verdict)")
        if verdict == .stored, transfer.call?.node === hub.node { hub.answeredIDs.formUnion(ids) }
        if case .tooLarge = verdict { coverage.note(.halvedForHub) }
        if verdict.errorMessage?.hasSuffix("send it again") == true { coverage.note(.overtakenWrites) }
        transfer.sent.sender.finish(transfer.sent.request.id, with: verdict)
    }

    // MARK: Faults

    private func injectFault() {
        let fault = random.pick(Fault.allCases + [.edgeCrashes, .hubCrashes, .hubCrashes, .copiedFolders])
        guard faults.contains(fault) else { return }
        trace("fault: \(fault)")
        switch fault {
        case .edgeCrashes: random.pick(edges).operationsToLive = random.number(0...random.pick([3, 12]))
        case .hubCrashes: hub.node.operationsToLive = random.number(0...random.pick([3, 12]))
        case .diskErrors: random.pick(edges + [hub.node]).diskErrorRate = random.pick([0, 0, 0.1, 0.5])
        case .heldBuckets:
            hub.token.buckets = random.pick([["*"], ["a"], ["b"]])
            hub.node.isDead = true
        case .copiedFolders: copyOrRestoreFolder()
        case .lostHubDisk: replaceHub()
        case .timeouts, .maxSeries, .smallBodies, .rateLimit: break
        }
    }

    /// Takes a snapshot of the first edge's folder. The next time, it either puts that back or starts one more
    /// edge on it.
    private func copyOrRestoreFolder() {
        guard let (disk, acknowledged) = snapshot.take() else {
            return snapshot = (edges[0].disk.copy(), oracle.acknowledged[0] ?? [])
        }
        guard edges.count > 2 || random.chance(0.6) else {
            coverage.note(.copiedFolders)
            return edges.append(makeEdge(on: disk))
        }
        coverage.note(.restoredFolders)
        edges[0].isDead = true
        retired.append(edges[0])
        // What it took after the snapshot, and has not forwarded, is gone with its folder.
        (edges[0], oracle.acknowledged[0]) = (makeEdge(on: disk), acknowledged)
    }

    private func replaceHub() {
        coverage.note(.lostHubDisks)
        hub.node.isDead = true
        try? hub.ensureRunning()
        oracle.offeredToLostHubs.formUnion(hub.offeredIDs)
        oracle.hasLostHub = true
        retired.append(hub.node)
        hub = Hub(token: hub.token, time: time, logger: logger, seed: random.next())
    }

    // MARK: The end

    /// With every fault gone, the tiers must finish by themselves.
    private func drain() throws {
        trace("the faults end")
        for node in edges + [hub.node] { (node.operationsToLive, node.diskErrorRate) = (nil, 0) }
        (hub.token.buckets, hub.token.pointsPerSecond, hub.token.burstPoints) = (["*"], nil, nil)
        hub.node.isDead = true
        try ensureRunning()
        for node in edges + [hub.node] {
            for _ in 0..<3 { try settle() }
            node.running?.rollup.flush()
            var rounds = 0
            while !node.isDrained || !transfers.isEmpty {
                try settle()
                rounds += 1
                try require(rounds < 500, "it does not drain: \(node.process?.senders.map(\.status) ?? [])")
            }
        }
    }

    /// Lets everything happen that can, and then two seconds pass.
    private func settle() throws {
        for _ in 0..<200 {
            for edge in edges { transfers += edge.work().map { Transfer($0, from: edge) } }
            let isIdle = transfers.isEmpty
            for transfer in transfers where transfer.call == nil { try arrive(transfer) }
            try hub.work()
            transfers.forEach(finishIfAnswered)
            if isIdle { break }
        }
        time.advance(by: .seconds(2))
    }
}
