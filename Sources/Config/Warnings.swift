extension Configuration {
    /// Settings that are allowed, but are usually mistakes.
    public var warnings: [String] {
        var found: [String] = []
        if tokens.isEmpty { found.append("there is no [[token]], so every write gets 401") }
        if upstreams.isEmpty { found.append("there is no [[upstream]], so every write gets 404") }
        for token in tokens {
            let taken = routedBuckets + movedBuckets(of: token)
            let name = "the token \(token.name.quoted)"
            for bucket in token.buckets where !upstreams.isEmpty && !taken.contains(where: bucket.overlaps) {
                found.append("\(name) may write to \(bucket.pattern.quoted), which no upstream takes")
            }
            if token.isSealed, let open = tokens.first(where: { $0.isAnonymous && !$0.isSealed }),
                open.buckets.overlaps(token.buckets)
            {
                found.append(
                    "\(name) is sealed, but the anonymous token \(open.name.quoted) takes unsealed writes to its buckets"
                )
            }
            if !token.headerTags.isEmpty, server.trustedProxies.isEmpty {
                found.append(
                    "\(name) has header_tags, which are accepted only from trusted_proxies, and none is listed"
                )
            }
        }
        for upstream in upstreams where upstream.api != .file {
            let name = "the upstream \(upstream.name.quoted)"
            if upstream.api == .v2, upstream.org == nil {
                found.append("\(name) has no org, which InfluxDB 2 needs")
            }
            if upstream.api == .weir, upstream.send.contains(.rollups), !rollups.isEmpty {
                found.append(
                    "\(name) is a hub, and gets rollup rows that cover only this edge's points; move the rules to the hub, "
                        + "or set instance and keep the hub's own rules from matching the rows")
            }
            if ["/write", "/write_lp", "/api/v2", "/api/v3"].contains(where: upstream.url.hasSuffix) {
                found.append("\(name) has a write route in its url; weir adds that itself")
            }
        }
        return found + zoneWarnings + joinedRollupWarnings + patternWarnings + transformWarnings
            + seriesWarnings
    }

    private var zoneWarnings: [String] {
        distinct(
            rollups.filter { $0.unusedZoneName != nil }.map {
                "timezone has no effect on \($0.label): only windows in d, w and mo follow a calendar"
            })
    }

    /// A rule aggregates each bucket separately, so rows that `bucket_map` sends to one bucket collide.
    private var joinedRollupWarnings: [String] {
        upstreams.filter { $0.send.contains(.rollups) }.flatMap { upstream in
            let named = Set(upstream.bucketMap.keys).union(upstream.bucketMap.values).filter { bucket in
                upstream.buckets.anyMatches(bucket.name)
                    && tokens.contains { $0.buckets.anyMatches(bucket.name) }
            }
            let sourcesByTarget = Dictionary(grouping: named) { upstream.bucketMap[$0] ?? $0 }
            return sourcesByTarget.sorted { $0.key < $1.key }.compactMap { target, sources -> String? in
                let isJoined = rollups.contains { rule in
                    rule.rowBucket == .source
                        && sources.count { rule.selector.buckets.anyMatches($0.name) } > 1
                }
                guard isJoined else { return nil }
                return
                    "the upstream \(upstream.name.quoted) maps several buckets to \(target.name.quoted), so their rollup "
                    + "rows would overwrite each other; give the rules a to_bucket, which makes one row of them"
            }
        }
    }
}

extension RollupRule {
    /// How a warning refers to it.
    var label: String {
        "the rollup of " + selector.measurements.map(\.pattern.quoted).joined(separator: ", ")
    }
}
