import WeirConfig
import WeirLineProtocol

/// A table of the configuration that applies to some points and not to others.
public protocol PointSelector {
    var bucket: Glob { get }
    var measurement: Glob { get }
}

extension RollupRule: PointSelector {}
extension Schema: PointSelector {}

/// Decides which rules of a list apply to a point. A rule is identified by its position in that list.
///
/// Ingest and the rollup must agree on which points a rule takes, so both ask this type. It is built once
/// for a list. After that, neither narrowing it to a bucket nor matching a measurement does any work for
/// the rules that name other measurements.
public struct RuleMatcher: Sendable {
    /// The rules that apply to one bucket. Measurements are given without line protocol's escapes.
    public struct BucketRules: Sendable {
        /// One for each distinct bucket pattern that matches the bucket.
        fileprivate let indexes: [GlobIndex<[Int]>]

        public var isEmpty: Bool { indexes.isEmpty }

        /// The rules that apply, in the list's order.
        public func matches(_ measurement: Span<UInt8>) -> [Int] {
            var rules: [Int] = []
            forEachMatch(measurement) { rules.append($0) }
            return rules.sorted()
        }

        /// The first rule in the list that applies. It does not allocate.
        public func firstMatch(_ measurement: Span<UInt8>) -> Int? {
            var first: Int?
            forEachMatch(measurement) { first = min(first ?? $0, $0) }
            return first
        }

        /// Visits the rules that apply, in no particular order. It does not allocate.
        @inline(always) func forEachMatch(_ measurement: Span<UInt8>, _ visit: (Int) -> Void) {
            for index in indexes {
                index.forEachMatch(measurement) { rules in
                    for rule in rules { visit(rule) }
                }
            }
        }
    }

    /// By bucket, then by measurement.
    private let index: GlobIndex<GlobIndex<[Int]>>

    public init(_ rules: [some PointSelector]) {
        let byBucket = Dictionary(grouping: rules.indices) { rules[$0].bucket }
        index = GlobIndex(
            byBucket.mapValues { positions in
                GlobIndex(Dictionary(grouping: positions) { rules[$0].measurement })
            })
    }

    /// Allocates, so keep the result for all of the bucket's points.
    public func rules(for bucket: Bucket) -> BucketRules {
        BucketRules(indexes: index.values(matching: bucket.name))
    }
}
