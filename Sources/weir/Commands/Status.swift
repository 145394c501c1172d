import WeirAdmin
import WeirPlatform

extension Command {
    static let status = Command(
        name: "status", summary: "Show whether data is flowing, and if not, why",
        details:
            "Exits with 1 if writes are being refused. With --strict, it also exits with 1 on a warning.",
        options: [.strict, .json] + AdminClient.options
    ) { arguments in
        let stats = try AdminClient(arguments).get(Stats.self, "/stats")
        if arguments.has(.json) { try Console.printJSON(stats) } else { Console.print(stats.report) }
        if stats.health.status > (arguments.has(.strict) ? .pass : .warn) { throw CommandFailure() }
    }
}

extension Option {
    fileprivate static let strict = Option(name: "strict", help: "count a warning as a failure")
}

extension Stats {
    fileprivate var report: String {
        let identity = ["weir \(version)", instance, "up \(Rounded.time(seconds: Double(uptimeSeconds)))"]
        let headline = "\(health.headline). \(health.summary)"
        return
            ([headline] + problems + [tokenTable, upstreamTable, spoolLine] + recentRefusals
            + [identity.compactMap { $0 }.joined(separator: ", ")]).joined(separator: "\n\n")
    }

    private var problems: [String] {
        health.checks.filter { $0.status != .pass }.map { check in
            let cause = check.upstream.flatMap { upstreams[$0]?.currentError }
            let lines = ["\(check.status.rawValue.uppercased())  \(check.message)", cause, check.advice]
            return lines.compactMap { $0?.printable }.joined(separator: "\n      ")
        }
    }

    private var tokenTable: String {
        let rows = tokens.sorted { $0.key < $1.key }.map { name, token in
            [name, Rounded.number(rates.tokens[name] ?? 0)]
                + [token.requests, token.accepted, token.rejected, token.throttled].map(Rounded.count)
        }
        return Console.table([["TOKEN", "POINTS/S", "REQUESTS", "ACCEPTED", "REJECTED", "THROTTLED"]] + rows)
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

    private var spoolLine: String {
        "Spool: \(Rounded.size(spool.bytes)) of \(Rounded.size(spool.maxBytes)), "
            + "\(Rounded.size(spool.diskFreeBytes)) free on disk, \(Rounded.count(rollupBacklog, "point")) to roll up, "
            + Rounded.count(spool.corruptRecords, "damaged record")
    }

    private var recentRefusals: [String] {
        let rows = refusals.prefix(5).map { [$0.time, $0.token ?? "-", $0.message] }
        return rows.isEmpty ? [] : [Console.table([["REFUSED AT", "TOKEN", "CAUSE"]] + rows)]
    }
}
