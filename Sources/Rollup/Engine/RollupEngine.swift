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

    //     closed ──load──→ uncommitted ──last commit──→ reading
    //                        ↑     │ other commit          │
    //                        │     ↓                       │ a cycle is due
    //                       committed ←────────────────────┘
    //
    // A failure of the store leads from any state to `closed`, or to `damaged` and from there to `closed`.
    private enum State {
        case closed
        /// The store is closed, and must be set aside before it is opened again.
        case damaged
        /// Points are being added to the memtable. Everything in the store is committed.
        case reading(Session)
        /// A flush cycle has more to do, but everything in the store is committed.
        case committed(Session, FlushCycle)
        /// The store may hold changes that are not durable, so none of its rows may go to the spool.
        case uncommitted(Session, FlushCycle)

        var session: Session? {
            switch self {
            case .closed, .damaged: nil
            case .reading(let session), .committed(let session, _), .uncommitted(let session, _): session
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
        var reader: PointsReader
        var memtable: Memtable
        var committed: StateHeader
        var committedLostPoints = 0
        /// The wall clock's last reading, to notice when it has been set back.
        var wallTime: Int64

        init(_ windows: WindowStore, spool: RollupHandle, seed: UInt64) {
            self.windows = windows
            committed = windows.header
            wallTime = windows.header.wallTime
            reader = PointsReader(spool, from: windows.header.bookmark)
            memtable = Memtable(seed: seed)
        }

        /// The earliest wall time at which a row may be due, or a window may expire.
        var nextDeadline: Int64? { [memtable.earliestDueTime, windows.nextDeadline].compactMap { $0 }.min() }

        var hasUncommittedPoints: Bool {
            reader.bookmark.cursor.total != committed.bookmark.cursor.total
                || reader.bookmark.inside != committed.bookmark.inside
        }

        func beginCycle(_ plan: FlushPlan) -> FlushCycle {
            windows.header.bookmark = reader.bookmark
            windows.header.wallTime = wallTime
            return FlushCycle(plan, memtable: memtable, windows: windows)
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
    private var schedule: FlushSchedule
    private var storeRetry = Retry()
    private var readRetry = Retry()
    private var appendRetry = Retry()
    private var counters = RollupStatus()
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
        self.limits = limits
        self.seed = seed
        self.logger = logger
        schedule = FlushSchedule(commitInterval: limits.commitInterval)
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
            status.positions = [.init(counted: session.reader.bookmark.counted)]
            status.lostPoints += session.reader.lostPoints - session.committedLostPoints
            status.memoryBytes = session.memtable.usedBytes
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
        case .reading(let session):
            if let wake = try appendPendingRows(in: session) { return wake }
            return isStopping ? commitBeforeStopping(in: session) : readAndSchedule(in: session)
        case .committed(let session, let cycle):
            if let wake = try appendPendingRows(in: session) { return wake }
            try advance(cycle, in: session)
        case .uncommitted(let session, let cycle):
            try advance(cycle, in: session)
        }
        return .now
    }

    // MARK: Reading points

    private func readAndSchedule(in session: Session) -> Wake {
        let (now, wall) = (time.now, time.wallNanoseconds)
        let pause = read(in: session, wall: wall)
        // While there is a backlog, deadlines are compared with the time at which the last points read were
        // accepted. The wall clock would make every window overdue, and give each a partial row.
        var horizon = min(wall, session.reader.acceptedUpTo)
        if case .caughtUp = pause { horizon = wall }
        var plan = FlushPlan(write: .dueBy(horizon), forget: .dueBy(horizon))

        var isUrgent = false
        if case .memoryFull = pause { isUrgent = true }
        if case .newRules(let generation, let rules) = pause {
            (isUrgent, plan.newRules) = (true, (generation, rules))
        }
        let wasClockSetBack = wall.saturatingAdd(Self.toleratedClockStepNanoseconds) < session.wallTime
        session.wallTime = wall
        if wasClockSetBack, session.nextDeadline != nil { (isUrgent, plan.write) = (true, .everything) }
        if case .reading(let total) = flushRequest, session.reader.bookmark.cursor.total >= total {
            (isUrgent, plan.write, flushRequest) = (true, .everything, .writingRows)
        }
        if isUrgent { return begin(plan, in: session) }

        let work = FlushSchedule.Work(
            deadline: session.nextDeadline, hasUncommittedPoints: session.hasUncommittedPoints,
            spoolWantsSpace: spool.wantsSpace)
        let start = schedule.nextCycle(for: work, now: now, horizon: horizon)
        if let start, start <= now { return begin(plan, in: session) }
        if case .budgetSpent = pause { return .now }
        let times = [
            FlushSchedule.wakeTime(for: start, now: now), appendRetry.notBefore, readRetry.notBefore,
        ]
        return times.compactMap { $0 }.min().map(Wake.at) ?? .whenSpoolChanges
    }

    /// Nil while the log cannot be read.
    private func read(in session: Session, wall: Int64) -> PointsReader.Pause? {
        if readRetry.isWaiting(at: time.now) { return nil }
        do {
            let pause = try session.reader.read(
                into: &session.memtable, header: session.windows.header, limits: limits, now: wall)
            readRetry = Retry()
            return pause
        } catch {
            logger.error("the rollup cannot read the spool", ["error": "\(error)"])
            failures += 1
            readRetry.failed("\(error)", at: time.now)
            return nil
        }
    }

    // MARK: Flushing the memtable

    private func commitBeforeStopping(in session: Session) -> Wake {
        guard session.reader.bookmark != session.committed.bookmark else { return .whenSpoolChanges }
        return begin(.commitOnly, in: session)
    }

    private func begin(_ plan: FlushPlan, in session: Session) -> Wake {
        state = .committed(session, session.beginCycle(plan))
        return .now
    }

    private func advance(_ cycle: FlushCycle, in session: Session) throws(StoreError) {
        let start = time.now
        let outcome = try cycle.advance(memtable: session.memtable, now: time.wallNanoseconds)
        cycle.workTime += time.now - start
        switch outcome {
        case .working:
            state = .uncommitted(session, cycle)
        case .committed:
            state = .committed(session, cycle)
            didCommit(in: session)
        case .finished:
            state = .reading(session)
            didCommit(in: session)
            schedule.cycleEnded(at: time.now, took: cycle.workTime)
            if flushRequest == .writingRows { flushRequest = .appendingRows }
        }
    }

    private func didCommit(in session: Session) {
        session.memtable.removeAll(keepingIndexUpTo: limits.memoryBytes / 8)
        storeRetry = Retry()
        let header = session.windows.header
        session.committed = header
        spool.release(upTo: header.bookmark.cursor)
        counters.positions = [.init(counted: header.bookmark.counted)]
        counters.liveWindows = header.windowCount
        counters.stateBytes = header.windowBytes
        let lost = session.reader.lostPoints - session.committedLostPoints
        session.committedLostPoints += lost
        counters.lostPoints += lost
        if lost > 0 {
            logger.error("points in damaged spool records are missing from rollups", ["points": "\(lost)"])
        }
    }

    // MARK: Appending rows

    /// Appends one batch of committed rows to the spool. Nil if this step should do other work instead.
    private func appendPendingRows(in session: Session) throws(StoreError) -> Wake? {
        let windows = session.windows
        guard windows.pendingRows.hasWaiting else {
            if flushRequest == .appendingRows { flushRequest = nil }
            return nil
        }
        if let retryAt = appendRetry.notBefore, appendRetry.isWaiting(at: time.now) {
            return windows.pendingRows.waitingBytes >= limits.waitingRowBytes ? .at(retryAt) : nil
        }
        let (sequence, batch) = try windows.pendingRows.oldestWaiting()
        if sequence > spool.lastRowsSequence {
            let cursor = session.committed.bookmark.firstUnread
            do {
                try spool.appendRows(batch.rows, sequence: sequence, rollupCursor: cursor)
            } catch {
                logger.error("rollup rows are waiting for the spool", ["error": "\(error)"])
                failures += 1
                appendRetry.failed("cannot put rollup rows in the spool: \(error)", at: time.now)
                return .now
            }
            counters.rows += batch.rows.reduce(0) { $0 + $1.count }
            counters.supplements += batch.supplements
        }
        appendRetry = Retry()
        windows.pendingRows.markSent(batch)
        return .now
    }

    // MARK: Loading and failing

    private func load() throws(StoreError) {
        let (windows, isNew) = try WindowStore.load(
            from: store, spool: spool, limits: limits, wasLost: counters.stateLosses > 0, salt: seed,
            now: time.wallNanoseconds)
        if isNew, windows.header.forgotten.everywhere != nil {
            logger.warn(
                "the rollup state is empty; points for earlier windows will be written as supplements")
        }
        let session = Session(windows, spool: spool, seed: seed)
        appendRetry = Retry()
        // A commit that failed can be visible without being durable, so the loaded state counts as
        // uncommitted until a commit succeeds. This cycle also completes one that was interrupted.
        state = .uncommitted(session, session.beginCycle(.commitOnly))
    }

    private func fail(_ error: StoreError) {
        close()
        logger.error("the rollup state has failed", ["error": error.description])
        failures += 1
        storeRetry.failed(error.description, at: time.now)
        if isFlushing { flush() }
        if case .unreadable = error {
            state = .damaged
            counters.stateLosses += 1
        }
    }
}
