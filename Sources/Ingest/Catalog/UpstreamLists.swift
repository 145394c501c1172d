import WeirConfig
import WeirHTTPClient
import WeirPlatform

/// The lists that upstreams last gave. A list stays until a newer one arrives, so an outage changes nothing.
struct UpstreamLists {
    private static let maxBuckets = 10_000
    private static let maxPolicies = 64
    private static let maxPolicyLists = 1024
    private static let maxReplyBytes = 4 << 20
    /// An upstream that hangs would otherwise make every lookup wait for the timeout.
    private static let pauseAfterTimeout = Duration.seconds(10)

    private let pool = TransferPool()
    private var lists: [UpstreamListing.Key: [ListedName]] = [:]
    private var pausedUntil: [String: Instant] = [:]

    subscript(listing: UpstreamListing) -> [ListedName] { lists[listing.key] ?? [] }

    /// Asks for all the lists at once, and returns when each has arrived or failed.
    mutating func refresh(_ listings: [UpstreamListing], time: any TimeSource) {
        var seen = Set<UpstreamListing.Key>()
        let listings = listings.filter { seen.insert($0.key).inserted }
        let deadline = time.now + UpstreamListing.timeout
        pausedUntil = pausedUntil.filter { $0.value > time.now }

        var pagesSoFar: [Int: [ListedName]] = [:]
        for (index, listing) in listings.enumerated() where pausedUntil[listing.upstream.name] == nil {
            if start(listing, offset: 0, id: index) { pagesSoFar[index] = [] }
        }
        while !pagesSoFar.isEmpty {
            for (index, result) in pool.poll(upTo: .seconds(1)) {
                let listing = listings[index]
                if case .failure(let failure) = result, failure.cause == .timeout {
                    pausedUntil[listing.upstream.name] = time.now + Self.pauseAfterTimeout
                }
                let earlier = pagesSoFar.removeValue(forKey: index) ?? []
                guard let page = (try? result.get()).flatMap(listing.page) else { continue }
                let names = earlier + page.names
                if page.isLast || names.count >= Self.maxBuckets || time.now > deadline {
                    store(names, of: listing)
                } else if start(listing, offset: names.count, id: index) {
                    pagesSoFar[index] = names
                }
            }
        }
    }

    mutating func forgetAll(but upstreams: [Upstream]) {
        lists = lists.filter { key, _ in upstreams.contains { $0.name == key.upstream && $0.url == key.url } }
    }

    private func start(_ listing: UpstreamListing, offset: Int, id: Int) -> Bool {
        guard let request = listing.request(offset: offset) else { return false }
        pool.start(Transfer(request, replyLimit: Self.maxReplyBytes), id: id)
        return true
    }

    private mutating func store(_ names: [ListedName], of listing: UpstreamListing) {
        let isBuckets = listing.subject == .buckets
        if !isBuckets, lists.count >= Self.maxPolicyLists, lists[listing.key] == nil, !names.isEmpty,
            let evicted = lists.keys.first(where: { $0.subject != .buckets })
        {
            lists[evicted] = nil
        }
        // Clients may ask about any number of databases that do not exist, so empty lists take no room.
        let kept = names.filter { $0.name.utf8.count <= 255 }.prefix(
            isBuckets ? Self.maxBuckets : Self.maxPolicies)
        lists[listing.key] = kept.isEmpty ? nil : Array(kept)
    }
}
