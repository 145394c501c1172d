import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// Rows, as text, that go to the spool in one append.
struct RowBatch {
    var rows: [Rows] = []
    var supplements = 0

    var bytes: Int { rows.reduce(0) { $0 + $1.text.count } }

    func encoded() -> [UInt8] {
        var writer = ByteWriter(capacity: bytes + 128)
        writer.list(rows) { writer, rows in
            writer.string(rows.bucket.name)
            writer.count(rows.count)
            writer.blob(rows.text.span)
        }
        writer.count(supplements)
        return writer.bytes
    }
}

extension RowBatch {
    init(from reader: inout ByteReader) throws {
        rows = try reader.list { reader in
            let (bucket, count) = try (Bucket(reader.string()), reader.count())
            return Rows(bucket: bucket, text: try reader.blob(), count: count)
        }
        supplements = try reader.count()
    }
}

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
    /// Batches before this are in the spool.
    private var firstWaiting: UInt64
    /// Batches from here to `firstWaiting` are deleted with the next commit, which saves a sync.
    private var firstStored: UInt64

    private let store: CheckedStore
    private let rowBatchBytes: Int
    private var batch = RowBatch()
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
        _ fields: [FieldSummary], tags: ArraySlice<UInt8>, of window: WindowID, plan: RulePlan
    ) throws(StoreError) -> Int {
        var written = 0
        var rest = fields[...]
        while !rest.isEmpty {
            line.removeAll(keepingCapacity: true)
            line.append(window.destination.name.span)
            line.append(tags.span)
            plan.format.appendOwnTags(isSupplement: window.isSupplement, to: &line)
            line.append(UInt8(ascii: " "))
            let keyBytes = line.count
            while line.count - keyBytes < Self.maxLineBytes, let field = rest.popFirst() {
                plan.format.append(field, isSupplement: window.isSupplement, to: &line)
            }
            // A row that has only string fields may have none of the rule's stats.
            guard line.count > keyBytes else { break }
            line[line.count - 1] = UInt8(ascii: " ")
            try finishLine(of: window, range: plan.range(ofWindow: window.number))
            written += line.count
        }
        return written
    }

    /// Ends the batch being filled.
    mutating func seal() throws(StoreError) {
        guard filledBytes > 0 else { return }
        try store.write(batch.encoded(), for: Self.key(nextSequence))
        nextSequence += 1
        waitingBytes += filledBytes
        (batch, filledBytes) = (RowBatch(), 0)
    }

    mutating func prepareCommit() throws(StoreError) {
        try seal()
        while firstStored < firstWaiting {
            try store.remove(Self.key(firstStored))
            firstStored += 1
        }
    }

    private mutating func finishLine(of window: WindowID, range: Range<Int64>) throws(StoreError) {
        let maxTimestampBytes = 21
        if filledBytes + line.count + maxTimestampBytes > rowBatchBytes { try seal() }
        line.appendDecimal(range.lowerBound + (window.isSupplement ? supplementOffset(in: range) : 0))
        line.append(UInt8(ascii: "\n"))

        let bucket = window.destination.bucket
        let index = batch.rows.lastIndex { $0.bucket == bucket } ?? batch.rows.count
        if index == batch.rows.count { batch.rows.append(Rows(bucket: bucket, text: [], count: 0)) }
        batch.rows[index].text += line
        batch.rows[index].count += 1
        if window.isSupplement { batch.supplements += 1 }
        filledBytes += line.count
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
        guard let batch = try store.read(Self.key(firstWaiting), RowBatch.init(from:)) else {
            throw .unreadable("rows that were waiting are missing")
        }
        return (firstWaiting, batch)
    }

    mutating func markSent(_ batch: RowBatch) {
        firstWaiting += 1
        waitingBytes = max(waitingBytes - batch.bytes, 0)
    }

    private static func key(_ sequence: UInt64) -> [UInt8] {
        StateKey.rowBatch.key { $0.fixed(sequence.byteSwapped) }
    }
}
