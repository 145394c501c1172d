import WeirLineProtocol
import WeirPlatform

extension Command {
    static let lint = Command(
        name: "lint", summary: "Check files of line protocol", operands: ["FILE..."],
        details: """
            Prints FILE:LINE: CAUSE for each line that is not valid line protocol, and exits with 1 if there
            is one. A file may be gzipped, and - is standard input. This command needs no gateway, so it does
            not check token limits or schemas. `weir send --dry-run` checks those too. In the output of
            `influx_inspect export`, the DDL is skipped.
            """,
        options: [.precision, .maxErrors, .json, .config]
    ) { arguments in
        let precision = try arguments.precision()
        var isClean = true
        for path in arguments.operands {
            var report = try FileReport(path: path, arguments)
            do {
                try checkLines(of: path, precision: precision, into: &report)
            } catch let failure as CommandFailure {
                report.failure = failure.message
            }
            try report.printSummary(verb: "valid")
            if let failure = report.failure { Console.printError("weir lint: \(failure)") }
            isClean = isClean && report.rejected == 0 && report.failure == nil
        }
        if !isClean { throw CommandFailure() }
    }
}

private func checkLines(of path: String, precision: Precision?, into report: inout FileReport) throws {
    let now = SystemTime().wallNanoseconds
    let file = try LineFile(path: path, precision: precision ?? .nanoseconds, now: now)
    try file.forEachEvent { event in
        switch event {
        case .point(let line, _, let timestamp):
            report.accepted += 1
            if precision == nil, !file.export.hasHeading, report.warnings.isEmpty,
                let warning = precisionWarning(for: timestamp, now: now)
            {
                report.addWarning(warning, line: line)
            }
        case .refused(let line, let message):
            report.rejected += 1
            report.addError(message, line: line)
        case .note(let line, let message):
            report.addNote(message, line: line)
        case .progress, .pause:
            Console.progress("Checking \(file.input.name): \(file.input.progress), \(report.accepted) points")
        }
    }
}
