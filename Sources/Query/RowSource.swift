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
            ![.file, .weir].contains(upstream.api) && (question.upstream ?? upstream.name) == upstream.name
                && bucket.map { UpstreamRoute(upstream).takes(.rollups, of: $0) } ?? true
        }
        if let name = question.upstream, upstreams.isEmpty {
            throw Refusal("no upstream named \(name.quoted) is a database that receives these rows")
        }
    }

    /// The upstream to ask, and its name for the rows' bucket.
    public func location() throws(Refusal) -> (upstream: Upstream, bucket: Bucket) {
        guard let bucket else { throw Self.severalBuckets }
        guard let upstream = upstreams.first else {
            throw Refusal("no upstream that answers queries receives the rows of \(bucket.name.quoted)")
        }
        return (upstream, UpstreamRoute(upstream).mapped(bucket))
    }

    /// A query must name the rows' retention policy, or it would read the default one.
    func retentionPolicy() throws(Refusal) -> String? {
        if let (upstream, mapped) = try? location() { return upstream.queryTarget(for: mapped).policy }
        if let bucket { return bucket.databaseAndPolicy.policy }
        // Two arbitrary sources show whether it is the same for all, as with "{database}/5m".
        let policies = ["a", "b"].map { rule.rowBucket.bucket(for: Bucket($0)).databaseAndPolicy.policy }
        guard policies[0] == policies[1] else { throw Self.severalBuckets }
        return policies[0]
    }

    private static var severalBuckets: Refusal {
        Refusal("the rule can write to several buckets; name the rows' bucket with --bucket")
    }

    private static func rule(for question: Question, among rules: [RollupRule]) throws(Refusal) -> RollupRule
    {
        let name = question.name.quoted
        let named = rules.filter { RollupOutputs(of: $0).names.anyMatches(question.name) }
        guard !named.isEmpty else {
            let known = Set(rules.flatMap { RollupOutputs(of: $0).names }.map(\.pattern.quoted)).sorted()
                .joined(separator: ", ")
            throw Refusal(
                "no rule writes rows named \(name); "
                    + (rules.isEmpty ? "the configuration has no [[rollup]]" : "the rules write \(known)"))
        }
        func buckets(of rules: [RollupRule]) -> String {
            rules.flatMap { RollupOutputs(of: $0).buckets }.map(\.pattern.quoted).joined(separator: ", ")
        }
        let placed = named.filter { rule in
            question.bucket.map { RollupOutputs(of: rule).buckets.anyMatches($0.name) } ?? true
        }
        guard !placed.isEmpty else {
            throw Refusal("the rows named \(name) do not go to that bucket, but to \(buckets(of: named))")
        }
        var matching = placed.filter {
            $0.fields.anyMatches(question.field) && $0.writtenFields.anyMatches(question.field)
        }
        // A rule that keeps every measurement's name could write any rows, so it is the last choice.
        let specific = matching.filter { !RollupOutputs(of: $0).names.contains("*") }
        if !specific.isEmpty { matching = specific }
        guard let rule = matching.first else {
            let fields = placed.flatMap { $0.fields == ["*"] ? $0.writtenFields : $0.fields }.map(
                \.pattern.quoted
            ).joined(separator: ", ")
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
    fileprivate func onlyRowBucket(writable: [Glob]) -> Bucket? {
        let sources = selector.buckets.flatMap { $0.literal == nil ? writable.filter($0.overlaps) : [$0] }
        let targets = Set(sources.map { source in source.literal.map { rowBucket.bucket(for: Bucket($0)) } })
        guard targets.count == 1, let only = targets.first.flatMap({ $0 }) else { return rowBucket.fixed }
        return only
    }

    /// Of the fields that the rule takes, those that its rows say anything about.
    fileprivate var writtenFields: [Glob] {
        stats.isEmpty && histogram.isEmpty ? keepNames.map(\.fields) : ["*"]
    }
}
