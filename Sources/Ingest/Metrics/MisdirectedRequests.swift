import WeirHTTP
import WeirPlatform

extension IngestLoop {
    /// Counts a request that no route takes. A POST with a known secret counts as a failed write of its token,
    /// since it most likely is one, sent to the wrong URL.
    func recordMisdirected(_ head: RequestHead, from peer: IPAddress, as error: RequestError) {
        let table = configuration.table
        let hasSecret = Credentials(head).firstMatch { table.tokenIndex(forSecret: $0.span) } != nil
        let token = hasSecret ? try? configuration.authenticate(head) : nil
        let path = displayedPath(head.path) { table.tokenIndex(forSecret: $0.span) != nil }
        (token?.recorder ?? unauthenticated).record(
            error, from: configuration.trustedProxies.client(of: head, from: peer),
            startedAt: token != nil && head.method == .post ? shared.time.now : nil, route: path)
    }
}

/// A mistyped URL can have a secret in its path, so only short, plain words are shown.
private func displayedPath(_ path: ArraySlice<UInt8>, isSecret: (ArraySlice<UInt8>) -> Bool) -> String {
    let plain = "abcdefghijklmnopqrstuvwxyz0123456789._-".utf8
    let segments = path.split(separator: UInt8(ascii: "/"), maxSplits: 6).map { segment in
        segment.count <= 12 && segment.allSatisfy(plain.contains) && !isSecret(segment) ? segment.text : "…"
    }
    return "/" + segments.joined(separator: "/")
}
