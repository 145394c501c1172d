import WeirPlatform

/// Decides which queue sends next. Tokens take turns, and so do each token's queues. No call takes longer for
/// there being more queues, apart from the logarithm of a heap.
final class Scheduler {
    /// How many requests are normally in flight. A token that has none may always start one.
    static let maxInFlight = 8
    /// A request that has taken this long gives up its slot, so that hanging buckets delay no others.
    private static let slowRequest = Duration.seconds(1)
    private static let maxInFlightForToken = 32
    /// Each token's searches. A search keeps its batch in memory, decompressed, between requests.
    private static let maxSearches = 4
    /// Each token's retries that fail again, so that thousands of held buckets cost no more than a few.
    private static let retriesPerSecond = 50

    private final class Turns {
        var healthy = Deque<BucketQueue>()
        var failing = Deque<BucketQueue>()
        var isInRotation = false
        var retries = TokenBucket(perSecond: Scheduler.retriesPerSecond)
        /// By the serial of the queue.
        var inFlight: [Int: (sentAt: Instant, isRetry: Bool)] = [:]
        var searching: Set<Int> = []
        var awaitingSearchSlot = Deque<BucketQueue>()
    }

    private var tokens: [String: Turns] = [:]
    /// The tokens that may have a ready queue, in the order of their turns.
    private var rotation = Deque<Turns>()
    /// An entry counts only while its queue's state names the same time.
    private var timers = TimerHeap<BucketQueue>()
    private var sendTimes: [Instant] = []
    /// When a ready queue that had to be passed over may be able to go.
    private var blockedUntil: Instant?

    private func turns(of queue: BucketQueue) -> Turns {
        if let turns = tokens[queue.share.token] { return turns }
        let turns = Turns()
        tokens[queue.share.token] = turns
        return turns
    }

    // MARK: Transitions

    func makeReady(_ queue: BucketQueue) {
        guard queue.state != .ready else { return }
        queue.state = .ready
        let turns = turns(of: queue)
        if queue.trouble == nil { turns.healthy.append(queue) } else { turns.failing.append(queue) }
        if !turns.isInRotation { rotation.append(turns) }
        turns.isInRotation = true
    }

    func gather(_ queue: BucketQueue, until time: Instant) { wait(queue, in: .gathering(until: time), time) }

    func backOff(_ queue: BucketQueue, until time: Instant) {
        wait(queue, in: .backingOff(until: time), time)
    }

    private func wait(_ queue: BucketQueue, in state: BucketQueue.State, _ time: Instant) {
        guard queue.state != state else { return }
        queue.state = state
        timers.insert(queue, at: time)
    }

    /// Takes a queue that is not sending out of whatever it was waiting for.
    func makeIdle(_ queue: BucketQueue) {
        queue.state = .idle
        releaseSearchSlot(of: queue)
    }

    func didSend(_ queue: BucketQueue, at now: Instant) {
        queue.state = .sending
        let (turns, isRetry) = (turns(of: queue), queue.trouble != nil)
        turns.inFlight[queue.serial] = (now, isRetry)
        if isRetry { turns.retries.take(1, at: now) }
        sendTimes.append(now)
    }

    /// Call it once the queue's `trouble` reflects the answer.
    func didFinish(_ queue: BucketQueue) {
        queue.state = .idle
        let turns = turns(of: queue)
        guard let request = turns.inFlight.removeValue(forKey: queue.serial) else { return }
        if let index = sendTimes.firstIndex(of: request.sentAt) { sendTimes.remove(at: index) }
        if request.isRetry, queue.trouble == nil { turns.retries.refund(1) }
    }

    // MARK: Search slots

    /// Without a free slot, the queue waits for one, and this returns false.
    func claimSearchSlot(for queue: BucketQueue) -> Bool {
        let turns = turns(of: queue)
        if turns.searching.count < Self.maxSearches { turns.searching.insert(queue.serial) }
        if turns.searching.contains(queue.serial) { return true }
        queue.state = .awaitingSearchSlot
        turns.awaitingSearchSlot.append(queue)
        return false
    }

    func isSearchSlotWanted(besides queue: BucketQueue) -> Bool {
        !turns(of: queue).awaitingSearchSlot.isEmpty
    }

    func releaseSearchSlot(of queue: BucketQueue) {
        let turns = turns(of: queue)
        guard turns.searching.remove(queue.serial) != nil else { return }
        while let next = turns.awaitingSearchSlot.popFirst() {
            guard next.state == .awaitingSearchSlot else { continue }
            turns.searching.insert(next.serial)
            return makeReady(next)
        }
    }

    // MARK: Choosing

    /// The queue whose turn it is, now idle. Nil if none may send.
    func next(at now: Instant) -> BucketQueue? {
        while let (time, queue) = nextTimer(), time <= now { makeReady(queue) }
        blockedUntil = nil
        for _ in 0..<rotation.count {
            guard let turns = rotation.popFirst() else { break }
            let queue = take(from: turns, at: now)
            turns.isInRotation = !turns.healthy.isEmpty || !turns.failing.isEmpty
            if turns.isInRotation { rotation.append(turns) }
            guard let queue else { continue }
            queue.state = .idle
            return queue
        }
        return nil
    }

    /// After `next` has returned nil: when it may next return a queue, unless an answer comes first.
    func wakeTime() -> Instant? { [nextTimer()?.time, blockedUntil].compactMap { $0 }.min() }

    private func nextTimer() -> (time: Instant, queue: BucketQueue)? {
        while let (time, queue) = timers.first {
            if queue.state == .gathering(until: time) || queue.state == .backingOff(until: time) {
                return (time, queue)
            }
            timers.removeFirst()
        }
        return nil
    }

    private func take(from turns: Turns, at now: Instant) -> BucketQueue? {
        func isRecent(_ sentAt: Instant) -> Bool { now - sentAt < Self.slowRequest }
        func block(until time: Instant?) { blockedUntil = [blockedUntil, time].compactMap { $0 }.min() }
        let recent = turns.inFlight.values.filter { isRecent($0.sentAt) }
        let nextSlow = recent.map { $0.sentAt + Self.slowRequest }.min()
        guard turns.inFlight.count < Self.maxInFlightForToken else { return nil }
        guard recent.isEmpty || sendTimes.count(where: isRecent) < Self.maxInFlight else {
            block(until: nextSlow)
            return nil
        }
        // Retries get up to half of each limit, and the queues that work get the rest.
        if !turns.failing.isEmpty,
            turns.inFlight.values.count(where: \.isRetry) < Self.maxInFlightForToken / 2
        {
            if recent.count(where: \.isRetry) >= Self.maxInFlight / 2 {
                block(until: nextSlow)
            } else if turns.retries.available(1) > now {
                block(until: turns.retries.available(1))
            } else if let queue = Self.popReady(from: &turns.failing) {
                return queue
            }
        }
        return Self.popReady(from: &turns.healthy)
    }

    private static func popReady(from list: inout Deque<BucketQueue>) -> BucketQueue? {
        while let queue = list.popFirst() { if queue.state == .ready { return queue } }
        return nil
    }
}
