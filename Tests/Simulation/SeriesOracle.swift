import WeirConfig
import WeirLineProtocol
import WeirPlatform

/// The rule for the stats in series order. Times are in seconds.
struct SeriesRule {
    static let rowName = "metered_rows"
    static let window = 10

    let maxGap: Int
    let replacesDuplicates: Bool
    let poolsSeries: Bool
    let reviseFor: Int

    init(using random: inout SeededRandom) {
        maxGap = random.pick([4, 15, 35])
        (replacesDuplicates, poolsSeries) = (random.chance(0.6), random.chance(0.5))
        reviseFor = random.pick([5, 30, 86_400, 86_400, 86_400])
    }

    /// A counter that resets every 37 seconds. A second that is sent again mostly has the same value.
    static func value(at seconds: Int, using random: inout SeededRandom) -> Int {
        seconds % 37 * 10 + random.pick([0, 0, 0, 3, 25])
    }

    func rule(isEdited: Bool) -> RollupRule {
        var rule = RollupRule(
            measurement: Glob(Point.Kind.metered.rawValue), window: .seconds(Self.window),
            by: poolsSeries ? [] : ["k"],
            fields: ["v"],
            stats: [.count, .sum, .min, .increase, .rate, .timeMean] + (isEdited ? [.last] : []),
            name: Self.rowName, grace: .seconds(1), reviseEvery: .seconds(3), reviseFor: .seconds(reviseFor))
        (rule.maxGap, rule.duplicates) = (.seconds(maxGap), replacesDuplicates ? .replace : .count)
        return rule
    }
}

/// Promise 4 for the stats in series order: computes them second by second from the raw points that a database holds.
struct SeriesOracle {
    private struct Group: Hashable {
        let bucket: Bucket
        /// Nil if the rule pools the series.
        let series: Int?
    }

    let rule: SeriesRule
    let database: Database
    /// No window can have been forgotten, so no stat may be left out.
    let remembersAll: Bool
    /// By the cell of their window's row.
    private var supplements: [Database.Cell: [[String: Double]]] = [:]

    init(rule: SeriesRule, database: Database, remembersAll: Bool) {
        (self.rule, self.database, self.remembersAll) = (rule, database, remembersAll)
        let (tag, length) = (",weir_late=true", SeriesRule.window * 1_000_000_000)
        for (cell, fields) in database.cells where cell.seriesKey.hasSuffix(tag) {
            let row = Database.Cell(
                bucket: cell.bucket, seriesKey: String(cell.seriesKey.dropLast(tag.count)),
                nanoseconds: cell.nanoseconds / length * length)
            supplements[row, default: []].append(fields)
        }
    }

    func judge(_ requests: [Request], coverage: inout Coverage) throws {
        var points: [Group: [Point]] = [:]
        for request in requests {
            for point in request.points where point.kind == .metered && database.storedIDs.contains(point.id)
            {
                let group = Group(bucket: request.bucket, series: rule.poolsSeries ? nil : point.series)
                points[group, default: []].append(point)
            }
        }
        for (group, points) in points {
            var samples: [Int: [Int: Double]] = [:]
            for point in points {
                let cell = Database.Cell(
                    bucket: group.bucket, seriesKey: point.seriesKey,
                    nanoseconds: point.seconds * 1_000_000_000)
                samples[point.series, default: [:]][point.seconds] = database.cells[cell]?["v"]
            }
            coverage.note(.repeatedSamples, points.count - samples.values.reduce(0) { $0 + $1.count })
            for window in Set(points.map { $0.seconds / SeriesRule.window }).sorted() {
                try judge(
                    window, of: group, points: points, samples: Array(samples.values), coverage: &coverage)
            }
        }
    }

    private func judge(
        _ window: Int, of group: Group, points: [Point], samples: [[Int: Double]], coverage: inout Coverage
    ) throws {
        let (seconds, name) = (
            window * SeriesRule.window..<(window + 1) * SeriesRule.window, "\(group) \(window)"
        )
        let (row, supplements) = rows(of: group, in: window)
        try require(
            !remembersAll || (supplements.isEmpty && row?["v_increase"] != nil), "\(name) has \(row ?? [:])")
        func expect(_ stat: String, _ wanted: Double, _ found: Double?) throws {
            try require(
                abs((found ?? .nan) - wanted) < 1e-9, "\(name) has \(stat) \(found ?? .nan), not \(wanted)")
        }

        let everyValue = points.filter { seconds.contains($0.seconds) }.map { Double($0.value) }
        let values =
            rule.replacesDuplicates
            ? samples.flatMap { series in seconds.compactMap { series[$0] } } : everyValue
        let parts = supplements + [row ?? [:]]
        let count = parts.reduce(0) { $0 + $1["v_count", default: 0] }
        if rule.replacesDuplicates, !supplements.isEmpty {
            try require((values.count...everyValue.count).contains(Int(count)), "\(name) has count \(count)")
        } else {
            try expect("count", Double(values.count), count)
            try expect("sum", values.reduce(0, +), parts.reduce(0) { $0 + $1["v_sum", default: 0] })
            try expect("min", values.min() ?? .nan, parts.compactMap { $0["v_min"] }.min())
        }

        // A row cannot be corrected for a point that came after it, or the point's window, was forgotten.
        let isUpToDate = ((seconds.lowerBound - rule.maxGap) / SeriesRule.window...window).allSatisfy {
            other in
            let (row, supplements) = rows(of: group, in: other)
            return supplements.isEmpty && (other == window || row == nil || row?["v_increase"] != nil)
        }
        if row?["v_increase"] == nil { coverage.note(.leftOutStats) }
        guard isUpToDate, let row else { return }
        let (increase, timeMean) = stats(of: samples, in: seconds, coverage: &coverage)
        if row["v_increase"] != nil {
            try expect("increase", increase, row["v_increase"])
            try expect("rate", increase / Double(SeriesRule.window), row["v_rate"])
        }
        if remembersAll || row["v_time_mean"] != nil { try expect("time_mean", timeMean, row["v_time_mean"]) }
    }

    private func stats(of samples: [[Int: Double]], in seconds: Range<Int>, coverage: inout Coverage) -> (
        increase: Double, timeMean: Double
    ) {
        var (increase, standing) = (0.0, [Double]())
        for series in samples where seconds.contains(where: { series[$0] != nil }) {
            func latest(in range: Range<Int>) -> Double? {
                range.reversed().lazy.compactMap { series[$0] }.first
            }
            for second in seconds {
                if let value = latest(in: second + 1 - rule.maxGap..<second + 1) { standing.append(value) }
                guard let value = series[second] else { continue }
                guard let previous = latest(in: second - rule.maxGap..<second) else {
                    if series.keys.contains(where: { $0 < second }) { coverage.note(.gaps) }
                    continue
                }
                if value < previous { coverage.note(.resets) }
                increase += value < previous ? value : value - previous
            }
        }
        return (increase, standing.reduce(0, +) / Double(standing.count))
    }

    /// The window's row as it was last written, and its supplements.
    private func rows(of group: Group, in window: Int) -> (
        row: [String: Double]?, supplements: [[String: Double]]
    ) {
        let key = SeriesRule.rowName + (group.series.map { ",k=\($0)" } ?? "")
        let start = window * SeriesRule.window * 1_000_000_000
        let cell = Database.Cell(bucket: group.bucket, seriesKey: key, nanoseconds: start)
        return (database.lastWrites[cell], supplements[cell] ?? [])
    }
}
