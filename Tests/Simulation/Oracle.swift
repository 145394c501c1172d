import WeirDelivery
import WeirLineProtocol
import WeirRouting
import WeirSpool

/// Judges a run by what clients were told and what the databases hold, never by weir's insides.
struct Oracle {
    var requests: [Request] = []
    var isDamaged = false
    var areKeysDamaged = false
    var hasWindowChanged = false
    private(set) var coverage = Coverage()
    private var ledgers: [String: Ledger] = [:]

    /// Promise 2: whatever happens, no term but `pending` falls.
    mutating func observe(_ ledger: Ledger, of upstream: String) throws {
        let before = ledgers.updateValue(ledger, forKey: upstream) ?? Ledger()
        try require(
            ledger.enqueued >= before.enqueued && ledger.delivered >= before.delivered
                && ledger.deadLettered >= before.deadLettered && ledger.dropped >= before.dropped,
            "\(upstream)'s ledger fell from \(before) to \(ledger)")
    }

    mutating func judge(_ world: World, spool: Spool) throws {
        let mayLose = isDamaged || world.scenario.has(.dropOldest)
        for upstream in world.settings.upstreams {
            let (database, ledger) = (world.database(upstream.name), spool.upstream(upstream.name).ledger)
            let dead = try deadIDs(of: upstream.name, in: spool)
            try require(
                mayLose || ledger.dropped == 0, "\(upstream.name) dropped \(ledger.dropped) for no reason")
            try judgeDelivery(to: upstream.name, database, dead: dead, ledger: ledger)
            if ledger.dropped == 0, !areKeysDamaged {
                try judgeOrder(in: database, of: upstream.name, mapping: UpstreamRoute(upstream).mapped)
            }
            coverage.note(.deadLetters, dead.count)
            coverage.note(.droppedPoints, ledger.dropped)
        }
        let first = world.database("first")
        if !areKeysDamaged {
            let isExact = !isDamaged && spool.upstream("first").ledger.dropped == 0
            try judgeRollups(in: first, isExact: isExact)
            if isExact, !hasWindowChanged {
                let stored = requests.filter {
                    $0.isAcknowledged || first.storedIDs.contains($0.points[0].id)
                }
                try RuleEdition.judge(first, stored: stored, mayForget: world.settings.mayForgetWindows)
            }
        }
        if !isDamaged, spool.upstream("first").ledger.dropped == 0 {
            let (rule, stateBytes) = (world.settings.seriesRule, world.settings.rollupLimits.stateBytes)
            try SeriesOracle(
                rule: rule, database: first, remembersAll: rule.reviseFor > 3600 && stateBytes >= 1 << 20
            )
            .judge(requests, coverage: &coverage)
        }
        coverage.note(.corrections, first.corrections)
        coverage.note(.supplements, first.cells.keys.count { $0.seriesKey.hasSuffix("weir_late=true") })
    }

    private func deadIDs(of upstream: String, in spool: Spool) throws -> [Int] {
        var ids: [Int] = []
        try DeadLetter.forEach(of: spool.upstream(upstream)) { letter in
            ids += finishedLines(in: try letter.text()).map {
                Int($0.split(separator: "id=").last?.prefix { $0 != " " } ?? "") ?? -1
            }
            return true
        }
        return ids
    }

    /// Promises 1 and 2: every acknowledged point is accounted for, and each term is true by itself.
    private func judgeDelivery(to name: String, _ database: Database, dead: [Int], ledger: Ledger) throws {
        var (missing, refusedMissing) = (0, 0)
        for request in requests {
            let points = request.points.filter(\.isRaw)
            let absent = points.filter {
                !($0.isRefused ? dead.contains($0.id) : database.storedIDs.contains($0.id))
            }
            let hasArrived = absent.count < points.count
            try require(
                !hasArrived || !request.attempts.isEmpty || areKeysDamaged,
                "\(name) got \(points[0].id), which was refused")
            // A request is stored whole or not at all.
            guard
                hasArrived
                    || (request.isAcknowledged && request.attempts.allSatisfy { $0.upstreams.contains(name) })
            else { continue }
            // Damage to a dead letter costs the letter, and leaves its points counted as dead.
            refusedMissing += isDamaged ? absent.count(where: \.isRefused) : 0
            missing += absent.count
            try require(
                missing - refusedMissing <= ledger.dropped,
                "\(name) lacks \(absent.map(\.id)), with \(ledger)")
        }
        let refusable = Set(requests.flatMap(\.points).filter(\.isRefused).map(\.id))
        try require(
            refusable.isSuperset(of: dead),
            "\(name) dead-lettered good lines: \(dead.filter { !refusable.contains($0) })")
        guard !areKeysDamaged else { return }

        let received = database.storedIDs.count + database.rows.count
        try require(Set(dead).count == dead.count, "\(name) dead-lettered a line twice")
        try require(
            isDamaged ? ledger.deadLettered >= dead.count : ledger.deadLettered == dead.count,
            "\(name) has \(dead.count) dead lines, with \(ledger)")
        // A dropped point may have arrived without weir knowing.
        let least = ledger.delivered - database.repeatedSeriesRows
        try require(
            (least...ledger.delivered + ledger.dropped).contains(received),
            "\(name) received \(received) different lines, with \(ledger)")
    }

