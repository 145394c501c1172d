import WeirLineProtocol
import WeirRouting
import WeirSpool

/// An upstream's queues that have anything pending, and the tokens that they belong to.
final class QueueTable {
    /// Gives the upstream's name for each client's bucket.
    var route: UpstreamRoute
    private var queues: [BucketQueue.Key: BucketQueue] = [:]
    private var shares: [String: TokenShare] = [:]
    private var nextSerial = 0
    /// The tokens that have a queue.
    private(set) var activeTokenCount = 0

    init(route: UpstreamRoute) { self.route = route }

    var count: Int { queues.count }
    /// Oldest first. This takes time for each queue, so no request or point may need it.
    var all: [BucketQueue] { queues.values.sorted { $0.serial < $1.serial } }

    func key(of bucket: Bucket, in stream: Stream) -> BucketQueue.Key {
        BucketQueue.Key(stream: stream, bucket: route.mapped(bucket))
    }

    subscript(key: BucketQueue.Key) -> BucketQueue? { queues[key] }

    /// Creates it if need be.
    func queue(for source: Source, in stream: Stream) -> BucketQueue {
        let key = key(of: source.bucket, in: stream)
        if let queue = queues[key] { return queue }
        let share = shares[source.token] ?? TokenShare(token: source.token)
        let queue = BucketQueue(key, serial: nextSerial, share: share)
        (shares[source.token], queues[key]) = (share, queue)
        nextSerial += 1
        if share.queueCount == 0 { activeTokenCount += 1 }
        share.queueCount += 1
        return queue
    }

    func remove(_ queue: BucketQueue) {
        guard queues[queue.key] === queue else { return }
        queues[queue.key] = nil
        queue.share.queueCount -= 1
        if queue.share.queueCount == 0 { activeTokenCount -= 1 }
    }

    func forgetLearnedLimits() { for share in shares.values { share.learnedLimit = nil } }
}
