import WeirConfig
import WeirPlatform

/// One thing that is or was wrong, as notifiers hear of it. Its labels are its identity.
struct Alert: Sendable {
    var labels: [String: String]
    var startsAt: Int64
    /// Nil while it fires.
    var endsAt: Int64?
    /// Its name and its group, such as `availability (country="DE")`.
    var subject: String
    /// What was found, worded to follow a colon.
    var finding: String
    var value: Double?
    var threshold: Double?
    var count = 0
    /// Where only some alerts can be shown, each token gets its turn.
    var token = ""

    var status: String { endsAt == nil ? "firing" : "resolved" }
    var changedAt: Int64 { endsAt ?? startsAt }
    var summary: String { "\(subject) is \(status): \(finding)\(finding.hasSuffix(".") ? "" : ".")" }

    var fingerprint: UInt64 {
        var writer = ByteWriter()
        encodeLabels(to: &writer)
        let bytes = writer.bytes
        return hash64(bytes.span, seed: 0)
    }

    func resolved(at time: Int64, because reason: String) -> Alert {
        Alert(
            labels: labels, startsAt: startsAt, endsAt: max(time, startsAt), subject: subject,
            finding: reason,
            token: token)
    }

    static func subject(name: String, tags: [(key: String, value: String)]) -> String {
        let pairs = tags.map { "\($0.key)=\($0.value.quoted)" }.joined(separator: ", ")
        return tags.isEmpty ? name : "\(name) (\(pairs))"
    }

    private func encodeLabels(to writer: inout ByteWriter) {
        writer.list(labels.sorted { $0.key < $1.key }) { writer, label in
            writer.string(label.key)
            writer.string(label.value)
        }
    }

    func encode(to writer: inout ByteWriter) {
        encodeLabels(to: &writer)
        writer.signed(startsAt)
        writer.optional(endsAt) { $0.signed($1) }
        writer.string(subject)
        writer.string(finding)
        for number in [value, threshold] { writer.optional(number) { $0.double($1) } }
        writer.count(count)
        writer.string(token)
    }
}

extension Alert {
    init(from reader: inout ByteReader) throws {
        self.init(
            labels: Dictionary(try reader.list { (try $0.string(), try $0.string()) }) { $1 },
            startsAt: try reader.signed(), endsAt: try reader.optional { try $0.signed() },
            subject: try reader.string(), finding: try reader.string(),
            value: try reader.optional { try $0.double() },
            threshold: try reader.optional { try $0.double() },
            count: try reader.count(), token: try reader.string())
    }
}

/// Where alerts come from: a rule, or weir's own health.
protocol AlertSource {
    var name: String { get }
    /// The names of its notifiers.
    var notify: [String] { get }
    var isFiring: Bool { get }
    var firing: [Alert] { get }
}

extension Sequence {
    /// Each token's first element, then each one's second, and so on. No token can then push another's out of view.
    func inTurns(of token: (Element) -> String) -> [Element] {
        var taken: [String: Int] = [:]
        return map { element in
            defer { taken[token(element), default: 0] += 1 }
            return (turn: taken[token(element), default: 0], element: element)
        }.sorted { $0.turn < $1.turn }.map(\.element)
    }
}
