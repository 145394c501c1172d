import WeirConfig

/// Chooses how to get a stat from the fields that a rule's rows have.
struct Planner {
    private typealias Stat = RollupRule.Stat

    /// With fewer bounds than this, a histogram gives only a rough percentile.
    private static let fineHistogramBounds = 20

    let question: Question
    let rule: RollupRule
    let scope: Scope

    func query() throws(Refusal) -> RollupQuery {
        let suffix = rowFieldSuffix(question.stat)
        if rule.histogram.contains(where: { rowFieldSuffix(histogramStatName($0)) == suffix }) {
            return aggregate("sum(\(quotedIdentifier(question.field + suffix)))")
        }
        if let stat = [Stat.first, .last].first(where: { lists($0) && question.stat == "\($0.name)_text" }) {
            return try firstOrLast(stat, of: quotedIdentifier(question.field + suffix))
        }
        guard let stat = Stat(name: question.stat) else { throw missingStat }
        if let combined = try combined(stat) { return combined }
        guard has(stat) else { throw missingStat }
        if let single = rowByRow(stat) { return single }
        let grouping = scope.missingGrouping.map { "\($0) " } ?? ""
        throw Refusal(
            "the \(stat.name) of several rows cannot be combined. \(remedy(for: stat))"
                + "To read each row's own value, use \(grouping)--every \(rule.windowText)")
    }

    // MARK: Stats that combine

    /// Nil if the rows lack what it takes.
    private func combined(_ stat: Stat) throws(Refusal) -> RollupQuery? {
        switch stat {
        case .count where lists(.count), .sum where lists(.sum):
            aggregate("sum(\(column(stat)))")
        case .min where has(.min), .max where has(.max):
            aggregate("\(stat.name)(\(column(stat)))", notes: lists(stat) ? [] : [withoutSupplements])
        case .mean where lists(.count, .sum):
            aggregate("sum(\(column(.sum))) / sum(\(column(.count)))")
        case .count where has(.count):
            addingSupplements("sum(n)", to: [.count])
        case .sum where hasTotal:
            addingSupplements("sum(total)", to: [.sum])
        case .mean where has(.count) && hasTotal:
            addingSupplements("sum(total) / sum(n)", to: [.sum, .count])
        case .stddev where has(.stddev, .count) && hasTotal:
            // Pooling subtracts large squares, which costs digits that a single row need not lose.
            scope.interval == .chosenByGrafana ? pooledDeviation : rowByRow(stat) ?? pooledDeviation
        case .first where has(.first), .last where has(.last):
            try firstOrLast(stat, of: column(stat))
        case .percentile(let millionths) where lists(.count) && !rule.histogram.isEmpty:
            percentile(millionths: millionths)
        case .increase where has(.increase):
            aggregate("sum(\(column(.increase)))", notes: counterNotes)
        case .rate where has(.rate) || has(.increase):
            try rate()
        default:
            nil
        }
    }

    private func aggregate(_ expression: String, notes: [String] = []) -> RollupQuery {
        RollupQuery(scope.aggregate("\(expression) AS \(alias)"), notes: notes)
    }

    private var hasTotal: Bool { has(.sum) || has(.count, .mean) }

    private var rowTotal: String { has(.sum) ? column(.sum) : "\(column(.mean)) * \(column(.count))" }

    /// A supplement always has a count and a sum, also where the other rows hold those in another form.
    private func addingSupplements(_ expression: String, to parts: [Stat]) -> RollupQuery {
        let own = parts.map { $0 == .sum ? "\(rowTotal) AS total" : "\(column(.count)) AS n" }
        let late = parts.map {
            "\(column(named: rule.supplementName(of: $0))) AS \($0 == .sum ? "total" : "n")"
        }
        let sources = [
            scope.eachRow(own.joined(separator: ", "), where: Scope.ordinaryRows),
            scope.eachRow(late.joined(separator: ", "), where: Scope.supplements),
        ]
        return RollupQuery(scope.aggregate("\(expression) AS \(alias)", from: sources))
    }

    private var pooledDeviation: RollupQuery {
        let (count, deviation, total) = (column(.count), column(.stddev), rowTotal)
        let squares = "pow(\(deviation), 2) * (\(count) - 1) + pow(\(total), 2) / \(count)"
        let rows = scope.eachRow(
            "\(squares) AS squares, \(total) AS total, \(count) AS n", where: Scope.ordinaryRows)
        // For a single value this divides by zero, which InfluxQL takes to be 0, as a row's stddev is.
        let pooled = "sqrt(abs(sum(squares) - pow(sum(total), 2) / sum(n)) / (sum(n) - 1))"
        return RollupQuery(
            scope.aggregate("\(pooled) AS \(alias)", from: [rows]), notes: [withoutSupplements])
    }

    /// Rows of the same window have the same timestamp, so only those of different windows have an order.
    private func firstOrLast(_ stat: Stat, of column: String) throws(Refusal) -> RollupQuery {
        if let grouping = scope.missingGrouping {
            throw Refusal(
                "rows do not record which group or replica had a window's \(stat.name) value; "
                    + "keep them apart with \(grouping)")
        }
        return RollupQuery(
            scope.aggregate("\(stat.name)(\(column)) AS \(alias)"), notes: [withoutSupplements])
    }

