import WeirConfig
import WeirLineProtocol
import WeirPlatform

/// The rules for a token's lines, compiled for one loop.
final class TokenRules {
    let name: String
    /// Nil where every measurement is allowed.
    let measurements: [Glob]?
    let maxAgeNanoseconds: Int64?
    let maxFutureNanoseconds: Int64?
    /// Nil if no transform applies to the token.
    let transforms: TokenTransforms?
    /// Every `[[schema]]`, in the order of the configuration.
    let schemas: [SchemaRules]
    let series: SeriesSet?
    let maxSeries: Int
    /// The keys of `tags`, `header_tags` and `geo_tags`, under which a client's own tags are removed.
    let addedTagKeys: NameLookup
    private let fixedTags: AddedTags
    private let headerKeys: [String]
    /// Headers such as a country have few values, and rendering their tags costs more than a short request.
    private var cachedTags: [[String]: AddedTags] = [:]

    init(_ token: Token, transforms: TokenTransforms?, schemas: [SchemaRules], shared: SharedLineState) {
        self.transforms = transforms
        self.schemas = schemas
        measurements = token.measurements.matchEverything ? nil : token.measurements
        maxAgeNanoseconds = token.maxAge?.nanosecondCount
        maxFutureNanoseconds = token.maxFuture?.nanosecondCount
        series = token.maxSeries == nil ? nil : shared.series(ofToken: token.name)
        name = token.name
        maxSeries = token.maxSeries ?? .max
        headerKeys = token.requestTagKeys
        addedTagKeys = NameLookup(token.ownTagKeys)
        var tags = AddedTags(seed: series?.seed ?? 0)
        for (key, value) in token.tags.sorted(by: <) { tags.add(key, value) }
        fixedTags = tags
    }

    func addedTags(with headerTags: [(key: String, value: String)]) -> AddedTags {
        guard !headerTags.isEmpty else { return fixedTags }
        let values = headerKeys.map { key in headerTags.first { $0.key == key }?.value ?? "" }
        // Only ASCII is cached, since `String` takes different spellings of other letters as equal.
        let isCacheable = values.allSatisfy { $0.utf8.count <= 64 && $0.utf8.allSatisfy { $0 < 0x80 } }
        if isCacheable, let tags = cachedTags[values] { return tags }
        var tags = fixedTags
        for (key, value) in zip(headerKeys, values) { tags.add(key, value) }
        if cachedTags.count >= 512 { cachedTags.removeAll() }
        if isCacheable { cachedTags[values] = tags }
        return tags
    }
}

/// The tags that go on every line of a request.
struct AddedTags {
    let seed: UInt64
    /// `,key=value` for each, escaped.
    private(set) var text: [UInt8] = []
    /// Where each lies in `text`.
    private(set) var parts: [(key: Range<Int>, value: Range<Int>)] = []
    /// Their share of a series' hash.
    private(set) var hash: UInt64 = 0
    private(set) var hasBackslash = false
    private(set) var hasReservedKey = false

    init(seed: UInt64) { self.seed = seed }

    /// A line cannot hold an empty key or value, so such a tag is left out.
    mutating func add(_ key: String, _ value: String) {
        let (key, value) = (escape(key.utf8, as: .tag), escape(value.utf8, as: .tag))
        guard !key.isEmpty, !value.isEmpty else { return }
        let tag = key + [UInt8(ascii: "=")] + value
        let start = text.count + 1
        text += [UInt8(ascii: ",")] + tag
        parts.append((start..<start + key.count, text.count - value.count..<text.count))
        hash &+= hash64(tag.span, seed: seed)
        hasBackslash = hasBackslash || tag.contains(UInt8(ascii: "\\"))
        hasReservedKey = hasReservedKey || isReservedForRollups(key.indices, in: key.span)
    }
}

/// Whether a tag's key starts with `weir_`, as the tags that rollups put on their rows do.
@inline(always) func isReservedForRollups(_ key: Range<Int>, in text: Span<UInt8>) -> Bool {
    text[key.lowerBound] == UInt8(ascii: "w")
        && text.holds(reservedPrefix.span, at: key.prefix(reservedPrefix.count))
}

private let reservedPrefix = Array("weir_".utf8)
