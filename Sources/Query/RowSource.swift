import WeirConfig
import WeirLineProtocol
import WeirRouting

/// The rule that writes the rows that a question is about, and where they are stored.
public struct RowSource {
    let rule: RollupRule
    let hasReplicas: Bool
    /// Nil if the rule writes to several buckets, and the question names none.
    private let bucket: Bucket?
    /// Those that can be asked for the rows, in the file's order.
    private let upstreams: [Upstream]

    public init(for question: Question, in settings: QuerySettings) throws(Refusal) {
        let rule = try Self.rule(for: question, among: settings.rules)
        let bucket = question.bucket ?? rule.onlyRowBucket(writable: settings.writableBuckets)
        self.rule = rule
        self.bucket = bucket
        hasReplicas = settings.hasReplicas
        upstreams = settings.upstreams.filter { upstream in
            upstream.api != .file && (question.upstream ?? upstream.name) == upstream.name
                && bucket.map { UpstreamRoute(upstream).takes(.rollups, of: $0) } ?? true
        }
        if let name = question.upstream, upstreams.isEmpty {
            throw Refusal("no upstream named \(name.quoted) is a database that receives these rows")
        }
    }

    /// The upstream to ask, and its name for the rows' bucket.
    public func location() throws(Refusal) -> (upstream: Upstream, bucket: Bucket) {
        guard let bucket else {
            throw Refusal("the rule can write to several buckets; name one with --bucket")
        }
        guard let upstream = upstreams.first else {
            throw Refusal("no upstream that answers queries receives the rows of \(bucket.name.quoted)")
        }
        return (upstream, UpstreamRoute(upstream).mapped(bucket))
    }

    /// A query must name the rows' retention policy, or it would read the default one.
    var retentionPolicy: String? {
        guard let (upstream, mapped) = try? location() else { return bucket?.databaseAndPolicy.policy }
        return upstream.queryTarget(for: mapped).policy
    }

    private static func rule(for question: Question, among rules: [RollupRule]) throws(Refusal) -> RollupRule
    {
        let name = question.name.quoted
        let named = rules.filter { $0.rowNames.anyMatches(question.name) }
        guard !named.isEmpty else {
            let known = Set(rules.flatMap(\.rowNames).map(\.pattern.quoted)).sorted().joined(separator: ", ")
            throw Refusal(
                "no rule writes rows named \(name); "
                    + (rules.isEmpty ? "the configuration has no [[rollup]]" : "the rules write \(known)"))
        }
        func buckets(of rules: [RollupRule]) -> String {
            rules.flatMap(\.rowBuckets).map(\.pattern.quoted).joined(separator: ", ")
        }
        let placed = named.filter { rule in
            question.bucket.map { rule.rowBuckets.anyMatches($0.name) } ?? true
        }
        guard !placed.isEmpty else {
            throw Refusal("the rows named \(name) do not go to that bucket, but to \(buckets(of: named))")
        }
        let matching = placed.filter { $0.fields.anyMatches(question.field) }
        guard let rule = matching.first else {
            let fields = placed.flatMap(\.fields).map(\.pattern.quoted).joined(separator: ", ")
            throw Refusal("\(name) has no stats of the field \(question.field.quoted), only of \(fields)")
        }
        guard matching.count == 1 else {
            throw Refusal(
                "several rules write \(name), to \(buckets(of: matching)); choose one with --bucket")
        }
        return rule
    }
}

extension RollupRule {
    fileprivate var rowNames: [Glob] { RollupOutputs(of: self).names }
    fileprivate var rowBuckets: [Glob] { RollupOutputs(of: self).buckets }

    fileprivate func onlyRowBucket(writable: [Glob]) -> Bucket? {
        let sources = Set(
            selector.buckets.flatMap { $0.literal == nil ? writable.filter($0.overlaps) : [$0] })
        guard sources.count == 1, let source = sources.first?.literal else { return rowBucket.fixed }
        return rowBucket.bucket(for: Bucket(source))
    }
}
