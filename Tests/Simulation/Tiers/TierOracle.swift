import WeirDelivery
import WeirLineProtocol
import WeirSpool

/// Judges edges and their hub by what clients were told, the edges' dead letters, and the hub's database.
struct TierOracle {
    /// By id.
    var points: [EdgePoint] = []
    /// The ids that each edge has promised to deliver.
    var acknowledged: [Int: Set<Int>] = [:]
    /// A hub that has lost its disk may have taken these with it.
    var offeredToLostHubs: Set<Int> = []
    var hasLostHub = false
    var mayRefuseAnyLine = false

    func judge(_ hub: Hub, edges: [Node], coverage: inout Coverage) throws {
        let (database, dead) = (hub.database, try deadIDs(at: edges))
        coverage.note(.linesRefusedByHub, dead.count)
        for point in points {
            let (isStored, isDead) = (database.storedIDs.contains(point.id), dead.contains(point.id))
            let mayBeRefused = mayRefuseAnyLine || point.kind == .banned || point.kind == .aging
            try require(!isDead || mayBeRefused, "the good line \(point.id) is a dead letter")
            try require(
                !isStored || ![.banned, .filtered].contains(point.kind), "the hub stored \(point.line)")
            try require(
                !isStored || !isDead || offeredToLostHubs.contains(point.id),
                "\(point.id) is both stored and a dead letter")

            let isOwed = acknowledged.values.contains { $0.contains(point.id) } && point.kind != .filtered
            let wentWithHub = offeredToLostHubs.contains(point.id) && !hub.answeredIDs.contains(point.id)
            try require(!isOwed || isStored || isDead || wentWithHub, "\(point.id) is lost")
        }

        let enqueued = hub.node.process?.spool.upstream("db").ledger.enqueued
        let different = database.storedIDs.count + database.rows.count
        try require(
            enqueued == different, "the hub stored \(enqueued ?? 0) lines, of which \(different) differ")

        let counted = points.filter { $0.kind == .counted && database.storedIDs.contains($0.id) }
        let rows = database.cells.filter { $0.key.seriesKey.hasPrefix("hub_rows") }.values
        let (count, sum) = (
            rows.reduce(0) { $0 + ($1["v_count"] ?? .nan) }, rows.reduce(0) { $0 + ($1["v_sum"] ?? .nan) }
        )
        try require(
            count == Double(counted.count) && sum == Double(counted.reduce(0) { $0 + $1.id }),
            "the hub's rows count \(count) of \(counted.count) points, with the sum \(sum)")

        try judgeRowsOfEdges(in: database, edges: edges, coverage: &coverage)
    }

    /// An edge's own rows cover exactly the points that it forwarded.
    private func judgeRowsOfEdges(in database: Database, edges: [Node], coverage: inout Coverage) throws {
        guard !hasLostHub, edges.allSatisfy({ !$0.settings.rollups.isEmpty }) else { return }
        let rows = database.cells.filter { $0.key.seriesKey.hasPrefix("summarized_rows") }.values
        let count = rows.reduce(0) { $0 + ($1["v_count"] ?? .nan) }
        let stored = points.count { $0.kind == .summarized && database.storedIDs.contains($0.id) }
        try require(count == Double(stored), "the edges' rows count \(count) of \(stored) points")
        coverage.note(.forwardedRows, rows.count)
    }

    private func deadIDs(at edges: [Node]) throws -> Set<Int> {
        var all: Set<Int> = []
        for spool in edges.compactMap({ $0.process?.spool.upstream("hub") }) {
            var own: [Int] = []
            try DeadLetter.forEach(of: spool) { letter in
                own += EdgePoint.ids(in: try letter.text())
                return true
            }
            try require(Set(own).count == own.count, "an edge dead-lettered a line twice")
            try require(
                spool.ledger.deadLettered == own.count && spool.ledger.dropped == 0,
                "an edge has \(own.count) dead lines, with \(spool.ledger)")
            all.formUnion(own)
        }
        return all
    }
}
