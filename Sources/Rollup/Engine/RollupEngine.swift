import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// Reads the points log, keeps windows, and writes the rows log.
///
/// It has no thread and never sleeps: the caller calls `step` until the result says to wait. It is
/// deterministic, given the same seed and the same answers from the spool, the store and the clock.
public final class RollupEngine {
    /// When `step` should next be called. It should also be called whenever the spool has changed.
    public enum Wake: Equatable, Sendable {
        case now
        case at(Instant)
        case whenSpoolChanges
    }

    //     closed ──load──→ uncommitted ──commit──→ committed
    //                           ↑                      │
    //                           └──a lane's cycle──────┘
    //
    // A failure of the store leads from any state to `closed`, or to `damaged` and from there to `closed`.
    private enum State {
        case closed
        /// The store is closed, and must be set aside before it is opened again.
        case damaged
        /// Everything in the store is committed. The lanes read points, or wait to go on with their cycles.
        case committed(Session)
        /// The store may hold changes that are not durable, so none of its rows may go to the spool.
        case uncommitted(Session, Lane)

        var session: Session? {
            switch self {
            case .closed, .damaged: nil
            case .committed(let session), .uncommitted(let session, _): session
            }
        }
    }

    /// How far a call of `flush()` has got. It outlasts a failure of the store.
    private enum FlushRequest: Equatable {
        /// Until the rollup's running total of points reaches this.
        case reading(upTo: Int)
        case writingRows
        case appendingRows
    }

    /// Everything that is discarded when the store fails. The log is then read again from the stored bookmark.
    private final class Session {
        let windows: WindowStore
        let lanes: Lanes
        var gate: RowGate

        init(_ windows: WindowStore, spool: RollupHandle, seed: UInt64) {
            self.windows = windows
            lanes = Lanes(windows: windows, spool: spool, seed: seed)
            gate = RowGate(windows: windows, spool: spool)
        }

        func begin(_ plan: FlushPlan, in lane: Lane, isExclusive: Bool = false) {
            lane.cycle = FlushCycle(plan, of: lane, in: lanes, windows: windows, isExclusive: isExclusive)
        }

        func hasUncommittedPoints(in lane: Lane) -> Bool {
            !lane.reader.bookmark.isLevel(with: windows.header[lane: lane.token].bookmark)
        }
    }

    /// A clock that is set back by more than this would leave rows waiting for too long.
    private static var toleratedClockStepNanoseconds: Int64 { 2_000_000_000 }

    private let spool: RollupHandle
    private let store: CheckedStore
    private let time: any TimeSource
    private let limits: RollupLimits
    private let seed: UInt64
    private let logger: Logger

    private var state = State.closed
    private var flushRequest: FlushRequest?
    private var isStopping = false
    private var random: SeededRandom
    private var throttled: Set<String> = []
    private var rowBuckets: RowBuckets?
    private var storeRetry = FailureState()
    private var readRetry = FailureState()
    private var appendRetry = FailureState()
    private var counters = RollupStatus()
    /// The rules that `counters` lists, and their positions there.
    private var listedRules: (generation: RuleGeneration?, places: [UInt64: Int]) = (nil, [:])
    /// How many operations on the store or the spool have failed.
    private(set) var failures = 0

    /// Touches nothing until the first `step` or `open`.
    public init(
        spool: RollupHandle, store: any RollupStore, time: any TimeSource, limits: RollupLimits, seed: UInt64,
        logger: Logger
    ) {
        self.spool = spool
        self.store = CheckedStore(store: store)
        self.time = time
        var limits = limits
        // A batch must fit the room that a full spool keeps for rows.
        limits.rowBatchBytes = min(limits.rowBatchBytes, spool.limits.segmentBytes)
        self.limits = limits
        self.seed = seed
        self.logger = logger
        random = SeededRandom(seed: seed)
        counters.positions = [.init(counted: spool.rollupCursor)]
    }

    /// Loads the state now, and throws if a newer weir wrote it. Any other failure is retried by `step`.
    public func open() throws(StoreError) {
        do {
            if case .closed = state { try load() }
        } catch {
            fail(error)
            if error.isFromNewerVersion { throw error }
        }
    }

