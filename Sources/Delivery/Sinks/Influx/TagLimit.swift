import WeirHTTPClient
import WeirLineProtocol

/// A tag that has reached InfluxDB 1.x's `max-values-per-tag`. The error names one new value, but every value
/// that the tag does not have yet is refused.
struct TagLimit {
    /// Two and a half times InfluxDB's default limit.
    private static let maxValues = 250_000
    static let maxListBytes = 16 << 20

    let measurement: String
    let tag: String
    /// How many values the tag has.
    let count: Int
    private let refusedValue: String
    /// The error without the value, so that all of these lines make one dead letter.
    private let reason: String

    /// `max-values-per-tag limit exceeded (COUNT/LIMIT): measurement="M" tag="T" value="V"`
    init?(_ diagnosis: Diagnosis) {
        var text = diagnosis.cause
        guard diagnosis.meaning == .badData(.tagLimit), text.take("max-values-per-tag limit exceeded (".utf8),
            let count = text.takeNumber(), text.take("/".utf8), text.takeNumber() != nil,
            text.take("): measurement=".utf8), let measurement = text.takeQuoted(),
            text.take(" tag=".utf8), let tag = text.takeQuoted()
        else { return nil }
        reason = String(decoding: diagnosis.cause[..<text.startIndex], as: UTF8.self)
        guard text.take(" value=".utf8), let value = text.takeQuoted(), count <= Self.maxValues else {
            return nil
        }
        (self.measurement, self.tag, self.count, refusedValue) = (measurement, tag, count, value)
    }

    /// A few lines are bisected sooner than a long list is read. Within a search, asking has often failed
    /// already, so only large pieces ask again.
    func isWorthListing(for request: UpstreamRequest) -> Bool {
        request.payload.lines.count >= max(request.isPartOfSearch ? 32 : 2, count / 1000)
    }

    /// The lines whose value is not in the upstream's list. Nil unless that list agrees with the error: one
    /// that is cut short, or filtered by the user's rights, would blame good lines.
    func rejectedLines(of payload: Payload, listing: Reply) -> UpstreamRejection.Clue? {
        guard listing.isSuccess, let rows = QueryResults(listing)?.rows, rows.count == count,
            let text = try? payload.text()
        else { return nil }
        let known = Set(rows.compactMap(\.last).map { Array($0.utf8) })
        let newValues = values(in: text.span).filter { !known.contains($0.value) }
        guard newValues.values.contains(Array(refusedValue.utf8)) else { return nil }
        return .lines(newValues.mapValues { _ in reason })
    }

    /// The tag's value in each line of the measurement that has it, by the line's index.
    private func values(in text: Span<UInt8>) -> [Int: [UInt8]] {
        let (name, key) = (Array(measurement.utf8), Array(tag.utf8))
        var values: [Int: [UInt8]] = [:]
        var line = FinishedLine()
        var index = 0
        while line.read(text, from: line.end) {
            defer { index += 1 }
            guard unescape(text.extracting(line.measurement(in: text)), as: .measurement) == name else {
                continue
            }
            for tag in line.tags(in: text) where unescape(text.extracting(tag.key), as: .tag) == key {
                values[index] = unescape(text.extracting(tag.value), as: .tag)
            }
        }
        return values
    }
}
