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
        case fixed(Step)
        case chosenByGrafana
    }

    private(set) var interval: Interval
    private var range: String
    private let question: Question
    private let source: RowSource
    private let measurement: String
    private let tags: [String]

    init(_ question: Question, source: RowSource) throws(Refusal) {
        let rule = source.rule
        if let last = question.last, last < rule.window {
            throw Refusal(
                "--last must be at least the rule's window, \(rule.calendar?.unit == .month ? Units.text(rule.window) : rule.windowText), "
                    + "because a row cannot be divided")
        }
        try Self.check(tags: question.by, against: rule)
        self.question = question
        self.source = source
        interval = try Self.interval(for: question, rule: rule)
        range = question.last.map { "time > now() - \($0.influxQL)" } ?? "$timeFilter"
        measurement = [try source.retentionPolicy(), question.name].compactMap { $0.map(quotedIdentifier) }
            .joined(separator: ".")
        tags = question.by.flatMap { tag in
            tag == "*" ? rule.by?.map(quotedIdentifier) ?? [Self.everyGroupTag] : [quotedIdentifier(tag)]
        }
    }

    private static func check(tags: [String], against rule: RollupRule) throws(Refusal) {
        for tag in tags where !["*", replicaTag, supplementTag].contains(tag) {
            let start = "the rows have no tag \(tag.quoted); "
            if rule.without.contains(tag) { throw Refusal(start + "the rule lists it in without") }
            guard let kept = rule.by, !kept.contains(tag) else { continue }
            let names = kept.isEmpty ? "no tag" : kept.map(\.quoted).joined(separator: ", ")
            throw Refusal(start + "the rule groups by \(names)")
        }
    }

    private static func interval(for question: Question, rule: RollupRule) throws(Refusal) -> Interval {
        let window = Step(windowOf: rule)
        // InfluxQL has no months, and its offset for weeks that start on Monday is wrong after a clock change.
        let canMergeWindows = (rule.calendar?.unit ?? .day) == .day
        guard let every = question.every else {
            return question.last != nil ? .wholeRange : canMergeWindows ? .chosenByGrafana : .fixed(window)
        }
        if every == window || (!canMergeWindows && every == .length(.seconds(86_400))) {
            return .fixed(window)
        }
        guard canMergeWindows else {
            throw Refusal(
                "--every must be the rule's window, \(rule.windowText), "
                    + "because InfluxQL cannot group by a calendar's weeks or months")
        }
        guard case .length(let length) = every else {
            throw Refusal("InfluxQL cannot group by month; that takes a rule whose window is in months")
        }
        guard length.isMultiple(of: rule.window) else {
            throw Refusal(
                "--every must be a multiple of the rule's window, \(rule.windowText), because a row cannot be divided"
            )
        }
        return .fixed(every)
    }

    // MARK: What is combined

    var combinesReplicas: Bool { source.hasReplicas && !question.by.contains(Self.replicaTag) }

    var isWindowByWindow: Bool { interval == .fixed(Step(windowOf: source.rule)) }

    /// The `--by` that would keep the rule's groups and replicas apart. Nil if the question does so already.
    var missingGrouping: String? {
        let groups = question.by.contains("*") ? ["*"] : source.rule.by ?? ["*"]
        let needed = groups + (source.hasReplicas ? [Self.replicaTag] : [])
        return needed.allSatisfy(question.by.contains) ? nil : "--by \(needed.joined(separator: ",").quoted)"
    }

    /// This scope with one window in each interval. Nil if the question asks for more.
    var windowByWindow: Scope? {
        var scope = self
        if interval == .chosenByGrafana { scope.interval = .fixed(Step(windowOf: source.rule)) }
        return scope.isWindowByWindow ? scope : nil
    }

    /// This scope, moved back to the latest stretch of that length whose rows have all been written.
    func endedWindows(last: Duration) -> Scope {
        let end = "now() - \((source.rule.window + source.rule.grace).influxQL)"
        var scope = self
        scope.range = "time > \(end) - \(last.influxQL) AND time <= \(end)"
        return scope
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
        "SELECT \(selection) FROM (\(aggregate))\(groupBy(tags))\(zone)"
    }

    private var grouping: String {
        let length: String
        switch interval {
        case .wholeRange: return groupBy(tags)
        case .chosenByGrafana: length = "$__interval"
        case .fixed(.length(let step)) where source.rule.calendar?.unit != .week: length = step.influxQL
        // The row of a week or a month is alone in its first day, which gives it the right time.
        case .fixed: length = "1d"
        }
        return groupBy(["time(\(length))"] + tags) + " fill(none)" + zone
    }

    /// A zone's name has no character that needs an escape.
    private var zone: String {
        guard interval != .wholeRange, let name = source.rule.calendar?.zone.name, name != Zone.utc.name
        else { return "" }
        return " tz('\(name)')"
    }

    private func groupBy(_ dimensions: [String]) -> String {
        dimensions.isEmpty ? "" : " GROUP BY " + dimensions.joined(separator: ", ")
    }
}

extension Duration {
    func isMultiple(of other: Duration) -> Bool { attoseconds.isMultiple(of: other.attoseconds) }

    /// InfluxQL writes microseconds as `u`.
    fileprivate var influxQL: String {
        let text = Units.text(self)
        return text.hasSuffix("us") ? String(text.dropLast()) : text
    }
}
