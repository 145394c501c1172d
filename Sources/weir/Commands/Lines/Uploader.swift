import WeirCompression
import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform

/// Sends batches to a gateway. It retries failures, waits for rate limits, and halves a batch after a 413.
final class Uploader {
    /// The lines of a batch that the gateway refused.
    struct Rejections {
        var count = 0
        /// By the batch's own line numbers. There may be fewer than `count`.
        var errors: [FileReport.Finding] = []
    }

    let isDryRun: Bool
    let target: SendTarget
    private let precision: Precision
    private let retries: Int
    private let client = HTTPClient()
    /// Of the batch that is being sent.
    private var bucket = Bucket("")
    /// Halved after each 413.
    private var maxPointsPerRequest = Int.max

    init(to target: SendTarget, precision: Precision, isDryRun: Bool, retries: Int) {
        self.target = target
        self.precision = precision
        self.isDryRun = isDryRun
        self.retries = retries
    }

    /// Sends the batch in order, whole or in pieces, and calls `answered` for each.
    func send(_ batch: UploadBatch, to bucket: Bucket, answered: (UploadBatch, Rejections) -> Void)
        throws(CommandFailure)
    {
        self.bucket = bucket
        var first = 0
        while first < batch.points {
            let piece = batch[first..<first + min(maxPointsPerRequest, batch.points - first)]
            let (reply, wasRetried) = try post(piece, asDryRun: isDryRun)
            if reply.status == 413, piece.points > 1 {
                maxPointsPerRequest = (piece.points + 1) / 2
                continue
            }
            answered(piece, try rejections(in: piece, from: reply, wasRetried: wasRetried))
            first += piece.points
            // One line that is too large by itself says nothing about the size of the others.
            if reply.status == 413 { maxPointsPerRequest = .max }
        }
    }

    private func rejections(in batch: UploadBatch, from reply: Reply, wasRetried: Bool) throws(CommandFailure)
        -> Rejections
    {
        switch reply.status {
        case 200 where isDryRun:
            guard let rejections = Rejections(ofDryRun: reply, points: batch.points) else {
                throw unexpectedReply(reply)
            }
            return rejections
        case 204 where !isDryRun: return Rejections()
        case 200..<300: throw unexpectedReply(reply)
        case 413: return Rejections(count: 1, errors: [.init(line: 1, message: message(of: reply))])
        case 400:
            if let rejections = Rejections(summary: message(of: reply)) { return rejections }
            // A repeat gets only the first answer's status, so a dry run must tell which lines were bad.
            guard wasRetried, !isDryRun,
                let rejections = Rejections(
                    ofDryRun: try post(batch, asDryRun: true).reply, points: batch.points)
            else { throw refusal(reply, code: .failure) }
            return rejections
        case 401, 403: throw refusal(reply, code: .unreachable)
        default: throw refusal(reply, code: .failure)
        }
    }

    /// Returns the first answer that trying again would not change.
    private func post(_ batch: UploadBatch, asDryRun: Bool) throws(CommandFailure) -> (
        reply: Reply, wasRetried: Bool
    ) {
        let request = request(for: batch, asDryRun: asDryRun)
        var failures = 0
        while true {
            var wait = min(.milliseconds(250) * (1 << min(failures, 8)), Duration.seconds(15))
            let problem: CommandFailure
            switch Result(catching: { () throws(NoReply) in try client.send(request) }) {
            case .success(let reply) where reply.status == 429:
                Console.progress("Waiting for the rate limit")
                Signal().wait(upTo: max(reply.retryAfter ?? .zero, .seconds(1)))
                continue
            case .success(let reply):
                guard reply.status == 408 || reply.status >= 500 else { return (reply, failures > 0) }
                problem = refusal(reply, code: .failure)
                wait = max(wait, reply.retryAfter ?? .zero)
            case .failure(let error):
                problem = CommandFailure(error, from: target.url)
                if error.cause == .tls { throw problem }
            }
            guard failures < retries else { throw problem }
            failures += 1
            Console.progress("")
            Console.printError(
                "weir send: \(problem.message ?? ""); trying again (\(failures) of \(retries))")
            Signal().wait(upTo: wait)
        }
    }

    private func request(for batch: UploadBatch, asDryRun: Bool) -> OutgoingRequest {
        let key = secureRandomBytes(16).map { String($0, radix: 16) }.joined(separator: "-")
        let text = batch.text
        var headers = [("Content-Type", "text/plain; charset=utf-8"), ("Content-Encoding", "gzip")]
        headers.append(asDryRun ? ("Dry-Run", "true") : ("Idempotency-Key", key))
        if let secret = target.secret(for: bucket) {
            headers.append(("Authorization", "Token \(secret.reveal())"))
        }
        return OutgoingRequest(
            method: "POST",
            url:
                "\(target.url)/api/v2/write?bucket=\(percentEncoded(bucket.name))&precision=\(precision.name)",
            headers: headers, body: gzip(text.span), timeout: .seconds(120), caFile: target.caFile)
    }

    private func message(of reply: Reply) -> String {
        struct ErrorBody: Decodable { let message: String }
        let message =
            (try? JSON.decode(ErrorBody.self, from: reply.body))?.message ?? "no error message"
        return target.secret(for: bucket)?.redacting(message) ?? message
    }

    private func refusal(_ reply: Reply, code: ExitCode) -> CommandFailure {
        let hint =
            reply.status == 401 && target.secret(for: bucket) == nil
            ? "; set WEIR_TOKEN to a token's secret" : ""
        return CommandFailure(
            "\(target.url) answered \(reply.status): \(message(of: reply))\(hint)".printable, code: code)
    }

    private func unexpectedReply(_ reply: Reply) -> CommandFailure {
        CommandFailure(
            "\(target.url) answered \(reply.status), which is not an answer that weir's client port gives; check the URL"
        )
    }
}

extension Uploader.Rejections {
    /// Reads a 400's message: "... 2 of 9 lines refused ...", and then "line 4: cause" for the first few.
    fileprivate init?(summary: String) {
        let lines = summary.split(separator: "\n")
        let words = lines.first?.split(separator: " ") ?? []
        guard let refused = words.firstIndex(of: "refused,"), refused >= 4,
            let count = UInt32(words[refused - 4])
        else { return nil }
        self.count = Int(count)
        errors = lines.compactMap { text in
            let parts = text.split(separator: ":", maxSplits: 1)
            guard parts.count == 2, parts[0].hasPrefix("line "), let line = Int(parts[0].dropFirst(5)) else {
                return nil
            }
            return FileReport.Finding(line: line, message: String(parts[1].dropFirst()))
        }
    }

    fileprivate init?(ofDryRun reply: Reply, points: Int) {
        struct DryRun: Decodable {
            let points: [String]
            let errors: [FileReport.Finding]
        }
        guard let answer = try? JSON.decode(DryRun.self, from: reply.body) else { return nil }
        self.init(count: max(points - answer.points.count, 0), errors: answer.errors)
    }
}
