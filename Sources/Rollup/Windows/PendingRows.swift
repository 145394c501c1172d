import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// Keeps rows in the store, from the commit that makes them until the spool has synced them.
///
/// Batches are numbered without gaps. The spool remembers the last number that it took, so a batch is
/// never appended twice.
struct PendingRows {
    /// A row with more fields continues in another line, which InfluxDB merges with the first.
    private static var maxLineBytes: Int { 256 << 10 }

    /// The number of the batch being filled.
    private(set) var nextSequence: UInt64
    private(set) var waitingBytes: Int
    private(set) var unsentBytesSinceCommit = 0
    /// Batches before this are in the spool.
    private var firstWaiting: UInt64
    /// Batches from here to `firstWaiting` are deleted with the next commit, which saves a sync.
    private var firstStored: UInt64

    private let store: CheckedStore
    private let rowBatchBytes: Int
    private var batch = RowBatch()
    /// Positions in `batch.rows`.
    private var places: [Source: Int] = [:]
    /// The latest rows, which `batch.counts` lacks. Rows come in long runs, so this saves a look-up for each.
    private var uncounted = (token: "", rule: UInt64(0), rows: 0)
    private var filledBytes = 0
    private var line: [UInt8] = []

    init(_ header: StateHeader, store: CheckedStore, rowBatchBytes: Int) throws(StoreError) {
        self.store = store
        self.rowBatchBytes = rowBatchBytes
        nextSequence = header.nextSequence
        waitingBytes = header.waitingRowBytes
        firstStored = nextSequence
        if let key = try store.first(withPrefix: StateKey.rowBatch.prefix)?.key {
            firstStored = try CheckedStore.decoding(key, from: 1) { try $0.fixed(UInt64.self).byteSwapped }
        }
        firstWaiting = firstStored
    }

    // MARK: Filling

    /// Returns the bytes of text that it made.
    mutating func addRow(
        _ fields: [FieldSummary], tags: Span<UInt8>, of window: WindowID, range: Range<Int64>, token: String,
        plan: RulePlan,
        coveredNanoseconds: Int64
    ) throws(StoreError) -> Int {
        var written = 0
        let fields = fields.span
        var next = 0
        while next < fields.count {
            line.removeAll(keepingCapacity: true)
            line.append(window.destination.name.span)
            line.append(tags)
            plan.format.appendOwnTags(isSupplement: window.isSupplement, to: &line)
            line.append(UInt8(ascii: " "))
            let keyBytes = line.count
            while line.count - keyBytes < Self.maxLineBytes, next < fields.count {
                plan.format.append(
                    fields[next], isSupplement: window.isSupplement, over: coveredNanoseconds, to: &line)
                next += 1
            }
            // A row that has only string fields may have none of the rule's stats.
            guard line.count > keyBytes else { break }
            line[line.count - 1] = UInt8(ascii: " ")
            try finishLine(of: window, token: token, range: range)
            written += line.count
        }
        return written
    }

    /// Ends the batch being filled.
    mutating func seal() throws(StoreError) {
        guard filledBytes > 0 else { return }
        countRows()
        try store.write(batch.encoded(), for: Self.key(nextSequence))
        nextSequence += 1
        waitingBytes += filledBytes
        unsentBytesSinceCommit += filledBytes
        (batch, places, filledBytes) = (RowBatch(), [:], 0)
    }

    mutating func prepareCommit() throws(StoreError) {
        try seal()
        unsentBytesSinceCommit = 0
        while firstStored < firstWaiting {
            try store.remove(Self.key(firstStored))
            firstStored += 1
        }
    }

