import WeirAdmin
import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirSpool

extension Command {
    static let spool = Command(
        name: "spool", summary: "Inspect the spool, or discard part of it",
        subcommands: [list, cat, verify, .spoolDrop, forget])

    private static let list = Command(
        name: "ls", summary: "List the logs, and each upstream's ledger",
        options: [.directory, .json, .config]
    ) { arguments in
        let listing = Listing(try SpoolInspector(directory: arguments.spoolSettings().directory))
        if arguments.has(.json) { return try Console.printJSON(listing) }
        let logs = listing.logs.map { [$0.name, Rounded.size($0.bytes), $0.bucket ?? ""] }
        let upstreams = listing.upstreams.map {
            [$0.name + ($0.configured ? "" : " (removed)")]
                + [$0.enqueued, $0.delivered, $0.deadLettered, $0.dropped, $0.pending].map(Rounded.count)
        }
        Console.print(Console.table([["LOG", "SIZE", "HELD BUCKET"]] + logs) + "\n")
        Console.print(
            Console.table([["UPSTREAM", "ENQUEUED", "DELIVERED", "DEAD", "DROPPED", "PENDING"]] + upstreams))
    }

    private static let cat = Command(
        name: "cat", summary: "Print spooled lines",
        details: """
            Prints every line in the spool, delivered or not. With --upstream, prints only the lines that are
            pending for that upstream. Without --bucket, a comment names the bucket each time it changes.
            """,
        options: [.upstream, .bucket, .directory, .json, .config]
    ) { arguments in
        let inspector = try SpoolInspector(directory: arguments.spoolSettings().directory)
        var printer = SectionPrinter(only: arguments[.bucket].map(Bucket.init), asJSON: arguments.has(.json))
        if let upstream = arguments[.upstream] {
            try inspector.forEachPendingSection(of: upstream) { try printer.print($0) }
        } else {
            // Side logs first, since their lines are the oldest.
            for name in inspector.logs.filter({ $0.bucket != nil }).map(\.name) + [.points, .rows] {
                try inspector.forEachSection(of: name) { try printer.print($0) }
            }
        }
        if printer.damagedPoints > 0 {
            throw CommandFailure("\(Rounded.count(printer.damagedPoints, "point")) could not be read")
        }
    }

    private static let verify = Command(
        name: "verify", summary: "Read every record, and report damage",
        details:
            "Exits with 1 if there is damage. It changes nothing: the gateway skips damaged records by itself.",
        options: [.directory, .json, .config]
    ) { arguments in
        let report = Verification(try SpoolInspector(directory: arguments.spoolSettings().directory).verify())
        if arguments.has(.json) {
            try Console.printJSON(report)
        } else {
            for damage in report.damage {
                Console.print(
                    "\(damage.log): \(Rounded.count(damage.bytes, "damaged byte")) at position \(damage.position)"
                )
            }
            if report.brokenCheckpoints > 0 {
                Console.print(Rounded.count(report.brokenCheckpoints, "damaged checkpoint"))
            }
            Console.print(
                "\(Rounded.count(report.points, "point")) in \(Rounded.count(report.records, "record")), "
                    + (report.sound ? "and no damage" : "besides the damage"))
        }
        if !report.sound { throw CommandFailure() }
    }

    private static let forget = Command(
        name: "forget", summary: "Delete the pending points and dead letters of a removed upstream",
        operands: ["NAME"],
        details: """
            This cannot be undone. To save the points first, use `weir spool cat --upstream NAME`. Remove the
            upstream from the configuration before you run this. A running gateway reloads its configuration.
            """,
        options: [.directory, .json] + AdminClient.options
    ) { arguments in
        let name = arguments.operands[0]
        let settings = try arguments.spoolSettings()
        if !arguments.has(.directory), let file = arguments.configurationFile,
            try Configuration.loadUpstreamNames(file: file).contains(name)
        {
            throw SpoolError.stillConfigured(upstream: name)
        }
        let discarded: Int
        do {
            discarded = try SpoolInspector.forget(
                name, in: settings.directory,
                limits: SpoolLimits(
                    maxBytes: settings.maxSize, minFreeBytes: 0, deadLetterBytes: settings.deadLetterSize))
        } catch SpoolError.inUse where !arguments.has(.directory) {
            discarded = try AdminClient(arguments).post(PointCount.self, "/forget", ["upstream": [name]])
                .points
        }
        if arguments.has(.json) { return try Console.printJSON(PointCount(points: discarded)) }
        Console.print("Forgot \(name), and discarded \(Rounded.count(discarded, "pending point")).")
    }
}

extension Option {
    static let upstream = Option(name: "upstream", value: "NAME", help: "select only this upstream")
    static let bucket = Option(name: "bucket", value: "NAME", help: "select only this bucket")
    fileprivate static let directory = Option(
        name: "dir", value: "FOLDER", help: "the spool's folder (default: from the configuration)")
}

extension Arguments {
    fileprivate func spoolSettings() throws(ConfigError) -> SpoolSettings {
        if let directory = self[.directory] { return SpoolSettings(directory: directory) }
        guard let file = configurationFile else { return SpoolSettings() }
        return try Configuration.loadSpool(file: file)
    }
}

private struct SectionPrinter {
    let only: Bucket?
    let asJSON: Bool
    var lastBucket: Bucket?
    var damagedPoints = 0

    mutating func print(_ section: Section) throws {
        guard only == nil || section.bucket == only else { return }
        guard let text = try? section.text() else {
            damagedPoints += section.points
            return
        }
        if asJSON {
            return try Console.printJSON([
                "bucket": section.bucket.name, "lines": String(decoding: text, as: UTF8.self),
            ])
        }
        if only == nil, section.bucket != lastBucket {
            Console.print("# bucket: \(section.bucket.name.printable)")
        }
        lastBucket = section.bucket
        Console.printLines(text)
    }
}

private struct Listing: Encodable {
    struct Log: Encodable {
        let name: String
        let bytes: Int
        let bucket: String?
    }

    struct Upstream: Encodable {
        let name: String
        let configured: Bool
        let enqueued: Int
        let delivered: Int
        let deadLettered: Int
        let dropped: Int
        let pending: Int
    }

    let logs: [Log]
    let upstreams: [Upstream]
    let corruptRecords: Int

    init(_ inspector: SpoolInspector) {
        logs = inspector.logs.map { Log(name: $0.name.folder, bytes: $0.bytes, bucket: $0.bucket?.name) }
        upstreams = inspector.upstreams.map {
            Upstream(
                name: $0.name, configured: $0.isActive, enqueued: $0.ledger.enqueued,
                delivered: $0.ledger.delivered,
                deadLettered: $0.ledger.deadLettered, dropped: $0.ledger.dropped, pending: $0.ledger.pending)
        }
        corruptRecords = inspector.corruptRecords
    }
}

private struct Verification: Encodable {
    struct Damage: Encodable {
        let log: String
        let position: Int
        let bytes: Int
    }

    let sound: Bool
    let records: Int
    let points: Int
    let damage: [Damage]
    let brokenCheckpoints: Int

    init(_ verdict: SpoolInspector.Verification) {
        sound = verdict.isSound
        records = verdict.records
        points = verdict.points
        damage = verdict.damage.map { Damage(log: $0.log, position: $0.position, bytes: $0.bytes) }
        brokenCheckpoints = verdict.brokenCheckpoints
    }
}