    /// Does a bounded amount of work.
    public func step() -> Wake {
        if let time = storeRetry.notBefore, storeRetry.isWaiting(at: self.time.now) { return .at(time) }
        do {
            return try advance()
        } catch {
            fail(error)
            return storeRetry.notBefore.map(Wake.at) ?? .now
        }
    }

    /// Asks for every point accepted so far to be rolled up, and every changed row put in the spool.
    /// That is done when `isFlushing` turns false.
    public func flush() {
        let reader = spool.reader(from: spool.rollupCursor)
        flushRequest = .reading(upTo: reader.cursor.total + reader.backlog)
    }

    public var isFlushing: Bool { flushRequest != nil }

    /// Set while a flush waits only for rows of this token, which has used up its share of the spool.
    var tokenBlockingFlush: String? {
        guard flushRequest == .appendingRows, let session = state.session, session.gate.blockedUntil != nil,
            !session.windows.pendingRows.hasWaiting
        else { return nil }
        return session.windows.deferredRows.tokens.first
    }

    /// Throws if rows that are still to be written would have no upstream, were only these buckets taken.
    public func checkRows(against buckets: RowBuckets) throws(StrandedRowsError) {
        guard let session = state.session else {
            if buckets.includes(rowBuckets?.patterns ?? []) { return }
            throw StrandedRowsError(cannotTell: storeRetry.lastError ?? "the rollup state is not open")
        }
        let stranded: Bucket?
        do { stranded = try buckets.strandedBucket(in: session.windows, spool: spool) } catch {
            throw StrandedRowsError(cannotTell: "\(error)")
        }
        if let stranded { throw StrandedRowsError(bucket: stranded) }
    }

    /// Stores which buckets' rows are taken now, for comparison with the next configuration.
    public func setRowBuckets(_ buckets: RowBuckets) { rowBuckets = buckets }

    /// Stops reading points. The next steps commit what has been read, and then ask to wait.
    public func beginStopping() { isStopping = true }

    /// Closes the store. Points that are not committed are read again by the next engine.
    public func close() {
        if state.session != nil { state = .closed }
        store.store.close()
    }

    public var status: RollupStatus { snapshot.updated(from: spool, now: time.wallNanoseconds) }

    /// The status without the backlog and the lag, which cost more to find.
    var snapshot: RollupStatus {
        var status = counters
        status.lastError = storeRetry.lastError ?? appendRetry.lastError ?? readRetry.lastError
        if let session = state.session {
            status.positions = session.lanes.all.map {
                .init(
                    counted: $0.reader.bookmark.counted,
                    rules: $0.token == nil ? nil : $0.memtable.index.ruleIDs)
            }
            status.lostPoints += session.lanes.all.reduce(0) { $0 + $1.reader.lostPoints }
            status.memoryBytes = session.lanes.memoryBytes
        }
        return status
    }

    private func advance() throws(StoreError) -> Wake {
        switch state {
        case .damaged:
            try store.store.setAside()
            state = .closed
            try load()
        case .closed:
            try load()
        case .committed(let session):
            updateThrottle(in: session)
            if let wake = try appendPendingRows(in: session) { return wake }
            return try takeTurn(in: session)
        case .uncommitted(let session, let lane):
            try advanceCycle(of: lane, in: session)
        }
        return .now
    }

    // MARK: Taking turns

    /// Gives one step to the next lane that has work.
    private func takeTurn(in session: Session) throws(StoreError) -> Wake {
        let lanes = session.lanes
        _ = coordinate(session)
        var times = [
            appendRetry.notBefore,
            session.windows.pendingRows.hasWaiting || isStopping ? nil : session.gate.blockedUntil,
        ]
        for _ in lanes.all.indices {
            let lane = lanes.current
            if lane.cycle != nil {
                try advanceCycle(of: lane, in: session)
                return .now
            }
            switch isStopping ? commitBeforeStopping(lane, in: session) : readAndSchedule(lane, in: session) {
            case .now:
                if lane.cycle == nil { lanes.countStep() }
                return .now
            case .at(let time): times.append(time)
            case .whenSpoolChanges: break
            }
            lanes.passTurn()
        }
        if coordinate(session) { return .now }
        updateThrottle(in: session)
        return (times + [readRetry.notBefore]).compactMap { $0 }.min().map(Wake.at) ?? .whenSpoolChanges
    }

