import WeirHTTP
import WeirLineProtocol
import WeirPlatform

/// What the URLs and credentials of a loop's recent writes came to, under one routing table.
///
/// A client sends the same two with every write, and working out their route, token, bucket and parameters
/// costs more than the line or two that many writes hold.
struct RecentTargets {
    private final class Entry {
        let hash: UInt64
        let url: [UInt8]
        let authorization: [UInt8]
        let target: WriteTarget

        init(hash: UInt64, url: [UInt8], authorization: [UInt8], target: WriteTarget) {
            (self.hash, self.url, self.authorization, self.target) = (hash, url, authorization, target)
        }
    }

    private static let slots = 512
    private static let longestKey = 1 << 10

    /// Nothing is compared until a hash with this seed matches, so the time that a lookup takes says
    /// nothing of how near a guess at a secret was.
    private let seed = UInt64.random(in: .min ... .max)
    private var entries = [Entry?](repeating: nil, count: slots)

    func target(of head: RequestHead) -> WriteTarget? {
        let url = head.target
        let authorization = head.value(of: "authorization")
        let hash = hash(url, authorization)
        guard let entry = entries[Self.slot(for: hash)], entry.hash == hash else { return nil }
        let (knownURL, knownAuthorization) = (entry.url, entry.authorization)
        return url.equals(knownURL.span) && authorization.equals(knownAuthorization.span) ? entry.target : nil
    }

    /// `target` must follow from the head's URL and its first `Authorization` header alone.
    mutating func remember(_ target: WriteTarget, for head: RequestHead) {
        let url = head.target
        let authorization = head.value(of: "authorization")
        guard url.count + authorization.count <= Self.longestKey else { return }
        let hash = hash(url, authorization)
        entries[Self.slot(for: hash)] = Entry(
            hash: hash, url: Array(url), authorization: Array(authorization), target: target)
    }

    private func hash(_ url: Span<UInt8>, _ authorization: Span<UInt8>) -> UInt64 {
        hash64(url, seed: hash64(authorization, seed: seed))
    }

    private static func slot(for hash: UInt64) -> Int { Int(hash % UInt64(slots)) }
}
