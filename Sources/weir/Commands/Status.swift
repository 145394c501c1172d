import WeirAdmin
import WeirPlatform

extension Command {
    static let status = Command(
        name: "status", summary: "Show whether data is flowing, and if not, why",
        details:
            "Exits with 1 if writes are being refused. With --strict, it also exits with 1 on a warning.",
        options: [.strict, .watch, .json] + AdminClient.options
    ) { arguments in
        let gateway = try AdminClient(arguments)
        let stats = try gateway.get(Stats.self, "/stats")
        if arguments.has(.watch) { try watch(gateway, from: stats, asJSON: arguments.has(.json)) }
        if arguments.has(.json) { try Console.printJSON(stats) } else { Console.print(stats.report) }
        if stats.health.status > (arguments.has(.strict) ? .pass : .warn) { throw CommandFailure() }
    }
}

/// Shows the status every second until it is interrupted, also across a restart of the gateway.
private func watch(_ gateway: AdminClient, from first: Stats, asJSON: Bool) throws -> Never {
    var latest = Result<Stats, any Error>.success(first)
    while true {
        switch latest {
        case .success(let stats):
            if asJSON { try Console.printJSON(stats) } else { Console.redraw(stats.report) }
        case .failure(let error):
            let message = "weir does not answer: \((error as? CommandFailure)?.message ?? "\(error)")"
            if asJSON { Console.printError(message) } else { Console.redraw(message) }
        }
        Signal().wait(upTo: .seconds(1))
        latest = Result { try gateway.get(Stats.self, "/stats") }
    }
}

extension Option {
    fileprivate static let watch = Option(
        name: "watch", letter: "w", help: "refresh every second, until interrupted")
    fileprivate static let strict = Option(name: "strict", help: "count a warning as a failure")
}

extension Stats {
    fileprivate var report: String {
        let identity = ["weir \(version)", instance, "up \(Rounded.time(seconds: Double(uptimeSeconds)))"]
        let headline = "\(health.headline). \(health.summary)"
        return
            ([headline] + problems.map(\.text) + [tokenTable, upstreamTable] + ruleTable + [spoolLine]
            + recentRefusals
            + [identity.compactMap { $0 }.joined(separator: ", ")]).joined(separator: "\n\n")
    }

    private var tokenTable: String {
        let rows = tokens.sorted { $0.key < $1.key }.map { name, token in
            [name, Rounded.number(rates.tokens[name] ?? 0)]
                + [token.requests, token.accepted, token.rejected, token.refused, token.throttled].map(
                    Rounded.count)
        }
        return Console.table(
            [["TOKEN", "POINTS/S", "REQUESTS", "ACCEPTED", "REJECTED", "REFUSED", "THROTTLED"]] + rows)
    }

    private var upstreamTable: String {
        let rows = upstreams.sorted { $0.key < $1.key }.map { name, upstream in
            [name, upstream.state, Rounded.time(seconds: upstream.lagSeconds)]
                + [upstream.pending, upstream.delivered, upstream.deadLettered, upstream.dropped].map(
                    Rounded.count)
        }
        return Console.table(
            [["UPSTREAM", "STATE", "BEHIND", "PENDING", "DELIVERED", "DEAD", "DROPPED"]] + rows)
    }

    private var ruleTable: [String] {
        let rows = rollups.map { [$0.name, $0.bucket, Rounded.count($0.rows), Rounded.count($0.backlog)] }
        return rows.isEmpty ? [] : [Console.table([["ROLLUP", "BUCKET", "ROWS", "BACKLOG"]] + rows)]
    }

    private var spoolLine: String {
        "Spool: \(Rounded.size(spool.bytes)) of \(Rounded.size(spool.maxBytes)), "
            + "\(Rounded.size(spool.diskFreeBytes)) free on disk, \(Rounded.count(rollupBacklog, "point")) to roll up, "
            + Rounded.count(spool.corruptRecords, "damaged record")
    }

    private var recentRefusals: [String] {
        let rows = refusals.prefix(10).map {
            let route = $0.cause == "unknown_route" ? $0.line.map { "\($0): " } : nil
            return [
                $0.cause, Rounded.count($0.count), $0.token ?? "-", $0.client, $0.time,
                (route ?? "") + $0.message,
            ]
        }
        let heading = ["REFUSED FOR", "COUNT", "TOKEN", "LAST CLIENT", "LAST AT", "LAST MESSAGE"]
        return rows.isEmpty ? [] : [Console.table([heading] + rows)]
    }
}

extension Stats.Problem {
    fileprivate var text: String {
        ["\(status.rawValue.uppercased())  \(message)", detail, advice].compactMap { $0?.printable }
            .joined(separator: "\n      ")
    }
}
