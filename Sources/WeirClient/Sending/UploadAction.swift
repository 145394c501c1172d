import Foundation

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

/// What to do with a batch, given the answer to its upload.
enum UploadAction: Equatable {
    /// The batch was stored, or was refused permanently.
    case delete(reporting: [Diagnostic])
    case halve
    case keep(reason: String, retryAfter: TimeInterval?)

    init(_ answer: UploadResult, to lines: EncodedLines, at endpoint: Endpoint, now: Date) {
        switch answer {
        case .failure(let reason):
            self = .keep(reason: reason, retryAfter: nil)
        case .response(let response, let body):
            self.init(response, body: body, to: lines, at: endpoint, now: now)
        }
    }

    private init(
        _ response: HTTPURLResponse, body: Data, to lines: EncodedLines, at endpoint: Endpoint, now: Date
    ) {
        let status = response.statusCode
        let isWebPage = response.value(forHTTPHeaderField: "Content-Type")?.lowercased().hasPrefix(
            "text/html")
        var explanation: String {
            let message = (try? JSONDecoder().decode(ErrorBody.self, from: body))?.message
            return "HTTP \(status)" + (message.map { ": \($0.prefix(1000))" } ?? "")
        }

        switch status {
        case 204:
            self = .delete(reporting: [])
        // A hotel's login page says 200 to everything, and a redirect turns the upload into a GET.
        case _ where !endpoint.matches(response.url):
            self = .keep(reason: "the upload was redirected", retryAfter: nil)
        case 200..<300 where isWebPage == true:
            self = .keep(reason: "a web page answered in place of the gateway", retryAfter: nil)
        case 200..<300:
            let report = endpoint.isDryRun ? try? JSONDecoder().decode(DryRunReport.self, from: body) : nil
            self = .delete(reporting: report?.diagnostics(for: lines) ?? [])
        case 413 where lines.count > 1:
            self = .halve
        case 400, 413, 422:
            self = .delete(reporting: [Diagnostic(.refused, points: lines.count, explanation)])
        default:
            let header = response.value(forHTTPHeaderField: "Retry-After")
            self = .keep(reason: explanation, retryAfter: header.flatMap { Self.delay(in: $0, now: now) })
        }
    }

    private static func delay(in retryAfter: String, now: Date) -> TimeInterval? {
        if let seconds = UInt64(retryAfter.trimmingCharacters(in: .whitespaces)) { return Double(seconds) }
        let httpDate = DateFormatter()
        httpDate.locale = Locale(identifier: "en_US_POSIX")
        httpDate.timeZone = TimeZone(secondsFromGMT: 0)
        httpDate.dateFormat = "EEE, dd MMM yyyy HH:mm:ss 'GMT'"
        return httpDate.date(from: retryAfter).map { max(0, $0.timeIntervalSince(now)) }
    }
}

private struct ErrorBody: Decodable {
    let message: String
}

private struct DryRunReport: Decodable {
    struct Refusal: Decodable {
        let line: Int
        let message: String
    }

    let points: [String]
    let errors: [Refusal]

    func diagnostics(for lines: EncodedLines) -> [Diagnostic] {
        let sent = lines.text.split(separator: UInt8(ascii: "\n"), omittingEmptySubsequences: false)
        let refusals = errors.map { error in
            let isKnown = (1...sent.count).contains(error.line)
            let line = isKnown ? ", in: " + String(decoding: sent[error.line - 1], as: UTF8.self) : ""
            return Diagnostic(.wouldRefuse, points: 1, error.message + line)
        }
        return points.map { Diagnostic(.wouldStore, points: 1, $0) } + refusals
    }
}
