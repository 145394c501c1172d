import WeirLineProtocol

/// The buckets that an upstream has lately taken from each token. The spool keeps these open to a token whose
/// other buckets have used up its share.
struct ProvenBuckets {
    private static let maxForToken = 256

    private(set) var byToken: [String: Set<Bucket>]
    private var oldestFirst: [String: Deque<Bucket>] = [:]

    init(_ stored: [String: Set<Bucket>]) {
        byToken = stored
        for (token, buckets) in stored {
            for bucket in buckets.sorted() { oldestFirst[token, default: Deque()].append(bucket) }
        }
    }

    mutating func insert(_ bucket: Bucket, of token: String) {
        guard byToken[token]?.contains(bucket) != true else { return }
        byToken[token, default: []].insert(bucket)
        oldestFirst[token, default: Deque()].append(bucket)
        if oldestFirst[token]?.count ?? 0 > Self.maxForToken, let oldest = oldestFirst[token]?.popFirst() {
            remove(oldest, of: token)
        }
    }

    mutating func remove(_ bucket: Bucket, of token: String) {
        if byToken[token]?.contains(bucket) == true { byToken[token]?.remove(bucket) }
    }
}
