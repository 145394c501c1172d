import WeirPlatform

/// Keeps idempotency keys after the records that brought them are freed.
///
/// A key is first stored in the record of its points. Each checkpoint copies new keys to the keys
/// log, and the points log is not freed past a key that has not been copied.
final class KeyStore: Sendable {
    private struct State {
        var table: KeyTables
        /// By the position of their record in the points log.
        var uncopied: [(record: Position, keys: [StoredKey])] = []
        var logStart: Position
        var loggedCount = 0
    }

    private static let keysPerRecord = 4096

    private let log: Log
    private let state: Locked<State>

    /// Loads the keys log from `start`, and then the points log's keys from `uncopiedFrom`.
    init(
        log: Log, start: Position, points: Log, uncopiedFrom: Position, capacity: Int
    ) throws(FileError) {
        self.log = log
        var state = State(table: KeyTables(capacity: capacity), logStart: start)
        var damage = 0
        var walker = LogWalker(log, from: start)
        while let step = try walker.next() {
            guard case .record(let record, _) = step else {
                damage += 1
                continue
            }
            for key in record.keys { state.table.insert(key) }
            state.loggedCount += record.keys.count
        }
        // Counting the log as too long has it rewritten, so the damage is not met again.
        if damage > 0 { state.loggedCount = .max / 2 }
        damagedRecords = damage

        walker = LogWalker(points, from: uncopiedFrom)
        while let step = try walker.next() {
            guard case .record(let record, let position) = step, !record.keys.isEmpty else { continue }
            for key in record.keys { state.table.insert(key) }
            state.uncopied.append((position, record.keys))
        }
        self.state = Locked(state)
    }

    /// Found in the keys log at start.
    let damagedRecords: Int

    func earlier(than key: IdempotencyKey, nowSeconds: UInt32) -> IdempotencyKey? {
        state.withLock { $0.table.earlier(than: key, nowSeconds: nowSeconds) }
    }

    /// Runs `append`, and remembers the keys of its record if it succeeds.
    func remember(_ keys: [StoredKey], at record: Position, if append: () throws(FileError) -> Void)
        throws(FileError)
    {
        guard !keys.isEmpty else { return try append() }
        // Listed first, since a checkpoint may pass the record the moment it is appended.
        state.withLock { $0.uncopied.append((record, keys)) }
        do { try append() } catch {
            state.withLock { _ = $0.uncopied.popLast() }
            throw error
        }
        state.withLock { state in
            for key in keys { state.table.insert(key) }
        }
    }

    /// Copies the keys of records before `end`. Returns the part of the keys log that is needed, and
    /// how far the copying has come, which falls short of `end` if the disk refuses.
    func copyKeys(before end: Position, nowSeconds: UInt32) -> (log: Range<Position>, copiedBefore: Position)
    {
        let (fresh, live) = state.withLock { state in
            state.table.expire(nowSeconds: nowSeconds)
            let isMostlyDead = state.loggedCount > 2 * state.table.count + Self.keysPerRecord
            return (Array(state.uncopied.prefix { $0.record < end }), isMostlyDead ? state.table : nil)
        }
        let keys = (live?.all ?? []) + fresh.flatMap(\.keys)
        let draft = log.draft(
            stride(from: 0, to: keys.count, by: Self.keysPerRecord).map {
                Record(acceptedAt: 0, keys: Array(keys[$0...].prefix(Self.keysPerRecord)))
            })
        let isCopied = keys.isEmpty || (try? log.append(draft)) != nil
        return state.withLock { state in
            if isCopied {
                if live != nil { (state.logStart, state.loggedCount) = (draft.start, 0) }
                state.loggedCount += keys.count
                state.uncopied.removeFirst(fresh.count)
            }
            return (state.logStart..<log.tip.end, min(state.uncopied.first?.record ?? end, end))
        }
    }
}
