extension Configuration {
    /// The upstream that gets a token's queries and management calls.
    public func passThroughUpstream(of token: Token) -> Upstream? {
        token.passThrough.flatMap { name in upstreams.first { $0.name == name } }
    }

    /// The upstreams that some token's `pass_through` names.
    public var passThroughUpstreams: [Upstream] {
        upstreams.filter { upstream in tokens.contains { $0.passThrough == upstream.name } }
    }
}

extension CrossChecks {
    static func checkPassThrough(of tokens: [Entry<Token>], against upstreams: [Upstream]) {
        for token in tokens {
            guard let name = token.value.passThrough else { continue }
            let problem: String
            if token.value.isAnonymous {
                problem =
                    "an anonymous token cannot have pass_through, which would let anyone reach the upstream"
            } else if let upstream = upstreams.first(where: { $0.name == name }) {
                guard upstream.api == .file else { continue }
                problem = "pass_through names \(name.quoted), which is a folder and answers no queries"
            } else {
                let hint = Spelling.nearest(to: name, among: upstreams.map(\.name))
                problem =
                    "pass_through names \(name.quoted), and no upstream has that name"
                    + (hint.map { "; did you mean \($0.quoted)?" } ?? "")
            }
            token.table.report("pass_through", problem)
        }
    }
}
