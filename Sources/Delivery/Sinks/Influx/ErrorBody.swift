import FoundationEssentials
import WeirHTTPClient

/// The message of an upstream's error, from whichever shape its version uses.
struct ErrorBody {
    /// InfluxDB 3 lists the lines that it rejected.
    struct LineError: Decodable, Equatable {
        var errorMessage: String
        var lineNumber: Int
        /// The first 20 bytes of the line as the server would write it, which may not be how it was sent.
        var originalLine: String?
    }

    private struct Shape: Decodable {
        var error: String?
        var message: String?
        var line: Int?
    }

    private struct Details<Lines: Decodable>: Decodable { var data: Lines }

    private(set) var message: String
    let diagnosis: Diagnosis
    let isJSON: Bool
    private(set) var lineErrors: [LineError] = []
    /// InfluxDB Cloud names the first bad line.
    private(set) var line: Int?

    init(_ reply: Reply) {
        let decoder = JSONDecoder()
        decoder.keyDecodingStrategy = .convertFromSnakeCase
        let data = Data(reply.body)
        guard let shape = try? decoder.decode(Shape.self, from: data),
            let text = shape.error ?? shape.message
        else {
            let text = String(decoding: reply.body, as: UTF8.self)
            message =
                reply.isWebPage
                ? "a web page, not InfluxDB's answer"
                : text.split(whereSeparator: \.isNewline).joined(separator: " ")
            (diagnosis, isJSON) = (Diagnosis(message), false)
            return
        }
        (message, diagnosis, isJSON, line) = (text, Diagnosis(text), true, shape.line)
        lineErrors =
            (try? decoder.decode(Details<[LineError]>.self, from: data).data)
            ?? (try? [decoder.decode(Details<LineError>.self, from: data).data]) ?? []
        if let first = lineErrors.first { message += ": \(first.errorMessage)" }
    }

    /// A list of lines blames them, unless its reason is one that no line can help.
    var meaning: Meaning? {
        guard let first = lineErrors.first else { return diagnosis.meaning }
        let reason = Diagnosis(first.errorMessage).meaning
        return reason == .serverTrouble || reason == .unusableBucket ? reason : .refusedLines
    }
}

extension Reply {
    /// A proxy's error page or a login form. InfluxDB sends neither.
    var isWebPage: Bool {
        guard let first = body.first(where: { $0 > 0x20 }) else { return false }
        return first == UInt8(ascii: "<")
            || (contentType.lowercased().hasPrefix("text/html") && first != UInt8(ascii: "{"))
    }
}
