import WeirPlatform

/// Keeps idempotency keys and a hub's receipts after the records that brought them are freed.
///
/// Each is first stored in the record of its points. Each checkpoint copies new ones to the keys log, and the
/// points log is not freed past one that has not been copied.
final class KeyStore: Sendable {
    /// What some records hold for this store.
    private struct Entries {
        var keys: [StoredKey] = []
        var receipts: [Receipt] = []

        init(keys: [StoredKey], receipts: [Receipt]) { (self.keys, self.receipts) = (keys, receipts) }
        init(of record: Record) { self.init(keys: record.keys, receipts: record.receipts) }

        var isEmpty: Bool { keys.isEmpty && receipts.isEmpty }
        var count: Int { receipts.reduce(keys.count) { $0 + $1.runs.count } }
    }

    private struct Tables {
        var keys: KeyTables
        /// By token.
        var senders: [String: SenderTable] = [:]

        var count: Int { senders.values.reduce(keys.count) { $0 + $1.runCount } }
        var all: Entries {
            Entries(
                keys: keys.all,
                receipts: senders.sorted { $0.key < $1.key }.flatMap { $1.receipts(token: $0) })
        }

        mutating func insert(_ entries: Entries) {
            for key in entries.keys { keys.insert(key) }
            for receipt in entries.receipts { senders[receipt.token, default: SenderTable()].add(receipt) }
        }
    }

    private struct State {
        var tables: Tables
        /// By the position of their record in the points log.
        var uncopied: [(record: Position, entries: Entries)] = []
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
        var state = State(tables: Tables(keys: KeyTables(capacity: capacity)), logStart: start)
        var damage = 0
        var walker = LogWalker(log, from: start)
        while let step = try walker.next() {
            guard case .record(let record, _) = step else {
                damage += 1
                continue
            }
            state.tables.insert(Entries(of: record))
            state.loggedCount += Entries(of: record).count
        }
        // Counting the log as too long has it rewritten, so the damage is not met again.
        if damage > 0 { state.loggedCount = .max / 2 }
        damagedRecords = damage

        walker = LogWalker(points, from: uncopiedFrom)
        while let step = try walker.next() {
            guard case .record(let record, let position) = step, case let entries = Entries(of: record),
                !entries.isEmpty
            else { continue }
            state.tables.insert(entries)
            state.uncopied.append((position, entries))
        }
        self.state = Locked(state)
    }

    /// Found in the keys log at start.
    let damagedRecords: Int

    func earlier(than key: IdempotencyKey, nowSeconds: UInt32) -> IdempotencyKey? {
        state.withLock { $0.tables.keys.earlier(than: key, nowSeconds: nowSeconds) }
    }

    func withSenders<Value>(of token: String, _ read: (SenderTable) -> Value) -> Value {
        state.withLock { read($0.tables.senders[token] ?? SenderTable()) }
    }

    /// By token.
    var senderCounts: [String: Int] { state.withLock { $0.tables.senders.mapValues(\.senderCount) } }

    /// Runs `append`, and remembers the keys and receipts of its record if it succeeds.
    func remember(_ record: Record, at position: Position, if append: () throws(FileError) -> Void)
        throws(FileError)
    {
        let entries = Entries(of: record)
        guard !entries.isEmpty else { return try append() }
        // Listed first, since a checkpoint may pass the record the moment it is appended.
        state.withLock { $0.uncopied.append((position, entries)) }
        do { try append() } catch {
            state.withLock { _ = $0.uncopied.popLast() }
            throw error
        }
        state.withLock { $0.tables.insert(entries) }
    }

    /// Copies the keys and receipts of records before `end`. Returns the part of the keys log that is needed,
    /// and how far the copying has come, which falls short of `end` if the disk refuses.
    func copyKeys(before end: Position, nowSeconds: UInt32) -> (log: Range<Position>, copiedBefore: Position)
    {
        let (fresh, live) = state.withLock { state in
            state.tables.keys.expire(nowSeconds: nowSeconds)
            let isMostlyDead = state.loggedCount > 2 * state.tables.count + Self.keysPerRecord
            return (Array(state.uncopied.prefix { $0.record < end }), isMostlyDead ? state.tables : nil)
        }
        let parts = (live.map { [$0.all] } ?? []) + fresh.map(\.entries)
        let entries = Entries(keys: parts.flatMap(\.keys), receipts: parts.flatMap(\.receipts))
        let draft = log.draft(
            stride(from: 0, to: max(entries.keys.count, entries.receipts.count), by: Self.keysPerRecord).map {
                Record(
                    acceptedAt: 0, keys: Array(entries.keys.dropFirst($0).prefix(Self.keysPerRecord)),
                    receipts: Array(entries.receipts.dropFirst($0).prefix(Self.keysPerRecord)))
            })
        let isCopied = entries.isEmpty || (try? log.append(draft)) != nil
        return state.withLock { state in
            if isCopied {
                if live != nil { (state.logStart, state.loggedCount) = (draft.start, 0) }
                state.loggedCount += entries.count
                state.uncopied.removeFirst(fresh.count)
            }
            return (state.logStart..<log.tip.end, min(state.uncopied.first?.record ?? end, end))
        }
    }
}
