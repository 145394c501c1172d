import WeirConfig
import WeirLineProtocol
import WeirPlatform

extension Command {
    static let send = Command(
        name: "send", summary: "Upload files of line protocol to a gateway", operands: ["FILE..."],
        details: """
            A file may be gzipped, and - is standard input. Good lines are stored. Each bad line is printed as
            FILE:LINE: CAUSE, and makes the exit code 1. Each batch has an Idempotency-Key, so a retry is
            never stored twice. At a rate limit, the command waits and then continues.

            Without --url, the address and a token that may write to the bucket come from the configuration.
            --bucket can be left out if the configuration's tokens name only one bucket.

            In the output of `influx_inspect export`, the DDL is skipped, and each section goes to the bucket
            DATABASE/POLICY that its CONTEXT lines name. --bucket renames a file's only destination, and is
            an error once the file names a second.
            """,
        options: SendTarget.options + [
            .precision, .dryRun, .batchPoints, .retries, .maxErrors, .json, .config,
        ]
    ) { arguments in
        let precision = try arguments.precision()
        let batchPoints = try arguments.count(.batchPoints, atLeast: 1) ?? 5000
        let uploader = try Uploader(
            to: SendTarget(arguments), precision: precision ?? .nanoseconds, isDryRun: arguments.has(.dryRun),
            retries: arguments.count(.retries) ?? 8)
        var isClean = true
        for path in arguments.operands {
            var upload = FileUpload(
                uploader: uploader, precision: precision, batchPoints: batchPoints,
                report: try FileReport(path: path, arguments))
            let failure = try upload.run(path: path)
            try upload.report.printSummary(verb: uploader.isDryRun ? "would be stored" : "stored")
            if let failure { throw failure }
            isClean = isClean && upload.report.rejected == 0
        }
        if !isClean { throw CommandFailure() }
    }
}

extension Option {
    fileprivate static let dryRun = Option(
        name: "dry-run", help: "have the gateway check the lines, and store nothing")
    fileprivate static let batchPoints = Option(
        name: "batch-points", value: "N", help: "send at most N points in a request (default: 5000)")
    fileprivate static let retries = Option(
        name: "retries", value: "N", help: "try a failing request N more times, with backoff (default: 8)")
}

/// Sends one file's good lines in batches. Bad lines are reported and never sent, since in a batch an
/// unclosed quote could pair up with a quote on a later line.
private struct FileUpload {
    private static let batchBytes = 1 << 20

    let uploader: Uploader
    /// Nil where none was asked for.
    let precision: Precision?
    let batchPoints: Int
    var report: FileReport
    var batch = UploadBatch()
    /// The last line that the gateway has answered for.
    var lastLineSent: Int?
    /// The bucket that the file names for the latest point, which may be none, and where that point went.
    var section: (named: Bucket?, destination: Bucket)?

    /// Returns what stopped it, if anything did.
    mutating func run(path: String) throws -> CommandFailure? {
        do {
            try sendLines(of: path)
            return nil
        } catch let failure as CommandFailure {
            let reached = lastLineSent.map { "lines after \($0) are not confirmed" }
            report.failure = [failure.message, reached].compactMap { $0 }.joined(separator: "; ")
            return CommandFailure(report.failure, code: failure.code)
        }
    }

    private mutating func sendLines(of path: String) throws {
        let now = SystemTime().wallNanoseconds
        let file = try LineFile(path: path, precision: precision ?? .nanoseconds, now: now)
        try file.forEachEvent { event in
            switch event {
            case .point(let line, let text, let timestamp):
                if precision == nil, !file.export.hasHeading,
                    let warning = precisionWarning(for: timestamp, now: now)
                {
                    throw CommandFailure("\(file.input.name):\(line): \(warning) (or pass --precision ns)")
                }
                if section == nil || section?.named != file.export.bucket {
                    try beginSection(of: file, at: line)
                }
                batch.append(file.text[text], line: line)
                if batch.points >= batchPoints || batch.text.count >= Self.batchBytes {
                    try flush(file.input)
                }
            case .refused(let line, let message):
                report.rejected += 1
                report.addError(message, line: line)
            case .note(let line, let message): report.addNote(message, line: line)
            case .pause: try flush(file.input)
            case .progress: break
            }
        }
        try flush(file.input)
    }

    private mutating func beginSection(of file: LineFile, at line: Int) throws {
        let (named, target) = (file.export.bucket, uploader.target)
        if let named, section != nil, target.givenBucket != nil {
            throw CommandFailure(
                "\(file.input.name):\(line): the file has a second destination, \(named.name.printable.quoted), "
                    + "which --bucket would merge with the first; leave --bucket out, or export each one separately",
                code: .usage)
        }
        guard let destination = target.givenBucket ?? named ?? target.onlyConfiguredBucket else {
            throw CommandFailure("name the bucket with --bucket", code: .usage)
        }
        try flush(file.input)
        section = (named, destination)
    }

    private mutating func flush(_ input: InputFile) throws {
        guard batch.points > 0, let destination = section?.destination else { return }
        try uploader.send(batch, to: destination) { sent, rejections in
            report.accepted += sent.points - rejections.count
            report.rejected += rejections.count
            let fileLines = rejections.errors.isEmpty ? [] : sent.fileLines
            for error in rejections.errors where error.line >= 1 && error.line <= fileLines.count {
                report.addError(error.message, line: fileLines[error.line - 1])
            }
            lastLineSent = sent.lastFileLine
            Console.progress("Sending \(input.name): \(input.progress), \(report.accepted) points")
        }
        batch = UploadBatch()
    }
}
