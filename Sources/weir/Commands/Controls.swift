import WeirAdmin
import WeirConfig
import WeirPlatform

extension Command {
    static let pause = Command(
        name: "pause", summary: "Stop delivering to an upstream", operands: ["NAME"],
        details: """
            Writes are still accepted, and wait in the spool. Requests that are already in flight finish. The
            pause lasts until `weir resume`, through reloads and restarts, and health warns meanwhile.
            """,
        options: AdminClient.options
    ) { arguments in
        let name = arguments.operands[0]
        try AdminClient(arguments).post("/pause", ["upstream": [name]])
        Console.print("Paused \(name). Its points wait in the spool until `weir resume \(name)`.")
    }

    static let resume = Command(
        name: "resume", summary: "Deliver to a paused upstream again", operands: ["NAME"],
        options: AdminClient.options
    ) { arguments in
        let name = arguments.operands[0]
        try AdminClient(arguments).post("/resume", ["upstream": [name]])
        Console.print("Resumed \(name).")
    }

    static let reload = Command(
        name: "reload", summary: "Make the gateway read its configuration again",
        details: """
            Unlike SIGHUP, this waits for the result. If the gateway refuses the file, nothing changes, and the
            command prints the cause and exits with 3.
            """,
        options: [.json] + AdminClient.options
    ) { arguments in
        let result = try AdminClient(arguments).reload()
        if arguments.has(.json) { return try Console.printJSON(result) }
        Console.print("Reloaded the configuration.")
        guard !result.needsRestart.isEmpty else { return }
        Console.print(
            "These settings take effect at the next restart: \(result.needsRestart.joined(separator: ", ")).")
    }

    static let flush = Command(
        name: "flush", summary: "Write the rows of every changed rollup window now",
        details:
            "Returns once the rows are in the spool. Their windows stay open, and later points correct them.",
        options: AdminClient.options
    ) { arguments in
        try AdminClient(arguments).post("/flush")
        Console.print("Every changed window's rows are in the spool.")
    }

    static let spoolDrop = Command(
        name: "drop", summary: "Discard a bucket's pending points for one upstream",
        details: """
            This cannot be undone, and needs a running gateway. The points count as dropped. Other upstreams
            still get them. To save them first, use `weir spool cat --upstream NAME --bucket NAME`.
            """,
        options: [.dropUpstream, .dropBuckets, .json] + AdminClient.options
    ) { arguments in
        guard let upstream = arguments[.dropUpstream], let buckets = arguments[.dropBuckets] else {
            throw CommandFailure("both --upstream and --bucket are required", code: .usage)
        }
        let dropped = try AdminClient(arguments).post(
            PointCount.self, "/drop", ["upstream": [upstream], "bucket": [buckets]])
        if arguments.has(.json) { return try Console.printJSON(dropped) }
        Console.print("Discarded \(Rounded.count(dropped.points, "pending point")).")
    }
}

extension Option {
    fileprivate static let dropUpstream = Option(
        name: "upstream", value: "NAME", help: "the upstream (required)")
    fileprivate static let dropBuckets = Option(
        name: "bucket", value: "GLOB", help: "the buckets to discard (required)")
}
