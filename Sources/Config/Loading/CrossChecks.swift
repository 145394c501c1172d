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

extension [Glob] {
    /// Whether some name matches both lists.
    public func overlaps(_ others: [Glob]) -> Bool { contains { others.contains(where: $0.overlaps) } }
}

extension Glob {
    /// Whether some name matches both: a walk over the pairs of positions in the two patterns.
    public func overlaps(_ other: Glob) -> Bool {
        if literal != nil, other.literal != nil { return self == other }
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
