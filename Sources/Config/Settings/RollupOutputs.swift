/// Patterns for the buckets and the measurements that a rule's rows can have.
public struct RollupOutputs: Sendable {
    public let buckets: [Glob]
    public let names: [Glob]

    public init(of rule: RollupRule) {
        let parts = rule.nameParts.map { Glob(exactly: $0).pattern }
        buckets = rule.selector.buckets.map(rule.rowBucket.pattern)
        names = rule.selector.measurements.map { Glob(parts.joined(separator: $0.pattern)) }
    }

    /// Visits the positions of each two that could have the same row, perhaps more than once.
    ///
    /// Two patterns overlap only if one's literal prefix starts the other's. In sorted order such prefixes are
    /// neighbours, so most pairs are never compared.
    public static func forEachOverlap(
        among all: [RollupOutputs], _ visit: (_ earlier: Int, _ later: Int) -> Void
    ) {
        // The same holds for suffixes, so the kind that tells the most outputs apart is used.
        let kinds: [(RollupOutputs) -> [[UInt8]]] = [
            { $0.names.map(\.literalPrefix) }, { $0.buckets.map(\.literalPrefix) },
            { $0.names.map { $0.literalSuffix.reversed() } },
        ]
        let keys = kinds.map { all.map($0) }.max { Set($0).count < Set($1).count } ?? []
        let sorted = keys.enumerated().flatMap { position, keys in
            Set(keys).map { (key: $0, position: position) }
        }
        .sorted { $0.key.lexicographicallyPrecedes($1.key) }
        for (place, (key, one)) in sorted.enumerated() {
            for (_, other) in sorted[(place + 1)...].prefix(while: { $0.key.starts(with: key) })
            where one != other && all[one].names.overlaps(all[other].names)
                && all[one].buckets.overlaps(all[other].buckets)
            {
                visit(min(one, other), max(one, other))
            }
        }
    }
}
