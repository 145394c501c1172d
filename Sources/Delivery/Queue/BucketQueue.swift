import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// The raw points or the rows of one bucket, as the upstream names it.
///
/// Its lines go in order, one request at a time: first those in side logs, then those in the main log.
final class BucketQueue {
    struct Key: Hashable {
        let stream: Stream
        let bucket: Bucket
    }

    /// What it is waiting for. Only `Scheduler` changes this.
    enum State: Equatable {
        /// Its next step is yet to be decided, or it is empty.
        case idle
        /// For more points, or `flush_interval`.
        case gathering(until: Instant)
        /// For a request slot.
        case ready
        /// For the upstream's answer.
        case sending
        case backingOff(until: Instant)
        /// For one of its token's other queues to finish a search.
        case awaitingSearchSlot
    }

    /// Why its last request failed.
    struct Trouble {
        /// It will not pass by itself.
        var needsFixing: Bool
        /// The upstream takes other buckets, or has said that it is about this one.
        var isBucketsOwn: Bool
        let firstFailedAt: Instant
        var lastFailedAt: Instant
        var backoff = Backoff()
    }

    let key: Key
    /// Orders queues, since a dictionary's order would keep a simulation from repeating.
    let serial: Int
    /// That of the token whose lines started the queue.
    let share: TokenShare
    var state = State.idle
    var backlog: MainLogBacklog
    private(set) var trouble: Trouble?
    private(set) var batch: Batch?

    init(_ key: Key, serial: Int, share: TokenShare) {
        (self.key, self.serial, self.share) = (key, serial, share)
        backlog = MainLogBacklog(chargedTo: share)
    }

    var isHeld: Bool { trouble.map { $0.needsFixing && $0.isBucketsOwn } ?? false }

    /// Other buckets go on while this one does not, so its lines belong in a side log. In an outage every
    /// bucket fails, and copying the backlog would help none.
    var isStuck: Bool {
        trouble.map { $0.isBucketsOwn && ($0.needsFixing || $0.backoff.failures >= 3) } ?? false
    }

    // MARK: Its batch

    func begin(_ batch: Batch) {
        self.batch = batch
        share.memoryBytes += batch.ownMemoryBytes
    }

    /// Nothing is counted until a batch is finished, so it can be abandoned at any moment and made again.
    /// The answer to a request that is in flight then counts for nothing.
    func endBatch() { share.memoryBytes -= batch.take()?.ownMemoryBytes ?? 0 }

    // MARK: Its health

    func recover() { trouble = nil }

    /// `lastSuccessSent` is when the upstream's newest successful request, for any bucket, was sent.
    func fail(
        at now: Instant, needsFixing: Bool, scope: Verdict.Scope, lastSuccessSent: Instant,
        backingOff: (inout Backoff) -> Void
    ) {
        var next =
            trouble ?? Trouble(needsFixing: false, isBucketsOwn: false, firstFailedAt: now, lastFailedAt: now)
        // A passing failure is judged by fresh evidence only, since an outage may have begun since.
        let since = needsFixing ? next.firstFailedAt : next.lastFailedAt
        next.isBucketsOwn = scope == .bucket || lastSuccessSent > since
        (next.needsFixing, next.lastFailedAt) = (needsFixing, now)
        backingOff(&next.backoff)
        trouble = next
    }

    /// After a reload, which may have fixed the cause.
    func resetBackoff() { trouble?.backoff = Backoff() }
}
