import WeirConfig
import WeirLineProtocol

/// How the rollup rules affect where points go. It is worked out once, for all buckets.
struct RollupRouting: Sendable {
    /// Where a rule's rows go.
    enum Rows: Hashable {
        /// To a bucket that depends on the source. The number is a position in `templates`.
        case toTemplate(Int)
        case toFixedBucket(hasUpstream: Bool)

        /// `templatesTaken` says for each template whether an upstream takes its rows.
        func areDelivered(templatesTaken: [Bool]) -> Bool {
            switch self {
            case .toTemplate(let number): templatesTaken[number]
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
    private let templates: [RowBucket]
    private let rowsByBucket: GlobIndex<Set<Rows>>

    init(_ rules: [RollupRule], upstreams: [UpstreamRoute]) {
        matcher = RuleMatcher(rules)
        var templates: [RowBucket] = []
        var rowsByPattern: [Glob: Set<Rows>] = [:]
        effects = rules.map { rule in
            let rows: Rows
            if let bucket = rule.rowBucket.fixed {
                rows = .toFixedBucket(hasUpstream: upstreams.contains { $0.takes(.rollups, of: bucket) })
            } else {
                rows = .toTemplate(templates.firstIndex(of: rule.rowBucket) ?? templates.count)
                if rows == .toTemplate(templates.count) { templates.append(rule.rowBucket) }
            }
            for pattern in rule.selector.buckets { rowsByPattern[pattern, default: []].insert(rows) }
            return Effect(keepsRaw: rule.keepRaw, rows: rows)
        }
        self.templates = templates
        rowsByBucket = GlobIndex(rowsByPattern)
    }

    /// For each template, whether an upstream takes the bucket that it gives for `source`.
    func templatesTaken(for source: Bucket, by upstreams: [UpstreamRoute]) -> [Bool] {
        templates.map { template in
            let bucket = template.bucket(for: source)
            return upstreams.contains { $0.takes(.rollups, of: bucket) }
        }
    }

    /// Whether any rule for `bucket` writes rows that an upstream takes.
    func deliversRows(of bucket: Bucket, templatesTaken: [Bool]) -> Bool {
        rowsByBucket.values(matching: bucket.name).joined().contains {
            $0.areDelivered(templatesTaken: templatesTaken)
        }
    }
}