    /// Does what concerns all lanes at once. Returns whether that leaves more to do at once.
    private func coordinate(_ session: Session) -> Bool {
        guard !isStopping else { return false }
        let (lanes, windows, wall) = (session.lanes, session.windows, time.wallNanoseconds)
        var mustWriteEverything = false
        if wall.saturatingAdd(Self.toleratedClockStepNanoseconds) < windows.header.wallTime {
            mustWriteEverything = lanes.all.contains { $0.nextDeadline != nil }
        }
        windows.header.wallTime = wall
        if case .reading(let total) = flushRequest {
            // One lane's points can change another's windows, so with several, all must have merged first.
            let bookmarks =
                lanes.all.count == 1 ? [lanes.main.reader.bookmark] : windows.header.lanes.map(\.bookmark)
            if bookmarks.allSatisfy({ $0.cursor.total >= total }) {
                (mustWriteEverything, flushRequest) = (true, .writingRows)
            }
        }
        for lane in lanes.all where mustWriteEverything { lane.mustWriteEverything = true }
        if flushRequest == .writingRows,
            !lanes.all.contains(where: { $0.mustWriteEverything || $0.cycle?.writesEverything == true })
        {
            flushRequest = .appendingRows
        }
        lanes.reclaimMemory()
        if let rules = lanes.takeAwaitedRules() {
            session.begin(
                FlushPlan(write: .nothing, forget: .nothing, newRules: rules), in: lanes.main,
                isExclusive: true)
        } else if let patterns = rowBuckets?.patterns, patterns != windows.header.rowBuckets,
            lanes.main.cycle == nil
        {
            windows.header.rowBuckets = patterns
            session.begin(.commitOnly, in: lanes.main, isExclusive: true)
        }
        let (hasDeferred, isBlocked) = (
            !windows.deferredRows.bytes.isEmpty, session.gate.isBlocked(at: time.now)
        )
        return
            (!windows.pendingRows.hasWaiting && (hasDeferred ? !isBlocked : flushRequest == .appendingRows))
            || lanes.all.contains {
                $0.cycle != nil || (($0.mustWriteEverything || $0.mustFreeMemory) && !$0.reader.isReplaying)
            }
    }

    private func updateThrottle(in session: Session?) {
        let behind = session?.lanes.tokensToThrottle(now: time.now, wall: time.wallNanoseconds) ?? []
        // New points would take the room that a token's deferred rows are waiting for.
        let tokens = behind.union(session?.windows.deferredRows.tokens ?? [])
        guard tokens != throttled else { return }
        for token in tokens.subtracting(throttled).sorted() {
            let cause =
                behind.contains(token)
                ? "a token is outrunning the rollup"
                : "a token's rollup rows are waiting for its share of the spool"
            logger.warn("\(cause), so it gets 503 until it has caught up", ["token": token])
        }
        throttled = tokens
        spool.throttle(tokens)
    }

    // MARK: Reading points

