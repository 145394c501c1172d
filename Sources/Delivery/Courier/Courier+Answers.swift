import WeirConfig
import WeirHTTPClient
import WeirPlatform
import WeirSpool

/// Acting on what the upstream said.
extension Courier {
    /// Takes the result of a parcel's request. Call `step()` afterwards.
    public func finish(_ parcelID: Int, with result: Result<Reply, NoReply>) {
        guard let (lane, sentAt) = inFlight.removeValue(forKey: parcelID) else { return }
        lane.isInFlight = false
        tally.requestTimes.record(time.now - sentAt)
        let verdict = Verdict(result)
        switch lane.detour.take() {
        case nil:
            act(on: verdict, in: lane)
        case .findingOrganization:
            let id = (try? result.get()).flatMap(organizationID)
            if id != nil {
                lane.detour = .creating(organizationID: id)
            } else {
                lane.creationOutcome = verdict
            }
        case .creating:
            // Whatever came of it, the next write shows whether the bucket is there.
            lane.creationOutcome = verdict
            logger.info(
                "asked an upstream to create a bucket", ["upstream": name, "bucket": lane.key.bucket.name])
        case .checking(let words):
            switch verdict {
            // InfluxDB 3 refuses an empty write, but says that it is for being empty.
            case .stored, .refused:
                lane.batch?.isToBlame = true
                // The lines go once more, since the upstream may have been mended after it refused them.
                goOn(with: lane)
            case .unexplained, .tooLarge:
                hold(lane, "even an empty write is refused: \(words)")
            case .retry, .timedOut, .hold, .noSuchBucket:
                act(on: verdict, in: lane)
            }
        }
    }

    private func act(on verdict: Verdict, in lane: Lane) {
        switch verdict {
        case .stored:
            lane.batch?.stored()
            goOn(with: lane)
        case .unexplained(let refusal) where lane.batch?.isToBlame == false:
            lane.detour = .checking(words: refusal.words)
        case .refused(let refusal), .unexplained(let refusal):
            tally.note(upstream.presentable(refusal.words), at: time.wallNanoseconds)
            lane.batch?.searching { $0.refuse(refusal) }
            goOn(with: lane)
        case .tooLarge(let words):
            guard let batch = lane.batch, batch.currentLineCount > 1 else {
                return act(on: .unexplained(LineRefusal(words: words)), in: lane)
            }
            halveBatches(from: batch.currentBytes)
        case .timedOut(let words):
            // A batch too large for a slow link would otherwise time out for ever.
            if lane.backoff.failures % 4 == 3, let bytes = lane.batch?.currentBytes, bytes > 256 << 10 {
                halveBatches(from: bytes)
            }
            retry(lane, .bucket, words)
        case .retry(let scope, let words, let retryAfter):
            if scope == .upstream { isHeld = false }
            retry(lane, scope, words, after: retryAfter)
        case .hold(.upstream, let words):
            isHeld = true
            retry(lane, .upstream, words)
        case .noSuchBucket where upstream.createBuckets && lane.creationOutcome == nil:
            lane.detour = upstream.api == .v2 ? .findingOrganization : .creating(organizationID: nil)
        case .hold(.bucket, let words), .noSuchBucket(let words):
            hold(lane, words)
        }
    }

    /// The size is forgotten after a while, in case its cause has passed.
    private func halveBatches(from bytes: Int) {
        learntLimit = (min(batchBytes, bytes / 2), until: time.now + .seconds(600))
    }

    /// The upstream is up, and takes this bucket.
    private func goOn(with lane: Lane) {
        if lane.trouble != nil, backoff.failures > 0 || lane.backoff.failures > 1 {
            logger.info(
                "an upstream is taking writes again", ["upstream": name, "bucket": lane.key.bucket.name])
        }
        (lane.trouble, lane.backoff, lane.creationOutcome) = (nil, Backoff(), nil)
        noteUpstreamIsUp()
        lastSuccessSent = max(lastSuccessSent, lane.lastSent)
        // If the disk refuses the dead letters, the batch stays, and is settled at its next turn.
        if lane.batch?.isFinished == true { try? settle(lane) }
    }

    /// A request that left before a `Retry-After` came does not lift it.
    private func noteUpstreamIsUp() {
        if backoff.until <= time.now { (backoff, isHeld) = (Backoff(), false) }
    }

    func retry(
        _ lane: Lane, _ scope: Verdict.Scope, _ words: String, after retryAfter: Duration? = nil
    ) {
        if scope == .upstream {
            backoff.fail(at: time.now, most: upstream.maxBackoff, retryAfter: retryAfter, using: &random)
        } else {
            noteUpstreamIsUp()
        }
        switch lane.trouble {
        case nil: lane.trouble = .failing(at: time.now, isAlone: false)
        case .failing(let last, _): lane.trouble = .failing(at: time.now, isAlone: lastSuccessSent > last)
        case .held: break
        }
        // By the time it answers again, the upstream may refuse everything.
        lane.batch?.isToBlame = false
        // A side log's batch is cheap to read again, and there may be a thousand of them.
        if !lane.sideIDs.isEmpty, lane.batch?.isUntouched == true || sideBatchCount > Self.mostSideBatches / 2
        {
            lane.batch = nil
        }
        delay(lane, words)
    }

    private func hold(_ lane: Lane, _ refusal: String) {
        noteUpstreamIsUp()
        var words = refusal
        if let complaint = lane.creationOutcome?.complaint { words += "; creating it failed: \(complaint)" }
        guard !lane.sideIDs.isEmpty || progress.sides.count < Self.mostSideLogs else {
            lane.batch?.searching { $0.giveUp("too many buckets are held to hold this one: \(words)") }
            return
        }
        (lane.trouble, lane.batch) = (.held, nil)
        delay(lane, "bucket \(lane.key.bucket): \(words)")
    }

    private func delay(_ lane: Lane, _ complaint: String) {
        let words = upstream.presentable(complaint)
        lane.creationOutcome = nil
        lane.backoff.fail(at: time.now, most: upstream.maxBackoff, using: &random)
        tally.retries += 1
        tally.note(words, at: time.wallNanoseconds)
        logger.warn("an upstream is not taking writes", ["upstream": name, "error": words])
    }

    /// Counts a finished batch, and moves past it.
    func settle(_ lane: Lane) throws(SpoolError) {
        guard let batch = lane.batch else { return }
        let letters = batch.letters(at: time.wallNanoseconds)
        try keep(letters.map { ($0.section, upstream.presentable($0.reason)) })
        let refusedPoints = letters.map(\.section).points
        progress.deadLettered += refusedPoints
        progress.delivered += batch.deliveredPoints
        countAsDamaged(batch.sections.points - batch.deliveredPoints - refusedPoints)
        switch batch.source {
        case .waiting:
            lane.removeOldest(batch.sections.count)
        case .sides(let cursors, let lostPoints):
            for (id, cursor) in cursors { advanceSide(id, of: lane, to: cursor) }
            countAsDamaged(lostPoints)
        }
        lane.batch = nil
    }
}
