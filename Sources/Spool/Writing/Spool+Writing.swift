import WeirCompression
import WeirLineProtocol
import WeirPlatform

extension Spool {
    private static let probeInterval = Duration.seconds(1)
    /// Damage to a record costs all of it, so it stays small unless one request is larger.
    public var groupTextBytes: Int { min(limits.segmentBytes, 2 << 20) }

    /// Queues requests and returns at once. `completion` gets their outcomes, in order, on the
    /// writer's thread, once those that are stored are synced.
    public func submit(_ submissions: [Submission], completion: @escaping @Sendable ([WriteOutcome]) -> Void)
    {
        let isQueued = queue.withLock { queue in
            guard !queue.isClosed, !submissions.isEmpty else { return false }
            queue.tickets.append(WriteQueue.Ticket(submissions, completion: completion))
            return true
        }
        guard isQueued else { return completion(submissions.map { _ in .refused(.stopping) }) }
        writerSignal.notify()
    }

    /// As `submit`, but blocks until they are answered.
    public func store(_ submissions: [Submission]) -> [WriteOutcome] {
        waitForResult { submit(submissions, completion: $0) }
    }

    /// Refuses writes from now on. Those that wait are still stored.
    public func close() { queue.withLock { $0.isClosed = true } }

    /// Stores the oldest waiting requests with one sync, and answers them. Returns how long to wait
    /// before the next call; nil means until more are submitted.
    @discardableResult
    public func commitWaiting() -> Duration? {
        let (submissions, textBytes) = queue.withLock { $0.oldest(upTo: groupTextBytes) }
        guard !submissions.isEmpty else { return probeFailedDisk() }
        let start = time.now
        guard let outcomes = writer.withLock({ store(submissions, textBytes: textBytes, with: $0) }) else {
            return .milliseconds(20)
        }
        let answered = queue.withLock { queue in
            queue.pace.noteCommit(ofRequests: submissions.reduce(0) { $0 + $1.requests }, begunAt: start)
            return queue.answer(outcomes)
        }
        for ticket in answered { ticket.completion(ticket.outcomes) }
        return .zero
    }

    /// How long to let more requests gather before the next `commitWaiting`.
    var pauseBeforeCommit: Duration { max(queue.withLock { $0.pace.next } - time.now, .zero) }

    /// Nil if they should wait for room.
    private func store(_ submissions: [Submission], textBytes: Int, with deflater: Deflater)
        -> [WriteOutcome]?
    {
        // Even a repeat is not answered from a record that may not be synced.
        guard (try? confirmEarlierWork()) != nil else {
            return submissions.map { _ in .refused(.diskFailing) }
        }
        let now = time.wallNanoseconds
        let group = WriteGroup(
            submissions, textBytes: textBytes, gate: gate(nowSeconds: StoredKey.seconds(now)))
        guard group.needsRecord else { return group.outcomes(refusal: nil) }

        let record = group.record(acceptedAt: now, with: deflater)
        let draft = points.draft([record])
        switch claimRoom(for: draft.size) {
        case .later: return nil
        case .never(let refusal): return group.outcomes(refusal: refusal)
        case .now: return group.outcomes(refusal: append(record, draft) ? nil : .diskFailing)
        }
    }

    /// Nothing is appended after a record, or for a configuration, that a crash could take away.
    func confirmEarlierWork() throws(FileError) {
        guard !state.withLock({ $0.isConfigurationDurable }) else { return }
        try checkpoint()
    }

    private func gate(nowSeconds: UInt32) -> WriteGroup.Gate {
        state.withLock { state in
            var blocked: [String: Set<Bucket>] = [:]
            for upstream in state.upstreams
            where state.sideBytes >= limits.maxBytes / 2 && !upstream.dropsOldest {
                blocked[upstream.name] = Set(
                    state.checkpoint.upstreams[upstream.name]?.sides.map(\.bucket) ?? [])
            }
            return WriteGroup.Gate(upstreams: state.upstreams.map(\.name), blockedBuckets: blocked) {
                [keys] in
                keys.earlier(than: $0, nowSeconds: nowSeconds)
            }
        }
    }

    private enum Room {
        case now, later
        case never(Refusal)
    }

    private func claimRoom(for bytes: Int) -> Room {
        guard bytes <= min(limits.writableBytes, 1 << 30) else { return .never(.tooLarge) }
        let room = state.withLock { state -> Room in
            guard state.freeBytes >= limits.minFreeBytes else { return .never(.diskLow) }
            guard usedBytes(state) + bytes > limits.writableBytes else {
                (state.wantedBytes, state.shortOfRoomSince) = (0, nil)
                return .now
            }
            state.wantedBytes = bytes
            if isRoomComingSoon(&state) { return .later }
            // One outsize write must not make the spool look full to everybody else.
            state.wantedBytes = min(bytes, limits.maxBytes / 16)
            return .never(.spoolFull)
        }
        if case .later = room { housekeeperSignal.notify() }
        if case .never(let refusal) = room { logger.warn("refusing writes", ["cause": refusal.message]) }
        return room
    }

    private func append(_ record: Record, _ draft: Log.Draft) -> Bool {
        let start = time.now
        do throws(FileError) {
            try keys.remember(record.keys, at: draft.start) { () throws(FileError) in try points.append(draft)
            }
        } catch {
            logger.error("cannot write to the spool", ["error": error.description])
            state.withLock { $0.writeError = error }
            return false
        }
        let took = time.now - start
        let hadFailed = state.withLock { state in
            state.syncTimes.record(took)
            state.freeBytes -= draft.size
            return state.writeError.take() != nil
        }
        if hadFailed { logger.info("the spool's disk is taking writes again") }
        wakeWatchers { consumer in record.sections.contains { $0.consumers.contains(consumer) } }
        return true
    }

    /// A load balancer sends no writes to a replica that is not ready, so a failed disk is tried with
    /// empty records until it works again.
    private func probeFailedDisk() -> Duration? {
        guard state.withLock({ $0.writeError != nil }) else { return nil }
        let now = time.now
        let isDue = queue.withLock { queue in
            guard now >= queue.nextProbe else { return false }
            queue.nextProbe = now + Self.probeInterval
            return true
        }
        if isDue {
            writer.withLock { _ in
                let record = Record(acceptedAt: time.wallNanoseconds)
                if (try? confirmEarlierWork()) != nil { _ = append(record, points.draft([record])) }
            }
        }
        return Self.probeInterval
    }
}
