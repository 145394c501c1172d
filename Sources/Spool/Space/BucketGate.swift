import WeirLineProtocol

/// Keeps a token from adding to its held or waiting buckets once they have used up their share.
/// Buckets that the upstream is known to take stay open.
struct BucketGate {
    private struct Closed {
        let refusal: SpoolRefusal
        let exceptions: Set<Bucket>
    }

    /// By token, and then by upstream.
    private var closed: [String: [String: Closed]] = [:]

    init(_ upstreams: [UpstreamUsage], limits: SpoolLimits) {
        var heldByToken: [String: Int] = [:]
        let heldBytes = upstreams.reduce(0) { $0 + $1.heldBytes }
        for upstream in upstreams where heldBytes >= limits.heldBytes {
            heldByToken.merge(upstream.tokens.mapValues(\.heldBytes).filter { $1 > 0 }, uniquingKeysWith: +)
        }
        let equalShare = limits.heldBytes / max(heldByToken.count, 1)
        for upstream in upstreams {
            for (token, usage) in upstream.tokens {
                let holdsMost = usage.heldBytes > 0 && heldByToken[token, default: 0] >= equalShare
                let refusal: SpoolRefusal
                if holdsMost, !upstream.dropsOldest {
                    refusal = .bucketHeld
                } else if usage.waitingBuckets >= SpoolLimits.maxWaitingBuckets {
                    refusal = .tooManyBuckets
                } else {
                    continue
                }
                closed[token, default: [:]][upstream.name] = Closed(
                    refusal: refusal, exceptions: upstream.provenBuckets[token] ?? [])
            }
        }
    }

    var refusedTokens: [String: SpoolRefusal] { closed.compactMapValues { $0.values.first?.refusal } }

    func refusal(of route: Route) -> SpoolRefusal? {
        guard !closed.isEmpty, let gates = closed[route.token] else { return nil }
        return route.upstreams.lazy.compactMap { gates[$0] }.first { !$0.exceptions.contains(route.bucket) }?
            .refusal
    }
}
