import WeirLineProtocol

/// The bucket that a rule's rows go to, which may depend on the bucket of its points.
public struct RowBucket: Hashable, Sendable {
    private enum Part: Hashable {
        case text([UInt8])
        case bucket
        case database
    }

    /// The bucket of the points.
    public static let source = RowBucket(template: "{bucket}")

    /// The name, or the template.
    public let text: String
    private let parts: [Part]

    public init(_ bucket: Bucket) { (text, parts) = (bucket.name, [.text(Array(bucket.name.utf8))]) }

    /// `{bucket}` and `{database}` are placeholders, and everything else is text.
    public init(template: String) {
        text = template
        parts = template.split(atPlaceholders: ["{bucket}", "{database}"]).map {
            $0 == "{bucket}" ? .bucket : $0 == "{database}" ? .database : .text(Array($0.utf8))
        }
    }

    /// Nil if it has a placeholder.
    public var fixed: Bucket? { parts.contains(.bucket) || parts.contains(.database) ? nil : Bucket(text) }

    public func bucket(for source: Bucket) -> Bucket {
        if parts == [.bucket] { return source }
        return Bucket(filled(bucket: source.name, database: source.databaseAndPolicy.database) { $0 })
    }

    /// Matches every bucket that this gives for one of `sources`.
    public func pattern(for sources: Glob) -> Glob {
        let prefix = String(decoding: sources.literalPrefix, as: UTF8.self)
        let isKnown = sources.literal != nil || prefix.utf8.contains(UInt8(ascii: "/"))
        let database = Glob(exactly: Bucket(prefix).databaseAndPolicy.database).pattern + (isKnown ? "" : "*")
        return Glob(filled(bucket: sources.pattern, database: database) { Glob(exactly: $0).pattern })
    }

    /// Everything but the placeholders.
    var literalText: String { filled(bucket: "", database: "") { $0 } }

    private func filled(bucket: String, database: String, text: (String) -> String) -> String {
        parts.map { part in
            switch part {
            case .text(let bytes): text(String(decoding: bytes, as: UTF8.self))
            case .bucket: bucket
            case .database: database
            }
        }.joined()
    }
}

extension String {
    /// Each of these placeholders, and the text between them, in order. No piece is empty.
    func split(atPlaceholders placeholders: [String]) -> [String] {
        var pieces: [String] = []
        var (text, rest) = ([UInt8](), Array(utf8)[...])
        while let byte = rest.first {
            if let placeholder = placeholders.first(where: { rest.starts(with: $0.utf8) }) {
                pieces += [String(decoding: text, as: UTF8.self), placeholder]
                text = []
                rest.removeFirst(placeholder.utf8.count)
            } else {
                text.append(byte)
                rest.removeFirst()
            }
        }
        return (pieces + [String(decoding: text, as: UTF8.self)]).filter { !$0.isEmpty }
    }
}
