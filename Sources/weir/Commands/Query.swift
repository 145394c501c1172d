import WeirConfig
import WeirDelivery
import WeirLineProtocol
import WeirQuery

extension Command {
    static let query = Command(
        name: "query", summary: "Print the InfluxQL that gets a stat from a rollup's rows, or run it",
        operands: ["NAME", "FIELD", "STAT"],
        details: """
            NAME is the rows' measurement, FIELD is a field of the raw points, and STAT is a stat such as mean or
            p99. The query is correct across windows, groups, replicas and supplements. If no correct query
            exists, the command says why, and exits with 1. Without --last, the query uses Grafana's macros.

            For example: weir query APIHealth_1m duration mean --by host --last 1d --run
            """,
        options: [.by, .last, .every, .run, .queryBucket, .queryUpstream, .json, .config]
    ) { arguments in
        let question = try Question(arguments)
        let settings = try Configuration.loadQuerySettings(
            file: arguments.configurationPath, withCredentials: arguments.has(.run))
        let source = try RowSource(for: question, in: settings)
        let query = try RollupQuery(question, source: source)
        var report = QueryReport(query: query.text, notes: query.notes)
        if arguments.has(.run) {
            report.add(
                try answer(to: query, from: source), hasTimes: question.every != nil, ceiling: query.ceiling)
        }
        if arguments.has(.json) { return try Console.printJSON(report) }
        if report.rows?.isEmpty != true { Console.print(report.table(for: question) ?? query.text) }
        for note in report.notes { Console.printError("note: \(note)") }
    }
}

extension Option {
    fileprivate static let by = Option(
        name: "by", value: "TAGS", help: "the tags to group by, with commas between; * is all of the rule's")
    fileprivate static let last = Option(
        name: "last", value: "DURATION", help: "how far back to look, such as 1h or 7d")
    fileprivate static let every = Option(
        name: "every", value: "DURATION", help: "give a value for each such interval, not one for the range")
    fileprivate static let run = Option(name: "run", help: "ask the upstream, and print a table")
    fileprivate static let queryBucket = Option(
        name: "bucket", letter: "b", value: "NAME", help: "the rows' bucket, where there can be several")
    fileprivate static let queryUpstream = Option(
        name: "upstream", value: "NAME", help: "the upstream to ask (default: the first that gets the rows)")
}

extension Question {
    fileprivate init(_ arguments: Arguments) throws(CommandFailure) {
        func duration(_ option: Option) throws(CommandFailure) -> Duration? {
            try arguments.value(of: option, expected: "a duration of up to 100 years, such as 5m or 7d") {
                Units.duration($0).flatMap { $0 > .zero && $0 <= .seconds(36_525 * 86_400) ? $0 : nil }
            }
        }
        self.init(name: arguments.operands[0], field: arguments.operands[1], stat: arguments.operands[2])
        by = (arguments[.by] ?? "").unicodeScalars.split(separator: ",").map { String($0) }
        last = try duration(.last)
        if let window = arguments[.every].flatMap({ CalendarWindow($0) }), window.unit == .month {
            every = .months(window.count)
        } else {
            every = try duration(.every).map(Step.length)
        }
        bucket = arguments[.queryBucket].map(Bucket.init)
        upstream = arguments[.queryUpstream]
        let names = arguments.operands + by + [bucket?.name].compactMap { $0 }
        guard names.allSatisfy({ !$0.isEmpty && $0.printable == $0 }) else {
            throw CommandFailure("a name must not be empty, or have a control character in it", code: .usage)
        }
        if arguments.has(.run), last == nil {
            throw CommandFailure("--run needs a range, such as --last 1h", code: .usage)
        }
    }
}

private func answer(to query: RollupQuery, from source: RowSource) throws -> QueryAnswer {
    let (upstream, bucket) = try source.location()
    do {
        return try QueryAnswer(to: query.text, in: bucket, from: upstream)
    } catch {
        let start = "the upstream \(upstream.name.quoted)"
        switch error {
        case .noReply(let cause):
            throw CommandFailure(cause, from: upstream.url)
        case .unauthorized(let message):
            throw CommandFailure(
                "\(start) does not let weir's credentials read: \(message.printable)", code: .unreachable)
        case .failed(let message):
            throw CommandFailure("\(start) could not answer: \(message.printable)")
        }
    }
}

private struct QueryReport: Encodable {
    struct Row: Encodable {
        let time: String?
        let tags: [String: String]
        let value: QueryAnswer.Value
    }

    let query: String
    var notes: [String]
    /// Nil unless the query was run.
    var rows: [Row]?

    mutating func add(_ answer: QueryAnswer, hasTimes: Bool, ceiling: Double?) {
        rows = answer.rows.map { Row(time: hasTimes ? $0.time : nil, tags: $0.tags, value: $0.value) }
        if answer.rows.isEmpty {
            notes.append(
                "no row in this range has that field; a window's row is written after the window ends")
        }
        guard let ceiling else { return }
        let reachesCeiling = answer.rows.contains {
            if case .number(let value) = $0.value { value >= ceiling - abs(ceiling) * 1e-9 } else { false }
        }
        if reachesCeiling {
            notes.append(
                "\(ceiling.plainDecimal) is the histogram's last bound, so the true value may be larger")
        }
    }

    func table(for question: Question) -> String? {
        guard let rows else { return nil }
        let keys = Set(rows.flatMap(\.tags.keys)).sorted()
        let heading = (question.every == nil ? [] : ["time"]) + keys + [question.stat]
        let cells = rows.map { row in
            let tags = keys.map { key in row.tags[key].flatMap { $0.isEmpty ? nil : $0 } ?? "-" }
            return [row.time].compactMap { $0 } + tags + [row.value.description]
        }
        return Console.table([heading] + cells)
    }
}
