import WeirHTTP
import WeirLineProtocol
import WeirPlatform

/// The targets of a loop's recent writes, by URL, `Authorization` and `Content-Type`.
///
/// A client sends the same three with every write, and resolving them costs more than the line or two
/// that many writes hold.
struct WriteTargetCache {
    private final class Entry {
        let hash: UInt64
        let target: WriteTarget
        private let url: [UInt8]
        private let authorization: [UInt8]
        private let contentType: [UInt8]

        init(_ head: RequestHead, hash: UInt64, target: WriteTarget) {
            (self.hash, self.target) = (hash, target)
            url = Array(head.target)
            authorization = Array(head.value(of: "authorization"))
            contentType = Array(head.value(of: "content-type"))
        }

        func matches(url: Span<UInt8>, authorization: Span<UInt8>, contentType: Span<UInt8>) -> Bool {
            let known = (url: self.url, authorization: self.authorization, contentType: self.contentType)
            return url.equals(known.url.span) && authorization.equals(known.authorization.span)
                && contentType.equals(known.contentType.span)
        }
    }

    private static let slots = 512
    private static let maxKeyBytes = 1 << 10

    /// Nothing is compared until a hash with this seed matches, so the time that a lookup takes does not
    /// reveal how close a guessed secret was.
    private let seed = UInt64.random(in: .min ... .max)
    private var entries = [Entry?](repeating: nil, count: slots)

    func target(of head: RequestHead) -> WriteTarget? {
        let url = head.target
        let authorization = head.value(of: "authorization")
        let contentType = head.value(of: "content-type")
        let hash = hash(url, authorization, contentType)
        guard let entry = entries[Self.slot(for: hash)], entry.hash == hash,
            entry.matches(url: url, authorization: authorization, contentType: contentType)
        else { return nil }
        return entry.target
    }

    /// `target` must depend on nothing but the head's URL and the first of each of the two headers.
    mutating func insert(_ target: WriteTarget, for head: RequestHead) {
        let url = head.target
        let authorization = head.value(of: "authorization")
        let contentType = head.value(of: "content-type")
        guard url.count + authorization.count + contentType.count <= Self.maxKeyBytes else { return }
        let hash = hash(url, authorization, contentType)
        entries[Self.slot(for: hash)] = Entry(head, hash: hash, target: target)
    }

    /// The content type's length is enough to keep the few types in use from evicting each other.
    private func hash(_ url: Span<UInt8>, _ authorization: Span<UInt8>, _ contentType: Span<UInt8>) -> UInt64
    {
        hash64(url, seed: hash64(authorization, seed: seed) &+ UInt64(contentType.count))
    }

    private static func slot(for hash: UInt64) -> Int { Int(hash % UInt64(slots)) }
}
