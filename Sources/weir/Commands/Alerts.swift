import WeirAlerts
import WeirConfig
import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform

extension Command {
    static let alerts = Command(
        name: "alerts", summary: "Show each alert's groups, or try out alerts and notifiers",
        details: "Without a command, it asks the running gateway for each group's value and state.",
        options: [.alertGroups, .json] + AdminClient.options, subcommands: [testAlerts, ping], runsAlone: true
    ) { arguments in
        let limit = try arguments.count(.alertGroups) ?? (arguments.has(.json) ? nil : 50)
        let report = try AdminClient(arguments).get(
            AlertsReport.self, "/alerts", ["limit": limit.map { ["\($0)"] } ?? []])
        if arguments.has(.json) { try Console.printJSON(report) } else { Console.print(report.text) }
    }

    private static let testAlerts = Command(
        name: "test", summary: "Replay a file of points, and print when each alert would have fired",
        operands: ["FILE"],
        details: """
            It needs no gateway, and notifies nobody. The lines are taken as they would be stored, after any
            transforms. Each needs a timestamp, but they may be in any order. The file may be gzipped, and - is
            standard input. The exit code is 1 if a line cannot be used.
            """,
        options: [.replayBucket, .precision, .maxErrors, .json, .config]
    ) { arguments in
        let rules = try Configuration.loadAlerts(file: arguments.configurationPath)
        guard !rules.isEmpty else {
            throw CommandFailure("\(arguments.configurationPath) has no [[alert]]", code: .configuration)
        }
        let recording = try Recording(arguments, rules: rules)
        let outcome = recording.replay.run()
        for name in outcome.idleRules {
            Console.printError(
                "warning: the alert \(name.quoted) judged nothing; check its bucket, measurement, where, field and min_count"
            )
        }
        for name in outcome.fullRules {
            Console.printError("warning: the alert \(name.quoted) had no room for some values")
        }
        if arguments.has(.json) {
            for event in outcome.events { try Console.printJSON(event) }
        } else {
            for event in outcome.events { Console.print("\(event.time)  \(event.summary.printable)") }
            let fired = outcome.events.count { $0.status == "firing" }
            Console.print(
                "\(Rounded.count(recording.points, "point")): \(Rounded.count(fired, "alert")) would have fired, and "
                    + "\(Rounded.count(outcome.events.count - fired)) resolved.")
        }
        if recording.badLines > 0 {
            throw CommandFailure("\(Rounded.count(recording.badLines, "line")) could not be used")
        }
    }

    private static let ping = Command(
        name: "ping", summary: "Send a trial message to a notifier", operands: ["NOTIFIER"],
        details: "It needs no gateway. The message is an alert named weir_ping.", options: [.config]
    ) { arguments in
        let notifiers = try Configuration.loadNotifiers(file: arguments.configurationPath)
        guard let notifier = notifiers.first(where: { $0.name == arguments.operands[0] }) else {
            // The name is not repeated, in case a URL was given in its place.
            let known = notifiers.map(\.name).joined(separator: ", ")
            throw CommandFailure(
                "no [[notifier]] has that name" + (known.isEmpty ? "" : "; the notifiers are: \(known)"),
                code: .usage)
        }
        let request = try notifier.trialRequest(now: SystemTime().wallNanoseconds)
        switch NotifierAnswer(Result { () throws(NoReply) in try HTTPClient().send(request) }) {
        case .taken: Console.print("The notifier \(notifier.name) took the message.")
        case .refused(let cause):
            throw CommandFailure("the notifier \(notifier.name) refused the message: \(cause)")
        case .failed(let cause, _):
            throw CommandFailure("the notifier \(notifier.name) failed: \(cause)", code: .unreachable)
        }
    }
}

extension Option {
    fileprivate static let alertGroups = Option(
        name: "limit", value: "N",
        help: "show at most N groups of each alert (default: 50, or all with --json)")
    fileprivate static let replayBucket = Option(
        name: "bucket", letter: "b", value: "BUCKET",
        help: "the points' bucket (default: as an export file says, else every alert applies)")
}

