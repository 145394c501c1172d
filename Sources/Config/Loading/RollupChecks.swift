import WeirLineProtocol

extension CrossChecks {
    static func check(rules: [Entry<RollupRule>], tokens: [Token], upstreams: [Upstream]) {
        let taken = upstreams.filter { $0.send.contains(.rollups) }.flatMap(\.buckets)
        let outputs = rules.map { RollupOutputs(of: $0.value) }
        var firstClashes: [Int: Int] = [:]
        RollupOutputs.forEachOverlap(among: outputs) { firstClashes[$1] = min(firstClashes[$1] ?? $0, $0) }
        for (index, rule) in rules.enumerated() {
            let output = outputs[index]
            if !taken.overlaps(output.buckets) {
                let buckets = distinct(output.buckets).map(\.pattern.quoted).joined(separator: " or ")
                rule.table.report(
                    "to_bucket",
                    "no upstream takes this rule's rows, which go to the bucket \(buckets); "
                        + #"an upstream needs it in buckets, and "rollups" in send"#)
            }
            if let other = firstClashes[index] {
                let name = (output.names.first { outputs[other].names.overlaps([$0]) }?.pattern ?? "").quoted
                rule.table.report(
                    "name",
                    rules[other].table === rule.table
                        ? "the windows \(rules[other].value.windowText) and \(rule.value.windowText) would both write "
                            + "\(name) to the same bucket; put {window} in name or to_bucket"
                        : "this rule and the one on line \(rules[other].table.line) could both write \(name) "
                            + "to the same bucket; give one another name or to_bucket")
            }
            if let bucket = rule.value.bucketSharedWithRawPoints(tokens: tokens, upstreams: upstreams) {
                rule.table.report(
                    "keep_names",
                    "with keep_names, rows could overwrite the raw points in the bucket \(bucket.name.quoted); "
                        + #"give the rule another name, or a to_bucket that it does not read, such as "{database}/{window}""#
                )
            }
        }
    }
}

extension RollupRule {
    /// A bucket whose raw points would have the same measurement, in the same place, as the rows made of them.
    fileprivate func bucketSharedWithRawPoints(tokens: [Token], upstreams: [Upstream]) -> Bucket? {
        let parts = nameParts
        guard !keepNames.isEmpty, keepRaw || selector.dependsOnTags,
            parts == ["", ""] || (parts.count == 1 && selector.measurements.anyMatches(parts[0]))
        else { return nil }
        // A pattern's own text stands for the names that it matches. A client with a pattern could write to any
        // `to_bucket`, so that counts only if the file names it as a bucket for raw points.
        let named = (selector.buckets + tokens.flatMap(\.buckets)).map { Bucket($0.pattern) }
        return (named + upstreams.flatMap { $0.bucketMap.keys.sorted() }).first { source in
            guard selector.buckets.contains(where: { $0.pattern == source.name || $0.matches(source.name) })
            else { return false }
            let target = rowBucket.bucket(for: source)
            return upstreams.contains { upstream in
                func place(_ bucket: Bucket) -> Bucket {
                    let mapped = upstream.bucketMap[bucket] ?? bucket
                    return mapped.databaseIfAutogen ?? mapped
                }
                return upstream.send == [.raw, .rollups] && place(source) == place(target)
                    && upstream.buckets.overlaps([Glob(source.name)])
            }
        }
    }
}
