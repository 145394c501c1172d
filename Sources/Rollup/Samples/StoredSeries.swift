import WeirPlatform

/// Identifies an input series among those of one window. Its order is the order of merging.
struct SeriesID: Comparable {
    /// The salted hash of its group's tags, so that the series of one row lie together.
    var rowHash: UInt64 = 0
    /// Of its bucket, measurement and tags.
    var digest: UInt128 = 0

    static func < (left: SeriesID, right: SeriesID) -> Bool {
        (left.rowHash, left.digest) < (right.rowHash, right.digest)
    }

    /// Big-endian, so that the bytes sort as the identities do.
    func encode(to writer: inout ByteWriter) {
        writer.fixed(rowHash.byteSwapped)
        writer.fixed(digest.byteSwapped)
    }
}

extension SeriesID {
    init(from reader: inout ByteReader) throws {
        try self.init(
            rowHash: reader.fixed(UInt64.self).byteSwapped, digest: reader.fixed(UInt128.self).byteSwapped)
    }
}

/// The stored samples of one series in one window.
///
/// Its columns are in pages, nearly always one, and the earlier samples of a long column are in blocks. A page's key
/// ends with its last column and a block's with its last time, so one search finds where something belongs.
struct StoredSeries {
    /// A column that is decoded only if it is needed.
    typealias Entry = (key: ColumnKey, encoded: ArraySlice<UInt8>)

    /// Ends the key of the last page. It sorts after every column's key.
    private static var lastPage: [UInt8] { [0xFF] }

    /// How much the stored size has grown.
    private(set) var addedBytes = 0
    /// The work so far, as the bytes of rows that take as long.
    private(set) var cost = 0

    private let store: CheckedStore
    private let limits: RollupLimits
    private let set: Int64
    private let id: SeriesID

    /// `set` is the number under which the window's samples are filed.
    init(_ id: SeriesID, inSet set: Int64, store: CheckedStore, limits: RollupLimits) {
        (self.id, self.set, self.store, self.limits) = (id, set, store, limits)
    }

    static func entries(ofPage page: [UInt8]) throws(StoreError) -> [Entry] {
        try CheckedStore.decoding(page) { reader in
            try reader.list { (ColumnKey(bytes: try $0.blob()), page[try $0.skip($0.count())]) }
        }
    }

    /// Calls `change` with each key's position and its stored column, and stores what it returns. The keys ascend.
    mutating func visit(
        _ keys: [ColumnKey], _ change: (Int, Column?, inout StoredSeries) throws(StoreError) -> Column?
    ) throws(StoreError) {
        let prefix = StateKey.samplePage.key {
            $0.ordered(set)
            id.encode(to: &$0)
        }
        var next = 0
        while next < keys.count {
            let page = try store.first(withPrefix: prefix, from: prefix + keys[next].bytes)
            cost += 256 + (page?.value.count ?? 0)
            let bound = ColumnKey(bytes: page.map { Array($0.key[prefix.count...]) } ?? Self.lastPage)
            var old =
                try page.map { page throws(StoreError) in try Self.entries(ofPage: page.value)[...] } ?? []
            var (new, isChanged) = ([Entry](), false)
            while next < keys.count, keys[next] <= bound {
                while let entry = old.first, entry.key < keys[next] { new.append(old.removeFirst()) }
                let stored = old.first?.key == keys[next] ? old.removeFirst() : nil
                let column = try stored.map { entry throws(StoreError) in try Column(decoding: entry.encoded)
                }
                if let changed = try change(next, column, &self) {
                    new.append((keys[next], changed.encoded()[...]))
                    isChanged = true
                } else if let stored {
                    new.append(stored)
                }
                next += 1
            }
            guard isChanged else { continue }
            if let page { addedBytes -= Self.storedBytes(of: page) }
            try write(new + old, asPagesAt: prefix, upTo: bound)
        }
    }