/// A file's points, read into a replay.
private struct Recording {
    private(set) var replay: Replay
    private(set) var points = 0
    private(set) var badLines = 0

    init(_ arguments: Arguments, rules: [AlertRule]) throws {
        let (precision, now) = (try arguments.precision(), SystemTime().wallNanoseconds)
        let maxErrors = try arguments.count(.maxErrors) ?? 100
        let chosen = try arguments.value(of: .replayBucket, expected: "a bucket's name") {
            Bucket(validating: Array($0.utf8)[...])
        }
        let file = try LineFile(path: arguments.operands[0], precision: precision ?? .nanoseconds, now: now)
        replay = Replay(rules)
        var hasWarned = precision != nil
        func refuse(_ line: Int, _ message: String) {
            if badLines < maxErrors { Console.printError("\(file.input.name):\(line): \(message)") }
            badLines += 1
        }
        try file.forEachEvent { event in
            switch event {
            case .point(let line, let range, let written):
                guard let written else {
                    return refuse(line, "the line has no timestamp, which a replay needs")
                }
                guard let time = (precision ?? .nanoseconds).nanoseconds(of: written),
                    Replay.timestamps.contains(time)
                else {
                    return refuse(line, "the timestamp \(written) is too far from the present")
                }
                if !hasWarned, let warning = precisionWarning(for: written, now: now) {
                    Console.printError("\(file.input.name):\(line): warning: \(warning)")
                    hasWarned = true
                }
                let (bucket, text) = (chosen ?? file.export.bucket, file.text)
                // Where the file's first point has no bucket, there is nothing to match the rules' patterns with.
                if points == 0, bucket == nil { replay = Replay(rules.map(\.forEveryBucket)) }
                replay.add(text.span.extracting(range), at: time, bucket: bucket ?? Bucket("default"))
                points += 1
            case .refused(let line, let message): refuse(line, message)
            case .note(let line, let message):
                Console.printError("\(file.input.name):\(line): note: \(message)")
            case .progress, .pause: break
            }
        }
    }
}

extension AlertRule {
    fileprivate var forEveryBucket: AlertRule {
        var rule = self
        rule.selector.buckets = ["*"]
        return rule
    }
}

extension AlertsReport {
    fileprivate var text: String {
        let rows = notifiers.map {
            [$0.name, $0.kind, $0.state.rawValue, "\($0.waiting)", "\($0.sent)", $0.error ?? ""]
        }
        let table = Console.table([["NOTIFIER", "KIND", "STATE", "WAITING", "SENT", ""]] + rows)
        let setAside = notifiers.flatMap { notifier in
            notifier.lastSetAside.map { "Set aside for \(notifier.name): \($0)" }
        }
        let parts =
            (alerts.isEmpty ? ["There is no [[alert]]."] : alerts.map(\.text))
            + [health, rows.isEmpty ? [] : [table], setAside.map(\.printable)].map {
                $0.joined(separator: "\n")
            }
        return parts.filter { !$0.isEmpty }.joined(separator: "\n\n")
    }
}

extension AlertsReport.Rule {
    fileprivate var text: String {
        let heading = "\(name) fires when \(condition). "
        guard groupCount > 0 else { return heading + "It has no group yet." }
        let rows = groups.map { group in
            let tags = group.labels.sorted { $0.key < $1.key }.map { "\($0.key)=\($0.value)" }.joined(
                separator: ",")
            return [
                tags.isEmpty ? "-" : tags,
                group.state.rawValue + (group.absent && group.state != .absent ? ", absent" : ""),
                group.value?.shortened.text ?? "-", Rounded.count(group.count), group.since ?? "",
            ]
        }
        let rest =
            groupCount > rows.count
            ? "\nAnd \(Rounded.count(groupCount - rows.count)) more; --limit shows them." : ""
        return heading + "\(Rounded.count(firingCount)) of \(Rounded.count(groupCount, "group")) firing.\n"
            + Console.table([["GROUP", "STATE", "VALUE", "COUNT", "SINCE"]] + rows) + rest
    }
}
