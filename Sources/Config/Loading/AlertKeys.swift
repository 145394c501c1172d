extension AlertRule {
    /// A group keeps a summary for each `every` in its range.
    private static let maxStepsInRange = 10_000.0

    init(_ table: TableReader) {
        self.init(
            name: table.required("name", .name, example: #""availability""#) ?? "",
            field: table.required("field", .lineText, example: #""ok""#) ?? "",
            stat: table.required("stat", .alertStat, example: #""mean""#) ?? .count,
            over: table.required("over", .duration(atLeast: .seconds(1), atMostDays: 365), example: #""10m""#)
                ?? .zero)
        selector = PointSelector(table)
        let tag = ValueParser.tagKey.refusing("takes tags' names, not patterns") { $0 == "*" }
        table.read("by", tag.list.map(distinct), into: &by)
        table.read("every", .duration(atLeast: .milliseconds(100), atMostDays: 365), into: &every)
        let limit = ValueParser.number.refusing("must be a finite number", if: \.isInfinite)
        let (below, above) = (table.optional("below", limit), table.optional("above", limit))
        threshold = below.map(Threshold.below) ?? above.map(Threshold.above)
        table.read("min_count", .count(1...1_000_000_000), into: &minCount)
        table.read("for", .duration(atLeast: .zero, atMostDays: 365), into: &pendingFor)
        table.read("keep_firing_for", .duration(atLeast: .zero, atMostDays: 365), into: &keepFiringFor)
        absentFor = table.optional("absent_for", .duration(atLeast: .seconds(1), atMostDays: 365))
        // A silent group must last until its range is empty, or a count below a threshold would never fire.
        if case let judged = over + pendingFor + every, judged >= forgetAfter { forgetAfter += judged }
        table.read("forget_after", .duration(atLeast: .seconds(1), atMostDays: 3650), into: &forgetAfter)
        table.read("grace", .duration(atLeast: .zero, atMostDays: 1), into: &grace)
        table.read("max_groups", .count(1...100_000), into: &maxGroups)
        table.read(
            "labels", ValueParser.name.dictionary(keys: .name, example: #"{ severity = "page" }"#),
            into: &labels)
        notify =
            table.required("notify", ValueParser.name.nonEmptyList.map(distinct), example: #"["oncall"]"#)
            ?? []
        checkConditions(in: table)
        checkLabels(in: table)
    }

    private func checkConditions(in table: TableReader) {
        if table.has("below"), table.has("above") {
            table.report("above", "give either below or above; for both, write two alerts")
        } else if !["below", "above", "absent_for"].contains(where: table.has) {
            table.report("", "[[alert]] needs below, above or absent_for, such as below = 0.97")
        }
        if over / every > Self.maxStepsInRange {
            table.report("every", "every must be at least a ten-thousandth of over")
        }
        if let absentFor, absentFor >= forgetAfter {
            table.report(
                "absent_for",
                "absent_for must be less than forget_after, which is \(Units.text(forgetAfter)); otherwise a "
                    + "silent group is forgotten before it fires")
        }
    }

    private func checkLabels(in table: TableReader) {
        var taken: Set = ["alertname", "absent"]
        for (key, name) in by.map({ ("by", $0) }) + labels.keys.sorted().map({ ("labels", $0) }) {
            let label = Self.labelName(name)
            guard !taken.insert(label).inserted else { continue }
            table.report(key, "\(name.quoted) in \(key) becomes the label \(label), which is already in use")
        }
    }
}

extension Notifier {
    init(_ table: TableReader) {
        self.init(
            name: table.required("name", .name, example: #""oncall""#) ?? "",
            kind: table.required("kind", .choice, example: #""slack""#) ?? .webhook,
            url: table.required("url", .notifierURL, example: #""${SLACK_URL}""#) ?? "")
        table.read("repeat_every", .duration(atLeast: .seconds(1)), into: &repeatEvery)
    }
}

extension CrossChecks {
    static func check(alerts: [Entry<AlertRule>]) {
        reportDuplicates(in: alerts, key: "name", of: { [$0.name] }) {
            "the alert on line \($0.table.line) is also named \($0.value.name.quoted)"
        }
    }

    static func check(notifiers: [Entry<Notifier>], namedBy users: [Entry<[String]>]) {
        reportDuplicates(in: notifiers, key: "name", of: { [$0.name] }) {
            "the notifier on line \($0.table.line) is also named \($0.value.name.quoted)"
        }
        let known = notifiers.map(\.value.name)
        for user in users {
            for name in user.value where !known.contains(name) {
                // A URL that was put here by mistake is a secret.
                let shown = name.contains("://") ? "a URL" : name.quoted
                let hint = Spelling.nearest(to: name, among: known).map { "; did you mean \($0.quoted)?" }
                user.table.report(
                    "notify", "notify has \(shown), which is no [[notifier]]'s name\(hint ?? "")")
            }
        }
    }
}

extension ValueParser<RollupRule.Stat> {
    fileprivate static var alertStat: ValueParser {
        scalar("count, sum, min, max, mean, increase, rate, or a percentile such as p99") { name in
            RollupRule.Stat(name: name).flatMap {
                [.stddev, .first, .last, .timeMean].contains($0) ? nil : $0
            }
        }
    }
}

extension ValueParser<Secret> {
    /// Unlike an upstream's, it may have credentials and a query.
    fileprivate static var notifierURL: ValueParser {
        secret.refusing("must be an http:// or https:// address, with no spaces") { url in
            let text = url.reveal().lowercased()
            guard let scheme = ["http://", "https://"].first(where: text.hasPrefix) else { return true }
            return text.contains(where: \.isWhitespace)
                || text.dropFirst(scheme.count).prefix { !"/?#".contains($0) }.isEmpty
        }
    }
}
