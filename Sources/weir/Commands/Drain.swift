import WeirAdmin
import WeirConfig
import WeirPlatform

extension Command {
    static let drain = Command(
        name: "drain", summary: "Stop taking writes, and wait until everything is delivered",
        details: """
            Use this to retire a replica. The gateway answers writes with 503 until it is restarted, even if
            this command is interrupted. Open rollup windows are written with the points they have so far.
            Exits with 0 once no upstream has anything pending.
            """,
        options: [.drainTimeout, .json] + AdminClient.options
    ) { arguments in
        let limit = try arguments.value(
            of: .drainTimeout, expected: #"a duration such as "5m""#, Units.duration)
        let gateway = try AdminClient(arguments)
        let time = SystemTime()
        let deadline = limit.map { time.now + $0 }
        try gateway.post("/drain", timeout: .seconds(10))

        Console.progress("Writing the rollup's last rows")
        var stats: Stats
        while true {
            // Flush on every pass, since a write that was in progress may have changed a window.
            let isFlushed = try gateway.flush(within: deadline.map { max($0 - time.now, .seconds(1)) })
            stats = try gateway.get(Stats.self, "/stats")
            if isFlushed, stats.waiting.isEmpty { break }
            let waiting =
                stats.waiting.isEmpty ? "the rollup's last rows" : stats.waiting.joined(separator: "; ")
            if let deadline, time.now >= deadline {
                Console.progress("")
                throw CommandFailure("timed out, still waiting for \(waiting.printable)")
            }
            Console.progress("Waiting for \(waiting)")
            Signal().wait(upTo: .milliseconds(250))
        }
        Console.progress("")

        let dead = stats.upstreams.values.reduce(0) { $0 + $1.deadLetterPoints }
        if dead > 0 {
            Console.printError(
                "Dead letters still hold \(Rounded.count(dead, "point")); save them with `weir dead cat`.")
        }
        if arguments.has(.json) { return try Console.printJSON(stats) }
        Console.print("Drained: nothing is pending. The gateway can be stopped.")
    }
}

extension Option {
    fileprivate static let drainTimeout = Option(
        name: "timeout", value: "DURATION", help: "give up waiting after this long (default: never)")
}

extension Stats {
    fileprivate var waiting: [String] {
        let pending = upstreams.filter { $0.value.pending > 0 }.sorted { $0.key < $1.key }.map {
            name, upstream in
            "\(Rounded.count(upstream.pending, "point")) for \(name)"
                + (upstream.currentError.map { " (\($0))" } ?? "")
        }
        return pending + (rollupBacklog > 0 ? ["\(Rounded.count(rollupBacklog, "point")) to roll up"] : [])
    }
}
