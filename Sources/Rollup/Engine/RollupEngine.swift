import WeirPlatform
import WeirSpool

/// Reads the points log, keeps windows, and writes the rows log.
///
/// It has no thread and never sleeps: the caller calls `step` until that says to wait. Given the same
/// seed and the same answers from spool, store and clock, it does exactly the same.
public final class RollupEngine {
    /// When `step` should next be called. It should also be called whenever the spool has changed.
    public enum Wake: Equatable, Sendable {
        case now
        case at(Instant)
        case whenSpoolChanges
    }

    private enum Flush: Equatable {
        /// Until the rollup's running total of points reaches this.
        case reading(upTo: Int)
        case writing
        case sending
    }

    /// All that is dropped when the store fails. The log is then read again from the stored bookmark.
    private final class Session {
        let state: WindowStore
        var feed: PointsReader
        var memtable: Memtable
        var round: FlushCycle?
        var roundTook = Duration.zero
        /// Every change to the store is committed, so its rows may go to the spool.
        var isCommitted = true
        var committed: StateHeader
        var committedLostPoints = 0

        init(_ state: WindowStore, spool: Spool, seed: UInt64) {
            self.state = state
            committed = state.header
            feed = PointsReader(spool, from: state.header.bookmark)
            memtable = Memtable(seed: seed)
        }
    }

    /// A clock set back by more than this would leave rows waiting for too long.
    private static var toleratedClockStep: Int64 { 2_000_000_000 }

    private let spool: Spool
    private let store: CheckedStore
    private let time: any TimeSource
    private let limits: RollupLimits
    private let seed: UInt64
    private let logger: Logger

    private var session: Session?
    private var schedule: FlushSchedule
    private var storeRetry = Retry()
    private var readRetry = Retry()
    private var appendRetry = Retry()
    private var flushStage: Flush?
    private var isStopping = false
    private var mustSetAside = false
    private var latestWallTime = Int64.min
    private var counters = RollupStatus()
    /// Attempts on the store or the spool that have failed.
    private(set) var failures = 0

    /// Touches nothing until the first `step` or `open`.
    public init(
        spool: Spool, store: any RollupStore, time: any TimeSource, limits: RollupLimits, seed: UInt64,
        logger: Logger
    ) {
        self.spool = spool
        self.store = CheckedStore(store: store)
        self.time = time
        self.limits = limits
        self.seed = seed
        self.logger = logger
        schedule = FlushSchedule(commitInterval: limits.commitInterval)
        counters.counted = spool.rollupCursor
    }

    /// Loads the state at once, to refuse a newer format. Any other failure is left for `step` to retry.
    public func open() throws(StoreError) {
        do {
            if session == nil { try load() }
        } catch {
            fail(error)
            if case .newerFormat = error { throw error }
        }
    }

    /// Does a bounded batch of work.
    public func step() -> Wake {
        if let time = storeRetry.notBefore, storeRetry.isWaiting(at: self.time.now) { return .at(time) }
        do {
            guard let session else {
                try load()
                return .now
            }
            return try work(in: session)
        } catch {
            fail(error)
            return storeRetry.notBefore.map(Wake.at) ?? .now
        }
    }

    /// Asks for every point accepted so far to be rolled up, and every changed row put in the spool.
    /// That is done when `isFlushing` turns false.
    public func flush() {
        let status = status
        flushStage = .reading(upTo: status.counted.total + status.backlog)
    }

    public var isFlushing: Bool { flushStage != nil }

    /// Reads no more. The next steps commit what has been read, and then return something other than `.now`.
    public func beginStopping() { isStopping = true }

    /// Lets go of the store. What is not committed is read again by the next engine.
    public func close() {
        session = nil
        store.store.close()
    }

    public var status: RollupStatus {
        var status = counters
        status.lastError = storeRetry.lastError ?? appendRetry.lastError ?? readRetry.lastError
        if let session {
            status.counted = session.feed.bookmark.cursor
            status.counted.total += session.feed.bookmark.points
            status.lostPoints += session.feed.lostPoints - session.committedLostPoints
            status.memoryBytes = session.memtable.usedBytes
        }
        return status.updated(from: spool)
    }

    // MARK: Steps

    private func work(in session: Session) throws(StoreError) -> Wake {
        let pendingRows = (
            hasWaiting: session.state.pendingRows.hasWaiting, bytes: session.state.pendingRows.waitingBytes
        )
        if session.isCommitted, pendingRows.hasWaiting {
            guard let retryAt = appendRetry.notBefore, appendRetry.isWaiting(at: time.now) else {
                try sendPiece(of: session.state, cursor: session.committed.bookmark.firstUnread)
                return .now
            }
            if pendingRows.bytes >= limits.waitingRowBytes { return .at(retryAt) }
        }
        if flushStage == .sending, !pendingRows.hasWaiting { flushStage = nil }
        if session.round != nil {
            try advanceRound(in: session)
            return .now
        }
        if isStopping {
            guard session.feed.bookmark != session.committed.bookmark else { return .whenSpoolChanges }
            return begin(FlushCycle.FlushPlan(writeUpTo: .min, forgetUpTo: .min), in: session)
        }
        return readAndSchedule(in: session)
    }

