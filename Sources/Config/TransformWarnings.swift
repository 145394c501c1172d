extension Configuration {
    /// Steps of transforms that cannot have the effect that they seem to have.
    var transformWarnings: [String] {
        transforms.flatMap { transform in
            (transform.unreachableSteps + tokenWarnings(of: transform) + routeWarnings(of: transform)).map {
                "the transform \(transform.name.quoted) \($0)"
            }
        }
    }

    private func tokenWarnings(of transform: Transform) -> [String] {
        let selected = tokens.filter(transform.applies)
        if selected.isEmpty, !tokens.isEmpty { return ["applies to no token; check its token"] }
        let changed = Set(
            transform.dropTags.compactMap(\.literal) + transform.renameTags.flatMap { [$0.key, $0.value] }
                + transform.setTags.keys + transform.maxTagValues.keys)
        return selected.flatMap { token in
            changed.intersection(token.ownTagKeys).sorted().map {
                "cannot change the tag \($0.quoted) for the token \(token.name.quoted), which sets that tag itself"
            }
        }
    }

    private func routeWarnings(of transform: Transform) -> [String] {
        let sources = transform.selector.buckets
        let buckets = transform.toBucket.map { sources.map($0.pattern) } ?? sources
        func reaches(_ patterns: [Glob]) -> Bool {
            patterns.contains { buckets.contains(where: $0.overlaps) }
        }

        var found: [String] = []
        if let template = transform.toBucket {
            if !reaches(routedBuckets) { found.append("has a to_bucket that no upstream takes") }
            for token in tokens
            where !template.tagKeys.isEmpty && transform.applies(to: token) && !reaches(token.buckets)
                && token.buckets.contains(where: { sources.contains(where: $0.overlaps) })
            {
                found.append(
                    "builds bucket names from a tag, and the token \(token.name.quoted) may write to none of them, "
                        + "so those lines are refused; add the names to the token's buckets")
            }
        }
        for upstream in upstreams
        where transform.toUpstreams?.contains(upstream.name) == true && !reaches(upstream.buckets) {
            found.append("sends points to \(upstream.name.quoted), whose buckets do not include theirs")
        }
        return found
    }

    /// The buckets whose points go to an upstream or to a rollup rule.
    var routedBuckets: [Glob] { upstreams.flatMap(\.buckets) + rollups.flatMap(\.selector.buckets) }

    /// The buckets from which a transform may move a token's points.
    func movedBuckets(of token: Token) -> [Glob] {
        transforms.filter { $0.toBucket != nil && $0.applies(to: token) }.flatMap(\.selector.buckets)
    }
}

extension Transform {
    fileprivate var unreachableSteps: [String] {
        if drops {
            var plain = Transform(name: name)
            (plain.tokens, plain.selector, plain.drops) = (tokens, selector, true)
            return self == plain ? [] : ["has drop = true, so its other steps never run"]
        }
        return (toBucket?.tagKeys ?? []).filter(removesTag).map {
            "removes the tag \($0.quoted) before its to_bucket reads it; remove the tag in a later transform"
        }
    }

    private func removesTag(_ key: String) -> Bool {
        guard setTags[key] == nil, !renameTags.values.contains(key) else { return false }
        return dropTags.anyMatches(key) || !keepTags.anyMatches(key) || renameTags[key] != nil
    }
}
