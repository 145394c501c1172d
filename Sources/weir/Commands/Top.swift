import WeirAdmin
import WeirIngest
import WeirPlatform

extension Command {
    static let top = Command(
        name: "top", summary: "Find the tags with the most values, and who sends the most",
        details: """
            Watches the traffic for a few seconds. It then ranks tags by their distinct values, and measurements,
            buckets and tokens by their points, each with the clients that sent the most. It counts lines as they
            are stored, and those that max_series refuses. Distinct counts are estimates.
            """,
        options: [.topSeconds, .topRanking, .json] + AdminClient.options
    ) { arguments in
        let allowed = "from \(TopRoute.seconds.lowerBound) to \(TopRoute.seconds.upperBound)"
        let given = try arguments.value(of: .topSeconds, expected: allowed) {
            Int($0).flatMap { TopRoute.seconds.contains($0) ? $0 : nil }
        }
        let seconds = given ?? TopRoute.defaultSeconds
        let ranking = try arguments.value(of: .topRanking, expected: "points or distinct") {
            TrafficWatch.Ranking(rawValue: $0)
        }
        let query = ["seconds": ["\(seconds)"], "by": ranking.map { [$0.rawValue] } ?? []]
        var body: [UInt8] = []
        try AdminClient(arguments).stream("/top", query) { bytes in
            if body.isEmpty { Console.printError("Watching for \(Rounded.count(seconds, "second")).") }
            body += bytes
            return true
        }
        guard let report = try? JSON.decode(TrafficWatch.Report.self, from: body) else {
            throw CommandFailure("the gateway ended the watch early", code: .unreachable)
        }
        if arguments.has(.json) { try Console.printJSON(report) } else { Console.print(report.text) }
    }
}

extension Option {
    fileprivate static let topSeconds = Option(
        name: "seconds", value: "N", help: "watch for this long (default: \(TopRoute.defaultSeconds))")
    fileprivate static let topRanking = Option(
        name: "by", value: "MEASURE", help: "rank every table by points, or by distinct values and series",
        choices: TrafficWatch.Ranking.allCases.map(\.rawValue))
}

extension TrafficWatch.Report {
    fileprivate var text: String {
        guard !tokens.isEmpty else { return "No points arrived." }
        let names = ["TAG", "MEASUREMENT", "BUCKET", "TOKEN"]
        let tables = [tags, measurements, buckets, tokens].enumerated().filter { !$1.isEmpty }.map {
            level, rows in
            let heading = names[level...] + [level == 0 ? "VALUES" : "SERIES", "POINTS", "CLIENTS"]
            return Console.table([Array(heading)] + rows.prefix(10).map(\.cells))
        }
        let notes = truncated.map {
            "The token \($0.printable) sent too many different names to count them all."
        }
        return (tables + notes).joined(separator: "\n\n")
    }
}

extension TrafficWatch.Row {
    fileprivate var cells: [String] {
        let senders = clients.map { "\($0.address) (\(Rounded.count($0.count)))" }.joined(separator: ", ")
        return [tag, measurement, bucket, token].compactMap { $0 } + [
            Rounded.count(distinct), Rounded.count(points), senders,
        ]
    }
}