    /// Promise 3: of the writes to one series and time, one that was surely earlier never wins.
    private func judgeOrder(in database: Database, of name: String, mapping: (Bucket) -> Bucket) throws {
        var writes: [Database.Cell: [(point: Point, request: Request)]] = [:]
        for request in requests {
            for point in request.points where database.storedIDs.contains(point.id) {
                let cell = Database.Cell(
                    bucket: mapping(request.bucket), seriesKey: point.seriesKey,
                    nanoseconds: point.seconds * 1_000_000_000)
                writes[cell, default: []].append((point, request))
            }
        }
        for (cell, writes) in writes {
            guard let fields = database.cells[cell],
                let winner = writes.first(where: { Double($0.point.id) == fields["id"] })
            else {
                throw BrokenPromise(description: "\(name) has the wrong point at \(cell)")
            }
            try require(fields["v"] == Double(winner.point.value), "\(name) has the wrong value at \(cell)")
            for (point, request) in writes {
                // Two tokens, or two buckets that are mapped into one, have no order within a sync.
                let settled =
                    (request.bucket, request.token) == (winner.request.bucket, winner.request.token)
                    ? winner.request.attempts.last?.order : winner.request.acknowledgedAt
                let isLater =
                    request === winner.request
                    ? point.id > winner.point.id : request.attempts[0].order > settled ?? .max
                try require(!isLater, "in \(name), point \(winner.point.id) overwrote the later \(point.id)")
            }
        }
    }

    /// Promise 4: a window's rows add up to its points. After a loss they may add up to less, never more.
    private func judgeRollups(in database: Database, isExact: Bool) throws {
        struct Totals: Equatable {
            var count = 0.0
            var sum = 0.0
        }
        // With both sizes of window about, only their common multiple can be compared.
        func window(_ bucket: Bucket, _ series: String, seconds: Int) -> String {
            "\(bucket) \(series) \(seconds / (hasWindowChanged || series == "extra_rows" ? 20 : 10))"
        }
        var found: [String: Totals] = [:]
        for (cell, fields) in database.cells
        where fields["id"] == nil && !cell.seriesKey.hasPrefix(SeriesRule.rowName) {
            let series = cell.seriesKey.split(separator: ",").filter { $0 != "weir_late=true" }.joined(
                separator: ",")
            let key = window(cell.bucket, series, seconds: cell.nanoseconds / 1_000_000_000)
            found[key, default: Totals()].count += fields["v_count"] ?? .nan
            found[key, default: Totals()].sum += fields["v_sum"] ?? .nan
        }

        var (lowerBounds, upperBounds) = ([String: Totals](), [String: Totals]())
        for request in requests {
            let isStored = request.isAcknowledged || database.storedIDs.contains(request.points[0].id)
            guard isStored || (!isExact && !request.attempts.isEmpty) else { continue }
            for point in request.points where point.isRolledUp {
                func add(_ series: String, to totals: inout [String: Totals]) {
                    let key = window(request.bucket, series, seconds: point.seconds)
                    totals[key, default: Totals()].count += 1
                    totals[key, default: Totals()].sum += Double(point.value)
                }
                let series = "\(point.kind.rawValue)_rows,k=\(point.series)"
                add(series, to: &upperBounds)
                if isExact { add(series, to: &lowerBounds) }
                // A point is rolled up by the rules of the attempt that was stored.
                if point.kind == .both, request.attempts.contains(where: \.hasExtraRule) {
                    add("extra_rows", to: &upperBounds)
                }
                if point.kind == .both, isExact, request.attempts.allSatisfy(\.hasExtraRule) {
                    add("extra_rows", to: &lowerBounds)
                }
            }
        }
        for key in Set(found.keys).union(upperBounds.keys).sorted() {
            let (low, actual, high) = (
                lowerBounds[key] ?? Totals(), found[key] ?? Totals(), upperBounds[key] ?? Totals()
            )
            try require(
                (low.count...high.count).contains(actual.count) && (low.sum...high.sum).contains(actual.sum),
                "window \(key) adds up to \(actual), not \(low == high ? "\(low)" : "\(low) to \(high)")")
        }
    }
}
