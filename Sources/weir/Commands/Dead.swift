import WeirAdmin
import WeirConfig
import WeirPlatform

extension Command {
    static let dead = Command(
        name: "dead", summary: "List, print, replay or delete the lines that an upstream rejected",
        details: """
            These commands need a running gateway. Each acts on every dead letter, unless you select some by
            ID, --upstream or --bucket.
            """,
        subcommands: [list, cat, replay, purge])

    private static let selectors: [Option] = [.upstream, .bucket]

    private static let list = Command(
        name: "ls", summary: "List dead letters, grouped by the upstream's reason", operands: ["[ID...]"],
        details: "With --each, or with IDs, every letter gets a row of its own.",
        options: selectors + [.each, .json] + AdminClient.options
    ) { arguments in
        let list = try AdminClient(arguments).get(DeadLetterList.self, "/dead", arguments.selection)
        if arguments.has(.json) { return try Console.printJSON(list) }
        guard list.count > 0 else { return Console.printError("No dead letters.") }
        guard arguments.has(.each) || !arguments.operands.isEmpty else {
            return Console.print(list.groups.map(\.text).joined(separator: "\n\n"))
        }
        let rows = list.letters.map { [$0.id, $0.time, $0.upstream, $0.bucket, "\($0.points)", $0.reason] }
        Console.print(Console.table([["ID", "TIME", "UPSTREAM", "BUCKET", "POINTS", "REASON"]] + rows))
        if list.count > rows.count {
            Console.printError(
                "These are the newest \(Rounded.count(rows.count)) of \(Rounded.count(list.count)).")
        }
    }

    private static let cat = Command(
        name: "cat", summary: "Print dead letters' lines", operands: ["[ID...]"],
        details: "The output is line protocol, which you can correct and pass to `weir send`.",
        options: selectors + AdminClient.options
    ) { arguments in
        // A piece may end inside a character, which could then not be checked for being a control.
        var unfinished: [UInt8] = []
        try AdminClient(arguments).stream("/dead/lines", arguments.selection) { bytes in
            guard let newline = bytes.lastIndex(of: UInt8(ascii: "\n")) else {
                unfinished += bytes
                return true
            }
            Console.printLines(unfinished + bytes[...newline])
            unfinished = Array(bytes[(newline + 1)...])
            return true
        }
    }

    private static let replay = Command(
        name: "replay", summary: "Send dead letters to their upstream again", operands: ["[ID...]"],
        details: """
            The lines are queued again for that upstream only, and are not rolled up a second time. Lines that
            the upstream still rejects become new dead letters.
            """,
        options: selectors + [.json] + AdminClient.options
    ) { arguments in
        let gateway = try AdminClient(arguments)
        let replayed = try gateway.showingReplayProgress {
            try gateway.post(PointCount.self, "/dead/replay", arguments.selection)
        }
        if arguments.has(.json) { return try Console.printJSON(replayed) }
        Console.print("Queued \(Rounded.count(replayed.points, "point")) again.")
    }

    private static let purge = Command(
        name: "purge", summary: "Delete dead letters permanently", operands: ["[ID...]"],
        options: selectors + [.json] + AdminClient.options
    ) { arguments in
        let purged = try AdminClient(arguments).post(PointCount.self, "/dead/purge", arguments.selection)
        if arguments.has(.json) { return try Console.printJSON(purged) }
        Console.print("Discarded \(Rounded.count(purged.points, "point")).")
    }
}

extension Option {
    fileprivate static let each = Option(name: "each", help: "list every letter, with its ID")
}

extension DeadLetterGroup {
    fileprivate var text: String {
        let amount = "\(Rounded.count(points, "point")) in \(Rounded.count(count, "letter"))"
        let origin = "upstream \(upstream), bucket \(bucket)" + (token.isEmpty ? "" : ", token \(token)")
        return [reason, "\(amount): \(origin)", "The newest is \(id), from \(time)"].map(\.printable)
            .joined(separator: "\n    ")
    }
}

extension Arguments {
    fileprivate var selection: AdminClient.Query {
        let query = [
            "id": operands, "upstream": self[.upstream].map { [$0] } ?? [],
            "bucket": self[.bucket].map { [$0] } ?? [],
        ]
        return query.values.allSatisfy(\.isEmpty) ? ["all": ["true"]] : query
    }
}

extension AdminClient {
    /// Runs `work`, and meanwhile shows on a terminal how many points have left the dead letters.
    fileprivate func showingReplayProgress<Value>(_ work: () throws -> Value) rethrows -> Value {
        guard Console.showsProgress else { return try work() }
        let finished = Signal()
        let watcher = Thread(name: "progress") {
            var first: Int?
            repeat {
                guard let upstreams = try? get(Stats.self, "/stats").upstreams.values else { continue }
                let gone = upstreams.reduce(0) { $0 + $1.deadLettered - $1.deadLetterPoints }
                first = first ?? gone
                Console.progress("Queued \(Rounded.count(max(gone - (first ?? 0), 0), "point")) so far")
            } while !finished.wait(upTo: .milliseconds(250))
            Console.progress("")
        }
        defer {
            finished.notify()
            watcher.join()
        }
        return try work()
    }
}