    /// Puts samples in their places. `previous` is a sample from before the window, to precede the column's first.
    mutating func insert(
        _ samples: [Sample], after previous: Sample?, into column: inout Column, _ key: ColumnKey,
        with edit: inout ColumnEdit
    ) throws(StoreError) {
        var (rest, previous) = (samples[...], previous)
        if let lastInBlocks = column.latest.previous?.time, lastInBlocks >= edit.scope.range.lowerBound {
            let prefix = blockPrefix(of: key)
            while let time = previous.map({ $0.time + 1 }) ?? rest.first?.time, time <= lastInBlocks {
                guard let block = try store.first(withPrefix: prefix, from: Self.key(prefix, time)) else {
                    throw .unreadable("part of a series is missing")
                }
                cost += 256 + 4 * block.value.count
                var run = try CheckedStore.decoding(block.value, SampleRun.init(from:))
                let last = run.samples[run.samples.count - 1]
                let taken = rest.prefix { $0.time <= last.time }
                rest.removeFirst(taken.count)
                if edit.insert(taken, after: previous, into: &run, isLatest: false) {
                    addedBytes -= Self.storedBytes(of: block)
                    try write(run, asBlocksAt: prefix)
                }
                previous = run.samples.last == last ? nil : run.samples.last
            }
        }
        _ = edit.insert(rest, after: previous, into: &column.latest, isLatest: true)
        guard column.latest.samples.count > max(limits.blockSamples, 1) else { return }
        let last = column.latest.samples.removeLast()
        try write(column.latest, asBlocksAt: blockPrefix(of: key))
        column.latest = SampleRun(previous: column.latest.samples.last, samples: [last])
    }

    /// Gives the samples of each of a column's blocks.
    mutating func forEachBlock(of key: ColumnKey, _ body: ([Sample]) -> Void) throws(StoreError) {
        let prefix = blockPrefix(of: key)
        var start = prefix
        while let block = try store.first(withPrefix: prefix, from: start) {
            body(try CheckedStore.decoding(block.value, SampleRun.init(from:)).samples)
            (start, cost) = (block.key + [0], cost + 256 + 4 * block.value.count)
        }
    }

    private mutating func write(_ entries: [Entry], asPagesAt prefix: [UInt8], upTo bound: ColumnKey)
        throws(StoreError)
    {
        let bytes = entries.reduce(0) { $0 + $1.key.bytes.count + $1.encoded.count }
        if bytes > limits.chunkBytes / 2, entries.count > 1 {
            let half = entries.count / 2
            try write(Array(entries[..<half]), asPagesAt: prefix, upTo: entries[half - 1].key)
            return try write(Array(entries[half...]), asPagesAt: prefix, upTo: bound)
        }
        var writer = ByteWriter(capacity: bytes + 4 * entries.count + 16)
        writer.list(entries) { writer, entry in
            writer.count(entry.key.bytes.count)
            writer.bytes += entry.key.bytes
            writer.count(entry.encoded.count)
            writer.bytes += entry.encoded
        }
        try write((prefix + bound.bytes, writer.bytes))
    }

    private mutating func write(_ run: SampleRun, asBlocksAt prefix: [UInt8]) throws(StoreError) {
        let count = run.samples.count
        let blocks = 1 + (count - 1) / (4 * max(limits.blockSamples, 1))
        for block in 0..<blocks {
            let (start, end) = (count * block / blocks, count * (block + 1) / blocks)
            let part = SampleRun(
                previous: start == 0 ? run.previous : run.samples[start - 1],
                samples: Array(run.samples[start..<end]))
            var writer = ByteWriter()
            part.encode(to: &writer)
            try write((Self.key(prefix, run.samples[end - 1].time), writer.bytes))
        }
    }

    private mutating func write(_ record: (key: [UInt8], value: [UInt8])) throws(StoreError) {
        addedBytes += Self.storedBytes(of: record)
        cost += 512 + record.value.count
        try store.write(record.value, for: record.key)
    }

    private func blockPrefix(of column: ColumnKey) -> [UInt8] {
        StateKey.sampleBlock.key {
            $0.ordered(set)
            id.encode(to: &$0)
            $0.blob(column.bytes.span)
        }
    }

    private static func key(_ prefix: [UInt8], _ time: Int64) -> [UInt8] {
        var writer = ByteWriter(capacity: prefix.count + 8)
        writer.bytes += prefix
        writer.ordered(time)
        return writer.bytes
    }

    /// An estimate. SQLite stores each key twice.
    private static func storedBytes(of record: (key: [UInt8], value: [UInt8])) -> Int {
        2 * record.key.count + record.value.count + 48
    }
}