    private func readAndSchedule(in session: Session) -> Wake {
        let (now, wall) = (time.now, time.wallNanoseconds)
        let pause = read(in: session, wall: wall)
        // Behind the log, time is that of the points last read. So a backlog gives the rows that the
        // points would have given as they came, and not a partial row for every window.
        var horizon = min(wall, session.feed.acceptedUpTo)
        if case .caughtUp = pause { horizon = wall }
        var orders = FlushCycle.FlushPlan(writeUpTo: horizon, forgetUpTo: horizon)

        var isUrgent = false
        if case .memoryFull = pause { isUrgent = true }
        if case .newRules(let generation, let plans) = pause {
            (isUrgent, orders.newRules) = (true, (generation, plans))
        }
        if wall.saturatingAdd(Self.toleratedClockStep) < latestWallTime,
            session.memtable.earliestDueTime ?? session.state.nextDeadline != nil
        {
            (isUrgent, orders.writeUpTo) = (true, .max)
        }
        latestWallTime = wall
        if case .reading(let total) = flushStage, session.feed.bookmark.cursor.total >= total {
            (isUrgent, orders.writeUpTo, flushStage) = (true, .max, .writing)
        }
        if isUrgent { return begin(orders, in: session) }

        let work = FlushSchedule.Work(
            deadline: [session.memtable.earliestDueTime, session.state.nextDeadline].compactMap { $0 }
                .min(),
            hasUncommittedPoints: session.feed.bookmark.cursor.total
                != session.committed.bookmark.cursor.total
                || session.feed.bookmark.inside != session.committed.bookmark.inside,
            spoolWantsSpace: spool.wantsSpace)
        let round = schedule.nextRound(for: work, now: now, horizon: horizon)
        if let round, round <= now { return begin(orders, in: session) }
        if case .budgetSpent = pause { return .now }
        let times = [
            FlushSchedule.wakeTime(for: round, now: now), appendRetry.notBefore, readRetry.notBefore,
        ]
        return times.compactMap { $0 }.min().map(Wake.at) ?? .whenSpoolChanges
    }

    /// Nil while the log cannot be read.
    private func read(in session: Session, wall: Int64) -> PointsReader.Pause? {
        if readRetry.isWaiting(at: time.now) { return nil }
        do {
            let pause = try session.feed.read(
                into: &session.memtable, header: session.state.header, limits: limits, now: wall)
            readRetry = Retry()
            return pause
        } catch {
            logger.error("the rollup cannot read the spool", ["error": error.description])
            failures += 1
            readRetry.failed(error.description, at: time.now)
            return nil
        }
    }

    private func begin(_ orders: FlushCycle.FlushPlan, in session: Session) -> Wake {
        session.state.header.bookmark = session.feed.bookmark
        session.round = FlushCycle(orders, memtable: session.memtable, state: session.state)
        session.roundTook = .zero
        return .now
    }

    private func advanceRound(in session: Session) throws(StoreError) {
        let (start, wall) = (time.now, time.wallNanoseconds)
        session.isCommitted = false
        session.state.header.wallTime = latestWallTime
        let progress = try session.round?.advance(state: session.state, memtable: session.memtable, now: wall)
        session.roundTook += time.now - start
        if progress == .working { return }

        session.isCommitted = true
        session.memtable.removeAll(keepingIndexUpTo: limits.memoryBytes / 8)
        storeRetry = Retry()
        noteCommitted(in: session)
        guard progress == .finished else { return }
        session.round = nil
        schedule.roundEnded(at: time.now, took: session.roundTook)
        if flushStage == .writing { flushStage = .sending }
    }

    private func noteCommitted(in session: Session) {
        let header = session.state.header
        session.committed = header
        spool.releaseForRollup(upTo: header.bookmark.cursor)
        counters.counted = header.bookmark.cursor
        counters.counted.total += header.bookmark.points
        counters.liveWindows = header.windowCount
        counters.stateBytes = header.windowBytes
        let lost = session.feed.lostPoints - session.committedLostPoints
        session.committedLostPoints += lost
        counters.lostPoints += lost
        if lost > 0 { logger.error("damage kept points out of their rollups", ["points": "\(lost)"]) }
    }

    private func sendPiece(of state: WindowStore, cursor: Cursor) throws(StoreError) {
        let (sequence, batch) = try state.pendingRows.oldestWaiting()
        if sequence > spool.lastRowsSequence {
            do {
                try spool.appendRows(batch.rows, sequence: sequence, rollupCursor: cursor)
            } catch {
                logger.error("rollup rows are waiting for the spool", ["error": "\(error)"])
                failures += 1
                return appendRetry.failed("cannot put rollup rows in the spool: \(error)", at: time.now)
            }
            counters.rows += batch.rows.reduce(0) { $0 + $1.count }
            counters.supplements += batch.supplements
        }
        appendRetry = Retry()
        state.pendingRows.markSent(batch)
    }

    // MARK: Loading and failing

    private func load() throws(StoreError) {
        if mustSetAside { try store.store.setAside() }
        mustSetAside = false
        let wall = time.wallNanoseconds
        let (state, isNew) = try WindowStore.load(
            from: store, spool: spool, limits: limits, wasLost: counters.stateLosses > 0, salt: seed,
            now: wall)
        if isNew, state.header.forgotten.everywhere != nil {
            logger.warn("the rollup state starts anew; points of earlier windows will make supplements")
        }
        let session = Session(state, spool: spool, seed: seed)
        self.session = session
        latestWallTime = state.header.wallTime
        appendRetry = Retry()
        // A commit that failed can be visible without being durable. Nothing may follow from what was
        // loaded until a commit has succeeded, and this round also ends one that was cut short.
        session.isCommitted = false
        _ = begin(FlushCycle.FlushPlan(writeUpTo: .min, forgetUpTo: .min), in: session)
    }

    private func fail(_ error: StoreError) {
        close()
        logger.error("the rollup state has failed", ["error": error.description])
        failures += 1
        storeRetry.failed(error.description, at: time.now)
        if flushStage != nil { flush() }
        if case .unreadable = error {
            mustSetAside = true
            counters.stateLosses += 1
        }
    }
}
