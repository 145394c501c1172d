import WeirPlatform

/// Finds conflicts between tables that are each valid on their own.
enum CrossChecks {
    static let maxUpstreams = 32

    static func check(tokens: [Entry<Token>]) {
        reportDuplicates(in: tokens, key: "name", of: { [$0.name] }) {
            "the token on line \($0.table.line) is also named \($0.value.name.quoted)"
        }
        reportDuplicates(in: tokens, key: "secret", of: digests) {
            "the token \($0.value.name.quoted) on line \($0.table.line) has the same secret; each needs its own"
        }
        reportDuplicates(in: tokens, key: "anonymous", of: { $0.isAnonymous ? [true] : [] }) {
            "only one token can be anonymous, and \($0.value.name.quoted) on line \($0.table.line) already is"
        }
    }

    static func check(upstreams: [Entry<Upstream>]) {
        reportDuplicates(in: upstreams, key: "name", of: { [$0.name] }) {
            "the upstream on line \($0.table.line) is also named \($0.value.name.quoted)"
        }
        reportDuplicates(in: upstreams, key: "url", of: { $0.api == .file ? [$0.url] : [] }) {
            "the upstream \($0.value.name.quoted) on line \($0.table.line) writes to the same folder"
        }
        upstreams.dropFirst(maxUpstreams).first?.table.report(
            "", "there may be at most \(maxUpstreams) upstreams")
    }

    static func check(rules: [Entry<RollupRule>], against upstreams: [Upstream]) {
        let taken = upstreams.filter { $0.send.contains(.rollups) }.flatMap(\.buckets)
        let outputs = rules.map { (bucket: $0.value.rowBuckets, name: $0.value.rowNames, table: $0.table) }
        let clashes = firstClashes(among: outputs.map { ($0.name, $0.bucket) })
        for (index, rule) in outputs.enumerated() {
            if !taken.contains(where: rule.bucket.overlaps) {
                rule.table.report(
                    "to_bucket",
                    "no upstream takes this rule's rows, which go to the bucket \(rule.bucket.pattern.quoted); "
                        + #"an upstream needs it in buckets, and "rollups" in send"#)
            }
            if let other = clashes[index].map({ outputs[$0] }) {
                rule.table.report(
                    "name",
                    "this rule and the one on line \(other.table.line) could both write \(rule.name.pattern.quoted) "
                        + "to the same bucket; give one another name or to_bucket")
            }
        }
    }

    /// For each output that overlaps an earlier one, the first of those.
    ///
    /// Two patterns overlap only if one's literal prefix starts the other's. In sorted order such prefixes are
    /// neighbours, so most pairs are never compared.
    private static func firstClashes(among outputs: [(name: Glob, bucket: Glob)]) -> [Int: Int] {
        let literals = outputs.map {
            [$0.name.literalPrefix, $0.bucket.literalPrefix, $0.name.literalSuffix.reversed()]
        }
        // The same holds for suffixes, so the kind that tells the most outputs apart is used.
        let kind = (0..<3).max { left, right in
            Set(literals.map { $0[left] }).count < Set(literals.map { $0[right] }).count
        }
        let keys = literals.map { $0[kind ?? 0] }
        let sorted = outputs.indices.sorted { keys[$0].lexicographicallyPrecedes(keys[$1]) }
        var clashes: [Int: Int] = [:]
        for (place, one) in sorted.enumerated() {
            for other in sorted[(place + 1)...].prefix(while: { keys[$0].starts(with: keys[one]) })
            where outputs[one].name.overlaps(outputs[other].name)
                && outputs[one].bucket.overlaps(outputs[other].bucket)
            {
                let (earlier, later) = (min(one, other), max(one, other))
                clashes[later] = min(clashes[later] ?? earlier, earlier)
            }
        }
        return clashes
    }

    private static func digests(of token: Token) -> [[UInt8]] {
        token.secretDigests
            + token.secrets.map { secret in
                let bytes = Array(secret.reveal().utf8)
                return sha256(bytes.span)
            }
    }

    static func reportDuplicates<Value, Identity: Hashable>(
        in entries: [Entry<Value>], key: String, of identities: (Value) -> [Identity],
        message: (_ first: Entry<Value>) -> String
    ) {
        var owners: [Identity: Entry<Value>] = [:]
        for entry in entries {
            let own = identities(entry.value)
            if let first = own.compactMap({ owners[$0] }).first { entry.table.report(key, message(first)) }
            for identity in own where owners[identity] == nil { owners[identity] = entry }
        }
    }
}

extension RollupRule {
    public var rowBuckets: Glob { toBucket.map { Glob(exactly: $0.name) } ?? bucket }

    public var rowNames: Glob {
        Glob(nameParts.map { Glob(exactly: $0).pattern }.joined(separator: measurement.pattern))
    }
}

extension Glob {
    /// Whether some name matches both: a walk over the pairs of positions in the two patterns.
    public func overlaps(_ other: Glob) -> Bool {
        var seen = Set<[Int]>()
        var waiting = [(0, 0)]
        while let (i, j) = waiting.popLast() {
            guard seen.insert([i, j]).inserted else { continue }
            switch (elements.dropFirst(i).first, other.elements.dropFirst(j).first) {
            case (nil, nil): return true
            case (.anyRun, nil): waiting.append((i + 1, j))
            case (nil, .anyRun): waiting.append((i, j + 1))
            case (.anyRun, .some), (.some, .anyRun): waiting += [(i + 1, j), (i, j + 1)]
            case (.one(let mine), .one(let theirs)):
                if mine.contains(where: { theirs.contains(where: $0.overlaps) }) {
                    waiting.append((i + 1, j + 1))
                }
            case (.one, nil), (nil, .one): continue
            }
        }
        return false
    }
}
