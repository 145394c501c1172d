import WeirConfig

/// Finds the globs that match a name without trying each of them.
///
/// A glob is filed under its literal prefix or its literal suffix, whichever is longer. An exact name is
/// its own prefix. A lookup tries only the globs on the name's path through the two tries, so globs for
/// other names cost nothing. A glob with neither a prefix nor a suffix, such as `*cpu*`, is always tried.
final class GlobIndex<Value: Sendable>: Sendable {
    /// Whether its only glob is `*`, so that every name gets the same answer.
    let ignoresNames: Bool
    private let entries: [(key: Glob, value: Value)]
    private let prefixes: PatriciaTrie
    private let suffixes: PatriciaTrie

    init(_ values: [Glob: Value]) {
        let entries = Array(values)
        self.entries = entries
        ignoresNames = values.keys.allSatisfy(\.matchesEverything)
        var (prefixKeys, suffixKeys) = ([PatriciaTrie.Key](), [PatriciaTrie.Key]())
        for (number, entry) in entries.enumerated() {
            let (prefix, suffix) = (entry.key.literalPrefix, entry.key.literalSuffix)
            if suffix.count > prefix.count {
                suffixKeys.append((suffix.reversed(), number))
            } else {
                prefixKeys.append((prefix, number))
            }
        }
        (prefixes, suffixes) = (PatriciaTrie(prefixKeys), PatriciaTrie(suffixKeys))
    }

    /// Visits the value of each glob that matches, in no particular order. It does not allocate.
    @inline(always) func forEachMatch(_ name: Span<UInt8>, _ visit: (Value) -> Void) {
        forEachCandidate(name) { if entries[$0].key.matches(name) { visit(entries[$0].value) } }
    }

    /// The values of the globs that match, in no particular order.
    func values(matching name: String) -> [Value] {
        let bytes = Array(name.utf8)
        var values: [Value] = []
        forEachMatch(bytes.span) { values.append($0) }
        return values
    }

    /// Visits the number of each entry whose glob has to be tried.
    @inline(always) func forEachCandidate(_ name: Span<UInt8>, _ visit: (Int) -> Void) {
        prefixes.forEachCandidate(length: name.count, byteAt: { name[$0] }, visit)
        suffixes.forEachCandidate(length: name.count, byteAt: { name[name.count - 1 - $0] }, visit)
    }
}
