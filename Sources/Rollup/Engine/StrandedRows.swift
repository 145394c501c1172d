import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// A change of the configuration would leave rows, which the rollup has yet to write, without an upstream.
public struct StrandedRowsError: Error, Equatable, CustomStringConvertible {
    public let description: String

    init(bucket: Bucket) {
        description =
            "the rollup has rows still to write to the bucket \"\(bucket)\", and no upstream would take them. "
            + "Keep the upstream's buckets and send as they were, remove the rule or stop the writes, "
            + "and run `weir flush`; then change the upstream"
    }

    init(cannotTell cause: String) {
        description = "cannot tell whether rollup rows would be left without an upstream: \(cause)"
    }
}

/// The buckets whose rollup rows some upstream takes.
public struct RowBuckets: Equatable, Sendable {
    let patterns: [String]

    public init(_ upstreams: [Upstream]) {
        patterns = Set(upstreams.filter { $0.send.contains(.rollups) }.flatMap(\.buckets).map(\.pattern))
            .sorted()
    }

    func includes(_ others: [String]) -> Bool {
        patterns.contains("*") || others.allSatisfy(patterns.contains)
    }

    /// As `RollupService.checkRows`, before the service has started. Call it before configuring the spool.
    public func check(spool: RollupHandle, store: any RollupStore) throws(StrandedRowsError) {
        guard store.exists else { return }
        defer { store.close() }
        let checked = CheckedStore(store: store)
        // The service reports or repairs a state that cannot be opened.
        guard let header = try? StateHeader.open(checked),
            let windows = try? WindowStore(header, in: checked, limits: RollupLimits()),
            let bucket = try? strandedBucket(in: windows, spool: spool)
        else { return }
        throw StrandedRowsError(bucket: bucket)
    }

    /// A bucket that has unwritten rows or unread points, and would lose its last upstream for rows.
    func strandedBucket(in windows: WindowStore, spool: RollupHandle) throws -> Bucket? {
        guard !includes(windows.header.rowBuckets) else { return nil }
        let (before, after) = (windows.header.rowBuckets.map { Glob($0) }, patterns.map { Glob($0) })
        func isLost(_ bucket: Bucket) -> Bool {
            before.anyMatches(bucket.name) && !after.anyMatches(bucket.name)
        }

        if let bucket = try windows.pendingRows.firstBucket(after: spool.lastRowsSequence, where: isLost) {
            return bucket
        }
        if let bucket = try windows.deferredRows.firstBucket(where: isLost) { return bucket }
        for token in windows.usage.tokens.keys.sorted() {
            var from: [UInt8]?
            while let entry = try windows.earliest(in: .due, of: token, from: from) {
                if isLost(entry.window.destination.bucket) { return entry.window.destination.bucket }
                from = entry.key + [0]
            }
        }
        return try firstUnmergedBucket(after: windows.header.oldestCursor, in: spool, where: isLost)
    }

    private func firstUnmergedBucket(
        after cursor: Cursor, in spool: RollupHandle, where isLost: (Bucket) -> Bool
    )
        throws -> Bucket?
    {
        let reader = spool.reader(from: cursor)
        var generations: [RuleGeneration: (plans: RulePlans, toBuckets: Set<RowBucket>)] = [:]
        while let entry = try reader.next() {
            for section in entry.sections {
                if generations[section.rules] == nil {
                    let plans =
                        spool.rules(of: section.rules).flatMap { try? RuleSet.plans(decoding: $0) } ?? []
                    generations[section.rules] = (RulePlans(plans), Set(plans.map(\.rule.rowBucket)))
                }
                let source = section.bucket.withoutExplicitAutogen
                guard let (plans, toBuckets) = generations[section.rules],
                    toBuckets.contains(where: { isLost($0.bucket(for: source)) }),
                    let text = try? section.text()
                else { continue }
                let rules = plans.matcher.rules(for: source)
                var line = FinishedLine()
                while line.read(text.span, from: line.end) {
                    let name = unescape(
                        text.span.extracting(line.measurement(in: text.span)), as: .measurement)
                    let tags = line.tags(in: text.span)
                    let buckets = rules.matches(name.span, tags: tags.span, in: text.span).map {
                        plans.all[$0].rule.rowBucket.bucket(for: source)
                    }
                    if let bucket = buckets.first(where: isLost) { return bucket }
                }
            }
        }
        return nil
    }
}
