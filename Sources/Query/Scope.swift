import WeirConfig

/// Which rows a query reads and how it groups them: every clause but the selection.
struct Scope {
    private static let replicaTag = "weir_instance"
    private static let supplementTag = "weir_late"
    /// Every tag that does not start with `weir_`. A bare `*` would set replicas and supplements apart.
    private static let everyGroupTag = "/^([^w]|w($|[^e])|we($|[^i])|wei($|[^r])|weir($|[^_]))/"

    static let ordinaryRows = "\(quotedIdentifier(supplementTag)) = ''"
    static let supplements = "\(quotedIdentifier(supplementTag)) = 'true'"

    enum Interval: Equatable {
        case wholeRange
        case fixed(Duration)
        case chosenByGrafana
    }

    private(set) var interval: Interval
    private let question: Question
    private let source: RowSource
    private let measurement: String
    private let tags: [String]

    init(_ question: Question, source: RowSource) throws(Refusal) {
        let rule = source.rule
        let window = "the rule's window, \(rule.windowText)"
        if let last = question.last, last < rule.window {
            throw Refusal("--last must be at least \(window), because a row cannot be divided")
        }
        if rule.hasWeeksOrMonths, let every = question.every, every != rule.rowInterval {
            throw Refusal(
                "InfluxQL cannot group by a calendar's weeks or months; --every 1d gives each on its first day"
            )
        }
        if let every = question.every, !every.isMultiple(of: rule.rowInterval) {
            throw Refusal("--every must be a multiple of \(window), because a row cannot be divided")
        }
        for tag in question.by where !["*", Self.replicaTag, Self.supplementTag].contains(tag) {
            if rule.without.contains(tag) {
                throw Refusal("the rows have no tag \(tag.quoted); the rule has it in without")
            }
            guard let kept = rule.by, !kept.contains(tag) else { continue }
            throw Refusal(
                "the rows have no tag \(tag.quoted); the rule groups by "
                    + (kept.isEmpty ? "no tag" : kept.map(\.quoted).joined(separator: ", ")))
        }
        self.question = question
        self.source = source
        interval =
            question.every.map(Interval.fixed) ?? (question.last == nil ? .chosenByGrafana : .wholeRange)
        measurement = [source.retentionPolicy, question.name].compactMap { $0.map(quotedIdentifier) }
            .joined(separator: ".")
        tags = question.by.flatMap { tag in
            tag == "*" ? rule.by?.map(quotedIdentifier) ?? [Self.everyGroupTag] : [quotedIdentifier(tag)]
        }
    }

    // MARK: What is combined

    /// The `--by` that would keep the rule's groups and replicas apart. Nil if the question does so already.
    var missingGrouping: String? {
        let groups = question.by.contains("*") ? ["*"] : source.rule.by ?? ["*"]
        let needed = groups + (source.hasReplicas ? [Self.replicaTag] : [])
        return needed.allSatisfy(question.by.contains) ? nil : "--by \(needed.joined(separator: ",").quoted)"
    }

    /// This scope with one window in each interval. Nil if the question asks for more.
    var windowByWindow: Scope? {
        var scope = self
        if interval == .chosenByGrafana { scope.interval = .fixed(source.rule.rowInterval) }
        return scope.interval == .fixed(source.rule.rowInterval) ? scope : nil
    }

    // MARK: Statements

    /// Aggregates the rows.
    func aggregate(_ selection: String, where condition: String? = nil) -> String {
        "SELECT \(selection) FROM \(measurement) WHERE \(range)\(condition.map { " AND \($0)" } ?? "")\(grouping)"
    }

    /// Computes something from each row, as a source for `aggregate(_:from:)`. It takes that query's range.
    func eachRow(_ selection: String, where condition: String) -> String {
        // InfluxDB looks for the tags that match an outer pattern among those that the subquery groups by.
        let byPattern = tags.contains(Self.everyGroupTag) ? groupBy(tags) : ""
        return "(SELECT \(selection) FROM \(measurement) WHERE \(condition)\(byPattern))"
    }

    func aggregate(_ selection: String, from subqueries: [String]) -> String {
        "SELECT \(selection) FROM \(subqueries.joined(separator: ", ")) WHERE \(range)\(grouping)"
    }

    /// Computes something from each result of `aggregate`. A range here would drop the first interval.
    func compute(_ selection: String, from aggregate: String) -> String {
        "SELECT \(selection) FROM (\(aggregate))\(groupBy(tags))\(timeZone)"
    }

    private var range: String { question.last.map { "time > now() - \($0.influxQL)" } ?? "$timeFilter" }

    private var grouping: String {
        switch interval {
        case .wholeRange: groupBy(tags)
        case .fixed(let length):
            groupBy(["time(\(length.influxQL))"] + tags) + " fill(none)" + timeZone
        case .chosenByGrafana: groupBy(["time($__interval)"] + tags) + " fill(none)" + timeZone
        }
    }

    /// Intervals must follow the rows' calendar, or one could hold two rows at a clock change.
    private var timeZone: String {
        guard interval != .wholeRange, let zone = source.rule.calendar?.zone else { return "" }
        return " tz('\(zone.name)')"
    }

    private func groupBy(_ dimensions: [String]) -> String {
        dimensions.isEmpty ? "" : " GROUP BY " + dimensions.joined(separator: ", ")
    }
}

extension RollupRule {
    /// An interval that InfluxQL can group by, and that holds at most one window's rows.
    var rowInterval: Duration { hasWeeksOrMonths ? .seconds(86_400) : window }

    /// InfluxQL has no months, and puts the bounds of weeks from Monday an hour out at a clock change.
    fileprivate var hasWeeksOrMonths: Bool { calendar.map { $0.unit != .day } ?? false }
}

extension Duration {
    fileprivate func isMultiple(of other: Duration) -> Bool { attoseconds.isMultiple(of: other.attoseconds) }

    /// InfluxQL writes microseconds as `u`.
    fileprivate var influxQL: String {
        let text = Units.text(self)
        return text.hasSuffix("us") ? String(text.dropLast()) : text
    }
}