    private func percentile(millionths: Int) -> RollupQuery {
        let stat = Stat.percentile(millionths: millionths)
        let isRough = rule.histogram.count < Self.fineHistogramBounds
        if isRough, scope.interval != .chosenByGrafana, has(stat), let own = rowByRow(stat) { return own }
        let histogram = HistogramPercentile(
            field: question.field, bounds: rule.histogram, millionths: millionths)
        let note = "the histogram has few bounds, and the answer can be wrong by the whole gap between two"
        return RollupQuery(
            histogram.query(in: scope, as: alias), notes: isRough ? [note] : [], ceiling: rule.histogram.last)
    }

    // MARK: Counters

    /// The increase divided by the seconds. A mean of the rows' rates would skip the windows that have no row.
    private func rate() throws(Refusal) -> RollupQuery {
        if has(.rate), let each = rule.calendar == nil && !scope.isWindowByWindow ? nil : scope.windowByWindow
        {
            return RollupQuery(each.aggregate("sum(\(column(.rate))) AS \(alias)"), notes: counterNotes)
        }
        guard rule.calendar == nil else {
            throw Refusal(
                "calendar windows differ in length, so only a rule with rate gives it, and only with "
                    + "--every \(rule.windowText). A rule with increase gives that over any rows")
        }
        func seconds(_ duration: Duration) -> String { (duration / Duration.seconds(1)).plainDecimal }
        let increase =
            has(.increase) ? "sum(\(column(.increase)))" : "sum(\(column(.rate))) * \(seconds(rule.window))"
        if scope.interval == .wholeRange, let last = question.last {
            guard last.isMultiple(of: rule.window) else {
                throw Refusal(
                    "for a rate, --last must be a multiple of the rule's window, \(rule.windowText)")
            }
            let selection = "\(increase) / \(seconds(last)) AS \(alias)"
            return RollupQuery(scope.endedWindows(last: last).aggregate(selection), notes: counterNotes)
        }
        let length =
            if case .length(let step)? = question.every { seconds(step) } else { "($__interval_ms / 1000.0)" }
        let note = "the rate of an incomplete interval, such as the first or the last, is too low"
        return aggregate("\(increase) / \(length)", notes: counterNotes + [note])
    }

    private var counterNotes: [String] {
        let note = "replicas do not share samples, so this is right only if each series goes to one replica"
        return [withoutSupplements] + (scope.combinesReplicas ? [note] : [])
    }

    // MARK: Stats that do not combine

    /// Nil unless each value of the answer comes from one row.
    private func rowByRow(_ stat: Stat) -> RollupQuery? {
        guard scope.missingGrouping == nil, let scope = scope.windowByWindow else { return nil }
        return RollupQuery(scope.aggregate("last(\(column(stat))) AS \(alias)"), notes: [withoutSupplements])
    }

    private var withoutSupplements: String {
        "supplements have no \(question.stat), so points that arrived after revise_for are left out"
    }

    private var missingStat: Refusal {
        let bounds = rule.histogram.map(histogramStatName)
        let asksForBound = question.stat.hasPrefix("le_")
        let derived = has(.count) && hasTotal ? [Stat.sum, .mean].filter { !has($0) } : []
        let known =
            (stats + derived).map(\.name)
            + (asksForBound || bounds.count < 4 ? bounds : ["le_B for each bound B"])
        let remedy = Stat(name: question.stat).map { self.remedy(for: $0) } ?? ""
        return Refusal(
            "\(question.name.quoted) has no stat \(question.stat.quoted). \(remedy)"
                + "Its stats are \(known.joined(separator: ", "))")
    }

    /// A sentence and a space, or nothing.
    private func remedy(for stat: Stat) -> String {
        switch stat {
        case .mean: "A rule with count and sum gives a mean over any rows. "
        case .rate: "The stat increase adds up over any rows. "
        case .stddev: "A rule with count, sum and stddev gives it over any rows. "
        case .percentile:
            "A rule with count and a histogram, such as histogram = { from = 0.005, to = 60, growth = 1.25 }, "
                + "gives any percentile over any rows. "
        default: ""
        }
    }

    // MARK: Names

    /// The stat that `keep_names` writes under the field's own name, if `stats` does not have it too.
    private var keptStat: Stat? {
        let kept = rule.keepNames.first { $0.fields.matches(question.field) }?.stat
        return kept.flatMap { lists($0) ? nil : $0 }
    }

    private var stats: [Stat] { rule.stats + (keptStat.map { [$0] } ?? []) }

    private func has(_ wanted: Stat...) -> Bool { wanted.allSatisfy { stats.contains($0) } }

    private func lists(_ wanted: Stat...) -> Bool { wanted.allSatisfy { rule.stats.contains($0) } }

    private func column(_ stat: Stat) -> String {
        stat == keptStat ? quotedIdentifier(question.field) : column(named: stat.name)
    }

    private func column(named stat: String) -> String {
        quotedIdentifier(question.field + rowFieldSuffix(stat))
    }

    private var alias: String { quotedIdentifier(question.stat) }
}