    private mutating func finishLine(of window: WindowID, token: String, range: Range<Int64>)
        throws(StoreError)
    {
        let maxTimestampBytes = 21
        if filledBytes + line.count + maxTimestampBytes > rowBatchBytes { try seal() }
        line.appendDecimal(range.lowerBound + (window.isSupplement ? supplementOffset(in: range) : 0))
        line.append(UInt8(ascii: "\n"))

        let index = place(of: Source(bucket: window.destination.bucket, token: token))
        if uncounted.rule != window.rule || uncounted.token != token {
            countRows()
            (uncounted.token, uncounted.rule) = (token, window.rule)
        }
        uncounted.rows += 1
        batch.rows[index].text += line
        batch.rows[index].count += 1
        if window.isSupplement { batch.counts[token, default: .init()].supplements += 1 }
        filledBytes += line.count
    }

    private mutating func countRows() {
        guard uncounted.rows > 0 else { return }
        batch.counts[uncounted.token, default: .init()].rows[uncounted.rule, default: 0] += uncounted.rows
        uncounted.rows = 0
    }

    private mutating func place(of source: Source) -> Int {
        if batch.rows.last?.bucket == source.bucket, batch.rows.last?.token == source.token {
            return batch.rows.count - 1
        }
        if let known = places[source] { return known }
        places[source] = batch.rows.count
        batch.rows.append(Rows(bucket: source.bucket, token: source.token, text: [], count: 0))
        return batch.rows.count - 1
    }

    /// The first matching bucket among the rows that are not yet in the spool.
    func firstBucket(after lastAppended: UInt64, where matches: (Bucket) -> Bool) throws(StoreError)
        -> Bucket?
    {
        for sequence in firstWaiting..<max(firstWaiting, nextSequence) where sequence > lastAppended {
            let rows = try store.read(Self.key(sequence), RowBatch.init(from:))?.rows ?? []
            if let bucket = rows.map(\.bucket).first(where: matches) { return bucket }
        }
        return batch.rows.map(\.bucket).first(where: matches)
    }

    /// A supplement's timestamp is its window's start plus its batch's sequence number, in nanoseconds. The
    /// spool also stores that number, so supplements never overwrite each other even if the state is lost.
    private func supplementOffset(in range: Range<Int64>) -> Int64 {
        let room = range.upperBound - range.lowerBound - 1
        return room < 1 ? 0 : 1 + Int64((nextSequence - 1) % UInt64(room))
    }

    // MARK: Emptying, between a commit and the next change

    var hasWaiting: Bool { firstWaiting < nextSequence }

    func oldestWaiting() throws(StoreError) -> (sequence: UInt64, batch: RowBatch) {
        (firstWaiting, try waiting(firstWaiting))
    }

    /// Takes these tokens' rows out of all waiting batches, oldest first. A batch may be left empty.
    mutating func removeRows(
        of tokens: Set<String>, to receive: (String, _ sequence: UInt64, RowBatch) throws(StoreError) -> Void
    ) throws(StoreError) {
        for sequence in firstWaiting..<nextSequence {
            var batch = try waiting(sequence)
            let present = tokens.intersection(batch.rows.map(\.token))
            for token in present.sorted() {
                let removed = batch.removeRows(of: token)
                waitingBytes = max(waitingBytes - removed.bytes, 0)
                try receive(token, sequence, removed)
            }
            if !present.isEmpty { try store.write(batch.encoded(), for: Self.key(sequence)) }
        }
    }

    /// Gives rows that were deferred a new number.
    mutating func enqueue(deferred rows: RowBatch) throws(StoreError) {
        (batch, filledBytes) = (rows, rows.bytes)
        batch.wasDeferred = true
        try seal()
    }

    mutating func markSent(_ batch: RowBatch) {
        firstWaiting += 1
        waitingBytes = max(waitingBytes - batch.bytes, 0)
    }

    private func waiting(_ sequence: UInt64) throws(StoreError) -> RowBatch {
        guard let batch = try store.read(Self.key(sequence), RowBatch.init(from:)) else {
            throw .unreadable("rows that were waiting are missing")
        }
        return batch
    }

    private static func key(_ sequence: UInt64) -> [UInt8] {
        StateKey.rowBatch.key { $0.fixed(sequence.byteSwapped) }
    }
}
