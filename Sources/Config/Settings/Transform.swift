/// A `[[transform]]`: what to change in the points that it selects. The steps run in the order of these
/// properties. Names are not escaped.
public struct Transform: Equatable, Sendable {
    public var name: String
    /// Patterns of the names of tokens.
    public var tokens: [Glob] = ["*"]
    public var selector = PointSelector()

    public var drops = false
    public var dropTags: [Glob] = []
    public var keepTags: [Glob] = ["*"]
    public var dropFields: [Glob] = []
    public var keepFields: [Glob] = ["*"]
    public var renameMeasurement: String?
    /// From the old key to the new.
    public var renameTags: [String: String] = [:]
    public var renameFields: [String: String] = [:]
    public var setTags: [String: String] = [:]
    public var maxTagValues: [String: Int] = [:]
    public var toBucket: BucketTemplate?
    /// The only upstreams that may get the raw points. Nil leaves them as they were.
    public var toUpstreams: [String]?

    public init(name: String) { self.name = name }

    public func applies(to token: Token) -> Bool { tokens.anyMatches(token.name) }
}

/// A bucket's name with placeholders, such as `{bucket}_{tag:env}`.
public struct BucketTemplate: Equatable, Sendable {
    public enum Part: Equatable, Sendable {
        case text(String)
        /// The point's bucket so far.
        case bucket
        case tag(String)
    }

    public let parts: [Part]

    init(_ text: String) throws(BadValue) {
        var parts: [Part] = []
        var rest = text.utf8[...]
        while let open = rest.firstIndex(of: UInt8(ascii: "{")) {
            guard let close = rest[open...].firstIndex(of: UInt8(ascii: "}")) else {
                throw BadValue("has a { with no closing }")
            }
            parts.append(.text(String(decoding: rest[..<open], as: UTF8.self)))
            parts.append(
                try Self.placeholder(String(decoding: rest[open..<close].dropFirst(), as: UTF8.self)))
            rest = rest[close...].dropFirst()
        }
        parts.append(.text(String(decoding: rest, as: UTF8.self)))
        self.parts = parts.filter { $0 != .text("") }
    }

    /// The keys of the tags that the name is built from.
    public var tagKeys: [String] { parts.compactMap { if case .tag(let key) = $0 { key } else { nil } } }

    /// Matches every name that this can give for a point in one of the buckets of `source`.
    func pattern(from source: Glob) -> Glob {
        let pieces = parts.map { part in
            switch part {
            case .text(let text): Glob(exactly: text).pattern
            case .bucket: source.pattern
            case .tag: "?*"
            }
        }
        return Glob(pieces.joined())
    }

    private static func placeholder(_ name: String) throws(BadValue) -> Part {
        if name == "bucket" { return .bucket }
        guard name.hasPrefix("tag:"), name.utf8.count > 4 else {
            throw BadValue("may hold only the placeholders {bucket} and {tag:KEY}, such as {tag:env}")
        }
        return .tag(String(decoding: name.utf8.dropFirst(4), as: UTF8.self))
    }
}
