import WeirConfig
import WeirLineProtocol

/// How the rollup rules affect where points go. It is worked out once, for all buckets.
struct RollupRouting: Sendable {
    /// Where a rule's rows go.
    enum Rows: Hashable {
        case toSourceBucket
        case toFixedBucket(hasUpstream: Bool)

        /// `hasRowUpstream` says whether an upstream takes the rows of the source bucket.
        func areDelivered(hasRowUpstream: Bool) -> Bool {
            switch self {
            case .toSourceBucket: hasRowUpstream
            case .toFixedBucket(let hasUpstream): hasUpstream
            }
        }
    }

    struct Effect {
        let keepsRaw: Bool
        let rows: Rows
    }

    let matcher: RuleMatcher
    /// One for each rule.
    let effects: [Effect]
    private let rowsByBucket: GlobIndex<Set<Rows>>

    init(_ rules: [RollupRule], upstreams: [UpstreamRoute]) {
        matcher = RuleMatcher(rules)
        effects = rules.map { rule in
            let fixed = rule.toBucket.map { bucket in
                Rows.toFixedBucket(hasUpstream: upstreams.contains { $0.takes(.rollups, of: bucket) })
            }
            return Effect(keepsRaw: rule.keepRaw, rows: fixed ?? .toSourceBucket)
        }
        var rows: [Glob: Set<Rows>] = [:]
        for (rule, effect) in zip(rules, effects) { rows[rule.bucket, default: []].insert(effect.rows) }
        rowsByBucket = GlobIndex(rows)
    }

    /// Whether any rule for `bucket` writes rows that an upstream takes.
    func deliversRows(of bucket: Bucket, hasRowUpstream: Bool) -> Bool {
        rowsByBucket.values(matching: bucket.name).joined().contains {
            $0.areDelivered(hasRowUpstream: hasRowUpstream)
        }
    }
}
