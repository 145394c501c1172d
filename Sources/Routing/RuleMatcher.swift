import WeirConfig
import WeirLineProtocol

/// A table of the configuration that applies to some points and not to others.
public protocol SelectiveRule {
    var selector: PointSelector { get }
}

extension RollupRule: SelectiveRule {}

extension Transform: SelectiveRule {}

extension AlertRule: SelectiveRule {}

extension Schema: SelectiveRule {
    public var selector: PointSelector { PointSelector(buckets: [bucket], measurements: [measurement]) }
}

/// Decides which rules of a list apply to a point. A rule is identified by its position in that list.
///
/// Ingest and the rollup must agree on which points a rule takes, so both ask this type. It is built once
/// for a list. After that, neither narrowing it to a bucket nor matching a measurement does any work for
/// the rules that name other measurements.
public struct RuleMatcher: Sendable {
    /// The rules that apply to one bucket. Measurements are given without line protocol's escapes.
    ///
    /// The methods that take only a measurement ignore `where` and `unless`.
    public struct BucketRules: Sendable {
        /// One for each distinct bucket pattern that matches the bucket.
        fileprivate let indexes: [GlobIndex<[Int]>]
        /// One for each rule of the list.
        fileprivate let filters: [TagFilter]

        public var isEmpty: Bool { indexes.isEmpty }
        /// False if every measurement has the same rules.
        public var dependsOnMeasurement: Bool { !indexes.allSatisfy(\.ignoresNames) }

        /// The rules for a measurement, in the list's order.
        public func matches(_ measurement: Span<UInt8>) -> [Int] {
            var rules: Set<Int> = []
            forEachMatch(measurement) { rules.insert($0) }
            return rules.sorted()
        }

        /// The rules for a point, in the list's order. `tags` are positions in `text`, which is line protocol.
        public func matches(_ measurement: Span<UInt8>, tags: Span<Tag>, in text: Span<UInt8>) -> [Int] {
            matches(measurement).filter { filters[$0].accepts(tags, in: text) }
        }

        /// The first rule in the list for a measurement. It does not allocate.
        public func firstMatch(_ measurement: Span<UInt8>) -> Int? {
            var first: Int?
            forEachMatch(measurement) { first = min(first ?? $0, $0) }
            return first
        }

        /// Visits the rules for a measurement, in no particular order. It does not allocate. A rule is
        /// visited once for each pair of its patterns that match.
        public func forEachMatch(_ measurement: Span<UInt8>, _ visit: (Int) -> Void) {
            for index in indexes {
                index.forEachMatch(measurement) { rules in
                    for rule in rules { visit(rule) }
                }
            }
        }

        /// Whether a rule has a `where` or an `unless`.
        public func dependsOnTags(_ rule: Int) -> Bool { !filters[rule].isEmpty }

        /// Whether a point's tags pass a rule's `where` and `unless`. They are positions in `text`.
        public func rule(_ rule: Int, accepts tags: Span<Tag>, in text: Span<UInt8>) -> Bool {
            filters[rule].accepts(tags, in: text)
        }

        /// The same, for tags in any other form. `tagMatches` tells whether a tag's value matches one of
        /// the patterns, and takes a missing tag as "".
        public func rule(_ rule: Int, accepts tagMatches: (_ key: Span<UInt8>, _ patterns: [Glob]) -> Bool)
            -> Bool
        {
            filters[rule].accepts(tagMatches: tagMatches)
        }
    }

    /// By bucket, then by measurement.
    private let index: GlobIndex<GlobIndex<[Int]>>
    private let filters: [TagFilter]

    public init(_ rules: [some SelectiveRule]) {
        let selectors = rules.map(\.selector)
        var positions: [Glob: [Glob: [Int]]] = [:]
        for (position, selector) in selectors.enumerated() {
            for bucket in selector.buckets {
                for measurement in selector.measurements {
                    positions[bucket, default: [:]][measurement, default: []].append(position)
                }
            }
        }
        index = GlobIndex(positions.mapValues(GlobIndex.init))
        filters = selectors.map(TagFilter.init)
    }

    /// Allocates, so keep the result for all of the bucket's points.
    public func rules(for bucket: Bucket) -> BucketRules {
        BucketRules(indexes: index.values(matching: bucket.name), filters: filters)
    }
}
