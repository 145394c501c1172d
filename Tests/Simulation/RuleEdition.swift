import WeirConfig

/// The versions that reloads give the simulated rules. All write the same rows, so no edit may cost a window.
enum RuleEdition: CaseIterable {
    case plain, extremes, percentiles

    private var stats: [RollupRule.Stat] {
        switch self {
        case .plain: [.count, .sum]
        case .extremes: [.count, .sum, .max]
        case .percentiles: [.count, .sum, .percentile(millionths: 500_000)]
        }
    }

    private var bounds: [Int] {
        switch self {
        case .plain: []
        case .extremes: [1 << 28, 2 << 28]
        case .percentiles: [2 << 28, 3 << 28]
        }
    }

    func applied(to rule: RollupRule) -> RollupRule {
        var rule = rule
        (rule.stats, rule.histogram) = (stats, bounds.map(Double.init))
        if self == .percentiles {
            rule.emitEvery = .seconds(2)
            rule.selector.measurements.append(Glob("unused_\(rule.name)"))
        }
        return rule
    }

    /// The row that it gives for these values.
    private func row(of values: [Int]) -> [String: Double] {
        let sorted = values.sorted()
        let all = [
            "count": values.count, "sum": values.reduce(0, +), "max": sorted[values.count - 1],
            "p50": sorted[(values.count - 1) / 2],
        ]
        var row: [String: Double] = [:]
        for stat in stats { row["v_\(stat.name)"] = all[stat.name].map(Double.init) }
        for bound in bounds { row["v_le_\(bound)"] = Double(values.count { $0 <= bound }) }
        return row
    }

    /// A window's row has the stats of one edition, each over all of its points, whichever edition took them.
    /// It has a supplement only if something other than an edit could have made weir forget it.
    static func judge(_ database: Database, stored: [Request], mayForget: Bool) throws {
        var values: [Database.Cell: [Int]] = [:]
        for request in stored {
            for point in request.points where point.isRolledUp {
                let cell = Database.Cell(
                    bucket: request.bucket, seriesKey: "\(point.kind.rawValue)_rows,k=\(point.series)",
                    nanoseconds: point.seconds / 10 * 10_000_000_000)
                values[cell, default: []].append(point.value)
            }
        }
        for (cell, values) in values.sorted(by: { "\($0.key)" < "\($1.key)" }) {
            let found = database.cells[cell] ?? [:]
            if mayForget, found["v_count"] != Double(values.count) { continue }
            let isWhole = allCases.contains { edition in
                let expected = edition.row(of: values)
                return expected.count == found.count
                    && expected.allSatisfy { name, value in
                        abs(found[name, default: .nan] - value) <= (name == "v_p50" ? value / 100 : 0)
                    }
            }
            try require(isWhole, "no edition of the rule gives the row \(found) at \(cell), for \(values)")
        }
    }
}
