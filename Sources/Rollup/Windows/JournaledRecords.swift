import WeirPlatform

/// Records whose small changes go to a journal, so that scattered late points do not each rewrite a chunk.
///
/// A commit appends one journal entry with all its edits, which are also kept in memory. When the journal is full, the
/// records in its oldest entry are rewritten, each with all the edits that it has gathered since.
final class JournaledRecords {
    private struct Edits {
        /// The number of the entry that has the first.
        let since: UInt64
        /// Each as a blob.
        var encoded = ByteWriter()
    }

    /// The memory that a record with edits takes, apart from them.
    private static var recordOverheadBytes: Int { 256 }
    /// Each read applies all of a record's edits, so with more than this it is rewritten.
    private static var maxEditBytes: Int { 8 << 10 }

    /// How many changes have gone to the journal since it was loaded.
    private(set) var editCount = 0

    private let store: CheckedStore
    private let limits: RollupLimits
    private var edits: [[UInt8]: Edits] = [:]
    private var entries: Range<UInt64> = 0..<0
    private var storedBytes = 0
    /// Pairs of a key and an edit. An empty edit says that the record's earlier ones no longer apply.
    private var nextEntry = ByteWriter()

    init(store: CheckedStore, limits: RollupLimits) throws(StoreError) {
        (self.store, self.limits) = (store, limits)
        guard let first = try store.first(withPrefix: StateKey.journal.prefix) else { return }
        guard first.key == StateKey.journal.prefix else {
            throw .unreadable("part of the journal is missing")
        }
        entries = try CheckedStore.decoding(first.value) {
            let (start, count) = (try $0.count(), try $0.count())
            return UInt64(start)..<UInt64(start + count)
        }
        for number in entries {
            let entry = try entry(number)
            storedBytes += entry.bytes
            for (key, edit) in entry.edits { remember(edit, for: key, inEntry: number) }
        }
    }

    func read<Value>(_ key: [UInt8], _ decode: (inout ByteReader) throws -> Value) throws(StoreError)
        -> Value?
    {
        guard let value = try value(for: key) else { return nil }
        return try CheckedStore.decoding(value, decode)
    }

    func write(_ value: consuming [UInt8], for key: [UInt8]) throws(StoreError) {
        dropEdits(of: key)
        try store.write(value, for: key)
    }

    /// As `write`, for a value that is likely to differ little from the stored one.
    func amend(_ value: [UInt8], for key: [UInt8]) throws(StoreError) {
        guard usedBytes < limits.journalBytes + limits.journalBytes / 4,
            edits[key]?.encoded.bytes.count ?? 0 < Self.maxEditBytes, let old = try self.value(for: key),
            let edit = ByteEdit.make(from: old.span, to: value.span, maxBytes: max(value.count / 8, 512))
        else { return try write(value, for: key) }
        append(edit, for: key)
        editCount += 1
    }

    func remove(_ key: [UInt8]) throws(StoreError) {
        dropEdits(of: key)
        try store.remove(key)
    }

    func prepareCommit() throws(StoreError) {
        let before = entries
        var budget = RollupLimits.stepsPerTurn * max(limits.stepBytes, 1)
        while usedBytes > limits.journalBytes, budget > 0, !entries.isEmpty {
            budget -= try removeOldestEntry()
        }
        if edits.isEmpty {
            for number in entries { try store.remove(Self.key(ofEntry: number)) }
            (entries, storedBytes) = (0..<0, 0)
        } else if !nextEntry.bytes.isEmpty {
            try store.write(nextEntry.bytes, for: Self.key(ofEntry: entries.upperBound))
            entries = entries.lowerBound..<entries.upperBound + 1
            storedBytes += nextEntry.bytes.count
        }
        nextEntry = ByteWriter()
        guard entries != before else { return }
        if entries.isEmpty { return try store.remove(StateKey.journal.prefix) }
        var bounds = ByteWriter()
        bounds.varint(entries.lowerBound)
        bounds.count(entries.count)
        try store.write(bounds.bytes, for: StateKey.journal.prefix)
    }

    private var usedBytes: Int {
        storedBytes + nextEntry.bytes.count + edits.count * Self.recordOverheadBytes
    }

    private func value(for key: [UInt8]) throws(StoreError) -> [UInt8]? {
        let stored = try store.read(key) { $0.bytes }
        guard let encoded = edits[key]?.encoded.bytes else { return stored }
        guard var value = stored else { throw .unreadable("an edited record is missing") }
        var edited: [UInt8] = []
        try CheckedStore.decoding(encoded) { reader in
            while !reader.isAtEnd {
                try ByteEdit.apply(reader.blob(), to: value.span, giving: &edited)
                swap(&value, &edited)
            }
        }
        return value
    }

    /// Returns the work that it took, as the bytes of rows that take as long.
    private func removeOldestEntry() throws(StoreError) -> Int {
        let number = entries.lowerBound
        let entry = try entry(number)
        var cost = 512 + entry.bytes
        for (key, _) in entry.edits where edits[key]?.since == number {
            guard let value = try value(for: key) else { continue }
            cost += 512 + value.count
            try write(value, for: key)
        }
        try store.remove(Self.key(ofEntry: number))
        entries = number + 1..<entries.upperBound
        storedBytes -= entry.bytes
        return cost
    }

    private func entry(_ number: UInt64) throws(StoreError) -> (edits: [([UInt8], [UInt8])], bytes: Int) {
        let entry = try store.read(Self.key(ofEntry: number)) { reader in
            var edits: [([UInt8], [UInt8])] = []
            while !reader.isAtEnd { edits.append((try reader.blob(), try reader.blob())) }
            return (edits, reader.bytes.count)
        }
        guard let entry else { throw .unreadable("part of the journal is missing") }
        return entry
    }

    private func dropEdits(of key: [UInt8]) {
        if edits[key] != nil { append([], for: key) }
    }

    private func append(_ edit: [UInt8], for key: [UInt8]) {
        nextEntry.blob(key.span)
        nextEntry.blob(edit.span)
        remember(edit, for: key, inEntry: entries.upperBound)
    }

    private func remember(_ edit: [UInt8], for key: [UInt8], inEntry number: UInt64) {
        if edit.isEmpty {
            edits[key] = nil
        } else {
            edits[key, default: Edits(since: number)].encoded.blob(edit.span)
        }
    }

    private static func key(ofEntry number: UInt64) -> [UInt8] {
        StateKey.journal.key { $0.fixed(number.byteSwapped) }
    }
}