    private func readAndSchedule(_ lane: Lane, in session: Session) -> Wake {
        let (now, wall) = (time.now, time.wallNanoseconds)
        let pause = read(lane, in: session, wall: wall)
        // While there is a backlog, deadlines are compared with the time at which the last points read were
        // accepted. The wall clock would make every window overdue, and give each a partial row.
        var horizon = min(wall, lane.reader.acceptedUpTo)
        var (isUrgent, heavyToken) = (lane.mustWriteEverything || lane.mustFreeMemory, String?.none)
        lane.awaitedRules = nil
        switch pause {
        case .caughtUp: (horizon, lane.behindSince) = (wall, nil)
        case .budgetSpent: lane.behindSince = lane.behindSince ?? now
        case .memoryFull, .replayed, .otherRules:
            (isUrgent, lane.behindSince) = (true, lane.behindSince ?? now)
        case .heavyToken(let token): (isUrgent, heavyToken) = (true, token)
        case .newRules(let generation, let rules):
            (lane.awaitedRules, lane.behindSince) = ((generation, rules), nil)
            if !lane.memtable.isEmpty { isUrgent = true }
        case nil: break
        }
        if lane.reader.isReplaying {
            // The memtable cannot be merged until it is exactly as it was.
            if case .budgetSpent = pause { return .now }
            guard case .replayed = pause else { return .whenSpoolChanges }
        }
        if case .reading(let total) = flushRequest, lane.reader.bookmark.cursor.total >= total {
            // A lone lane leaves its merge to the cycle that writes the rows.
            if session.lanes.all.count == 1 {
                (isUrgent, lane.mustWriteEverything, flushRequest) = (true, true, .writingRows)
            } else if session.windows.header[lane: lane.token].bookmark.cursor.total < total {
                isUrgent = true
            }
        }

        let work = FlushSchedule.Work(
            deadline: lane.nextDeadline, hasUncommittedPoints: session.hasUncommittedPoints(in: lane),
            spoolWantsSpace: spool.wantsSpace)
        let start = isUrgent ? now : lane.schedule.nextCycle(for: work, now: now, horizon: horizon)
        if let start, start <= now {
            let write = lane.mustWriteEverything ? Cutoff.everything : .dueBy(horizon)
            (lane.mustWriteEverything, lane.mustFreeMemory) = (false, false)
            session.begin(FlushPlan(write: write, forget: .dueBy(horizon), heavyToken: heavyToken), in: lane)
            return .now
        }
        if case .budgetSpent = pause { return .now }
        return FlushSchedule.wakeTime(for: start, now: now).map(Wake.at) ?? .whenSpoolChanges
    }

    /// Nil while the log cannot be read.
    private func read(_ lane: Lane, in session: Session, wall: Int64) -> PointsReader.Pause? {
        if readRetry.isWaiting(at: time.now) { return nil }
        let (memoryBytes, canSplit) = (session.lanes.memoryLimit(of: lane), session.lanes.hasRoomForSideLane)
        do {
            let pause = try lane.reader.read(
                into: &lane.memtable, token: lane.token, canSplit: canSplit && lane.token == nil,
                windows: session.windows, memoryBytes: memoryBytes, now: wall)
            readRetry = FailureState()
            spool.noteRead(upTo: session.lanes.oldestPosition)
            return pause
        } catch {
            logger.error("the rollup cannot read the spool", ["error": "\(error)"])
            failures += 1
            readRetry.failed("\(error)", at: time.now, using: &random)
            return nil
        }
    }

    // MARK: Flushing a memtable

    private func commitBeforeStopping(_ lane: Lane, in session: Session) -> Wake {
        guard !lane.reader.isReplaying,
            lane.reader.bookmark != session.windows.header[lane: lane.token].bookmark
        else { return .whenSpoolChanges }
        session.begin(.commitOnly, in: lane)
        return .now
    }

    private func advanceCycle(of lane: Lane, in session: Session) throws(StoreError) {
        guard let cycle = lane.cycle else { return }
        state = .uncommitted(session, lane)
        let start = time.now
        let outcome = try cycle.advance(now: time.wallNanoseconds)
        cycle.workTime += time.now - start
        guard outcome != .working else { return }
        if outcome == .finished {
            lane.cycle = nil
            if !cycle.isExclusive {
                lane.schedule.cycleEnded(at: time.now, took: cycle.workTime, wasScattered: cycle.wasScattered)
            }
        }
        state = .committed(session)
        session.lanes.passTurn()
        didCommit(in: session)
    }

    private func didCommit(in session: Session) {
        storeRetry = FailureState()
        let (windows, header) = (session.windows, session.windows.header)
        session.lanes.updateDeadlines()
        spool.release(upTo: header.oldestCursor)
        counters.positions = header.lanes.map { .init(counted: $0.bookmark.counted) }
        counters.liveWindows = header.windowCount
        counters.stateBytes = windows.usage.total
        if listedRules.generation != header.generation {
            counters.list(header.rules.all)
            let places = header.rules.all.enumerated().flatMap { place, plan in
                ([plan] + plan.relatives).map { ($0.id, place) }
            }
            listedRules = (header.generation, Dictionary(places) { $1 })
        }
        for lane in session.lanes.all where lane.reader.lostPoints > 0 {
            logger.error(
                "points in damaged spool records are missing from rollups",
                ["points": "\(lane.reader.lostPoints)"])
            counters.lostPoints += lane.reader.lostPoints
            lane.reader.lostPoints = 0
        }
        counters.leftOutSamples += exchange(&windows.leftOutSamples, with: 0)
        report(windows.evictions)
        windows.evictions = Evictions()
    }

