extension RollupRule {
    /// Reads a `[[rollup]]`, which is one rule for each of its windows.
    static func rules(in table: TableReader) -> [RollupRule] {
        var rule = RollupRule(measurement: "", window: .zero)
        rule.selector = PointSelector(table)
        table.require("measurement", example: #""APIHealth""#)
        let windows = table.required("window", ValueParser.window.nonEmptyList, example: #""1m""#) ?? []
        let zone = table.optional("timezone", .zone)
        rule.readGroups(from: table)
        rule.readStats(from: table)
        rule.readName(from: table)
        let toBucket = table.optional("to_bucket", .name)
        table.read("keep_raw", .flag, into: &rule.keepRaw)
        table.read("grace", .duration(atLeast: .zero), into: &rule.grace)
        rule.emitEvery = table.optional("emit_every", .duration(atLeast: .seconds(1)))
        table.read("revise_every", .duration(atLeast: .zero), into: &rule.reviseEvery)
        table.read("revise_for", .duration(atLeast: .zero), into: &rule.reviseFor)

        check(windows, in: zone, of: table)
        if windows.allSatisfy({ $0.calendar == nil }) { rule.unusedZoneName = zone?.name }
        return windows.map { window in
            var rule = rule
            (rule.window, rule.windowText) = (window.length, window.text)
            if zone != nil || window.calendar?.unit == .month { rule.calendar = window.calendar }
            if let zone { rule.calendar?.zone = zone }
            rule.toBucket = toBucket.map { template in
                let pieces = template.split(atPlaceholders: ["{window}"])
                return RowBucket(template: pieces.map { $0 == "{window}" ? window.text : $0 }.joined())
            }
            return rule
        }
    }

    private mutating func readGroups(from table: TableReader) {
        let tag = ValueParser.tagKey.refusing(
            "takes tags' names, not patterns; leave it out to group by every tag"
        ) { $0 == "*" }
        by = table.optional("by", tag.list.map(distinct))
        let omitted = ValueParser.tagKey.refusing(
            "takes tags' names, not patterns; by = [] leaves out every tag"
        ) {
            $0 == "*"
        }
        table.read("without", omitted.list.map(distinct), into: &without)
        if table.has("by"), table.has("without") { table.report("without", "give either by or without") }
    }

    private mutating func readStats(from table: TableReader) {
        table.read("fields", ValueParser.glob.nonEmptyList, into: &fields)
        let names = Stat.plain.map(\.name).joined(separator: ", ")
        let stat = ValueParser.scalar("among \(names), or a percentile such as p99.9") { Stat(name: $0) }
        table.read("keep_names", .keptNames(stat), into: &keepNames)
        if table.has("keep_names") { (stats, name) = ([], "{measurement}") }
        table.read("stats", stat.list.map(distinct), into: &stats)
        table.read("histogram", .histogram, into: &histogram)
        table.read("duplicates", .choice, into: &duplicates)
        table.read("max_gap", .duration(atLeast: .milliseconds(1)), into: &maxGap)
        if stats.isEmpty, !table.has("histogram"), !table.has("keep_names") {
            table.report("stats", "a rule needs stats or a histogram")
        }
    }

    private mutating func readName(from table: TableReader) {
        table.read("name", .lineText, into: &name)
        if nameParts.contains(where: { $0.contains("{") }) {
            table.report("name", "name may hold only the placeholders {measurement} and {window}")
        }
        if name.hasPrefix("#") {
            table.report("name", "name must not start with #, which makes a line a comment")
        }
    }

    private static func check(_ windows: [WrittenWindow], in zone: Zone?, of table: TableReader) {
        if distinct(windows.map(\.text)).count < windows.count {
            table.report("window", "window lists the same window twice")
        }
        guard zone != nil, !windows.isEmpty else { return }
        if let window = windows.first(where: { $0.calendar == nil && $0.text.contains(where: "dw".contains) })
        {
            table.report(
                "window",
                #"with timezone, window must be whole days or weeks, such as "2d", not \#(window.text.quoted)"#
            )
        }
    }
}

private struct WrittenWindow {
    let length: Duration
    let text: String
    /// Set if it is written as whole days, weeks or months.
    let calendar: CalendarWindow?
}

extension ValueParser<WrittenWindow> {
    fileprivate static var window: ValueParser {
        scalar(#"a duration from 1ms to 3650d, such as "30s" or "1h30m", or from 1mo to 120mo"#) { text in
            let calendar = CalendarWindow(text)
            guard text.utf8.count <= 255, let length = calendar?.nominalLength ?? Units.duration(text),
                calendar != nil || (.milliseconds(1) ... .seconds(3650 * 86_400)).contains(length)
            else { return nil }
            return WrittenWindow(length: length, text: text, calendar: calendar)
        }
    }
}

extension ValueParser<Zone> {
    fileprivate static var zone: ValueParser {
        ValueParser<String>.name.map { name throws(BadValue) in
            if let zone = Zone(named: name) { return zone }
            guard Zone(named: "Etc/UTC") != nil else {
                throw BadValue("needs the system's time zone database; install the package tzdata")
            }
            throw BadValue(
                #"must be a zone of the system's tzdata, such as "Europe/Berlin", not \#(name.quoted)"#)
        }
    }
}

extension ValueParser<[RollupRule.KeptName]> {
    /// One stat for all fields, or a table from patterns to stats. The pattern that wins comes first.
    fileprivate static func keptNames(_ stat: ValueParser<RollupRule.Stat>) -> ValueParser {
        let table = stat.table(keys: .name, example: #"{ "bytes_*" = "last", "*" = "mean" }"#)
            .refusing("must not be an empty table", if: \.isEmpty)
        return ValueParser { node, substitution throws(BadValue) in
            guard case .table = node.value else {
                return [RollupRule.KeptName(fields: "*", stat: try stat.read(node, substitution))]
            }
            func rank(_ pattern: String) -> (Int, Int, String) {
                (-pattern.unicodeScalars.count, pattern.count(where: "*?[".contains), pattern)
            }
            return try table.read(node, substitution).sorted { rank($0.key) < rank($1.key) }
                .map { RollupRule.KeptName(fields: Glob($0.key), stat: $0.value) }
        }
    }
}
