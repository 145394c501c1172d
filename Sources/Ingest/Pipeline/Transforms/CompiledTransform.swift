import WeirConfig
import WeirLineProtocol

/// The steps of a `[[transform]]` that edit a point, compiled for one loop.
final class CompiledTransform {
    let settings: Transform
    /// `to_bucket`, as bytes. Empty if there is none.
    let bucketParts: [BucketPart]

    /// An enum would keep its case in the array's pointer, which LeakSanitizer then takes for lost.
    struct BucketPart {
        enum Kind { case text, bucket, tag }

        let kind: Kind
        /// The text, or the tag's key.
        let bytes: [UInt8]
    }

    private let tagFilter: KeyFilter?
    private let fieldFilter: KeyFilter?
    private let measurement: WrittenName?
    private let tagRenames: Renames?
    private let fieldRenames: Renames?
    private let setTagKeys: NameLookup
    private let setTags: [(key: WrittenName, value: WrittenName)]

    init(_ transform: Transform) {
        settings = transform
        tagFilter = KeyFilter(drop: transform.dropTags, keep: transform.keepTags)
        fieldFilter = KeyFilter(drop: transform.dropFields, keep: transform.keepFields)
        measurement = transform.renameMeasurement.map { WrittenName($0, as: .measurement) }
        tagRenames = Renames(transform.renameTags, as: .tag)
        fieldRenames = Renames(transform.renameFields, as: .fieldKey)
        setTagKeys = NameLookup(Array(transform.setTags.keys))
        setTags = transform.setTags.sorted(by: <).map {
            (WrittenName($0.key, as: .tag), WrittenName($0.value, as: .tag))
        }
        bucketParts = (transform.toBucket?.parts ?? []).map { part in
            switch part {
            case .text(let text): BucketPart(kind: .text, bytes: Array(text.utf8))
            case .bucket: BucketPart(kind: .bucket, bytes: [])
            case .tag(let key): BucketPart(kind: .tag, bytes: Array(key.utf8))
            }
        }
    }

    var renamesMeasurement: Bool { measurement != nil }
    var addsTagKeys: Bool { tagRenames != nil || !setTags.isEmpty }

    /// Runs the steps from `drop` to `set_tags`. Returns false if nothing is left of the point.
    func edit(_ point: inout EditablePoint, from line: borrowing LineScanner, in source: Span<UInt8>) -> Bool
    {
        guard !settings.drops else { return false }
        if fieldFilter != nil || fieldRenames != nil { point.loadFields(of: line, in: source) }
        if let tagFilter { point.tags.remove(in: point.text) { tagFilter.removes($0) } }
        if let fieldFilter {
            point.fields.remove(in: point.text) { fieldFilter.removes($0) }
            guard !point.fields.isEmpty else { return false }
        }
        if let measurement { point.measurement = point.text.add(measurement) }
        if let tagRenames { point.tags.rename(tagRenames, in: &point.text) }
        if let fieldRenames { point.fields.rename(fieldRenames, in: &point.text) }
        if !setTags.isEmpty {
            point.tags.remove(in: point.text) { setTagKeys.index(of: $0) != nil }
            for tag in setTags {
                let (key, value) = (point.text.add(tag.key), point.text.add(tag.value))
                point.tags.append(key: key, value: value)
            }
        }
        return true
    }
}

/// A pair of `drop_` and `keep_` lists.
private final class KeyFilter {
    private let dropped: NamePatterns
    private let kept: NamePatterns

    /// Nil if they remove nothing.
    init?(drop: [Glob], keep: [Glob]) {
        guard !drop.isEmpty || !keep.matchEverything else { return nil }
        (dropped, kept) = (NamePatterns(drop), NamePatterns(keep))
    }

    @inline(always) func removes(_ key: Span<UInt8>) -> Bool { dropped.matches(key) || !kept.matches(key) }
}

/// A list of globs, with shortcuts for exact names and for `prefix*`, since each key of a line is tried.
private final class NamePatterns {
    private let names: NameLookup
    private let prefixBytes: [UInt8]
    private let prefixes: [Range<Int>]
    private let others: [Glob]

    init(_ globs: [Glob]) {
        names = NameLookup(globs.compactMap(\.literal))
        var (bytes, prefixes, others) = ([UInt8](), [Range<Int>](), [Glob]())
        for glob in globs where glob.literal == nil {
            let prefix = glob.literalPrefix
            if glob.pattern.utf8.elementsEqual(prefix + "*".utf8) {
                prefixes.append(bytes.count..<bytes.count + prefix.count)
                bytes += prefix
            } else {
                others.append(glob)
            }
        }
        (prefixBytes, self.prefixes, self.others) = (bytes, prefixes, others)
    }

    @inline(always) func matches(_ name: Span<UInt8>) -> Bool {
        if !names.isEmpty, names.index(of: name) != nil { return true }
        let bytes = prefixBytes
        for prefix in prefixes
        where prefix.isEmpty || bytes.span.holds(name.extracting(first: prefix.count), at: prefix) {
            return true
        }
        return !others.isEmpty && others.anyMatches(name)
    }
}