    private func report(_ evictions: Evictions) {
        if let (count, owner) = evictions.windows {
            counters.earlyEvictions = RollupStatus.EarlyEvictions(
                count: (counters.earlyEvictions?.count ?? 0) + count, lastAt: time.wallNanoseconds,
                bucket: owner.bucket.name, token: owner.token)
            logger.warn(
                "rollup_state_size is reached, so windows are forgotten early and their later points become supplements",
                ["token": owner.token, "bucket": owner.bucket.name, "windows": "\(count)"])
        }
        if let owner = evictions.forgottenRanges {
            logger.warn(
                "a bucket has too many measurements to track, so new ones may get supplements instead of rows",
                ["token": owner.token, "bucket": owner.bucket.name])
        }
    }

    // MARK: Appending rows

    /// Appends one batch of committed rows to the spool. Nil if this step should do other work instead.
    private func appendPendingRows(in session: Session) throws(StoreError) -> Wake? {
        let windows = session.windows
        guard windows.pendingRows.hasWaiting else {
            if !isStopping, try session.gate.admitRows(now: time.now) { return .now }
            if flushRequest == .appendingRows, windows.deferredRows.bytes.isEmpty { flushRequest = nil }
            return nil
        }
        if let retryAt = appendRetry.notBefore, appendRetry.isWaiting(at: time.now) {
            return windows.pendingRows.waitingBytes >= limits.waitingRowBytes ? .at(retryAt) : nil
        }
        let (sequence, batch) = try windows.pendingRows.oldestWaiting()
        if sequence > spool.lastRowsSequence, !batch.rows.isEmpty {
            if try session.gate.deferRows(in: batch) { return .now }
            let cursor = windows.header.firstUnread
            do {
                try spool.appendRows(batch.rows, sequence: sequence, rollupCursor: cursor)
            } catch {
                logger.error("rollup rows are waiting for the spool", ["error": "\(error)"])
                failures += 1
                appendRetry.failed(
                    "cannot put rollup rows in the spool: \(error)", at: time.now, using: &random)
                return .now
            }
            counters.rows += batch.rows.reduce(0) { $0 + $1.count }
            counters.supplements += batch.counts.values.reduce(0) { $0 + $1.supplements }
            for (rule, count) in batch.counts.values.flatMap(\.rows) {
                if let place = listedRules.places[rule] { counters.rules[place].rows += count }
            }
        }
        appendRetry = FailureState()
        windows.pendingRows.markSent(batch)
        return .now
    }

    // MARK: Loading and failing

    private func load() throws(StoreError) {
        let (windows, isNew) = try WindowStore.load(
            from: store, spool: spool, limits: limits, wasLost: counters.stateLosses > 0, salt: seed,
            now: time.wallNanoseconds)
        if isNew, windows.header.forgottenEverywhere != nil {
            logger.warn(
                "the rollup state is empty; points for earlier windows will be written as supplements")
        }
        let session = Session(windows, spool: spool, seed: seed)
        appendRetry = FailureState()
        // A commit that failed can be visible without being durable, so the loaded state counts as
        // uncommitted until a commit succeeds. This cycle also completes one that was interrupted.
        session.begin(.commitOnly, in: session.lanes.main, isExclusive: true)
        state = .uncommitted(session, session.lanes.main)
    }

    private func fail(_ error: StoreError) {
        close()
        updateThrottle(in: nil)
        logger.error("the rollup state has failed", ["error": error.description])
        failures += 1
        storeRetry.failed(error.description, at: time.now, using: &random)
        if isFlushing { flush() }
        if case .unreadable = error {
            state = .damaged
            counters.stateLosses += 1
        }
    }
}
