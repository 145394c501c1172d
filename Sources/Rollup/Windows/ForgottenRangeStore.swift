import WeirPlatform

/// The forgotten ranges of every destination. Those in use are cached, and saved before a commit.
struct ForgottenRangeStore {
    private struct Entry {
        var ranges: ForgottenRanges
        var storedBytes: Int
        var isChanged = false
    }

    /// The part that is kept in the state's header.
    struct Summary {
        /// Forgotten for every destination: all time before a loss of the state, and evicted ranges.
        var everywhere: Range<Int64>?
        var storedBytes = 0
    }

    private static var cacheBytes: Int { 8 << 20 }

    private(set) var summary: Summary
    private let store: CheckedStore
    private let limits: RollupLimits
    private var cache: [[UInt8]: Entry] = [:]
    private var cachedBytes = 0

    init(_ summary: Summary, store: CheckedStore, limits: RollupLimits) {
        self.summary = summary
        self.store = store
        self.limits = limits
    }

    mutating func overlaps(_ range: Range<Int64>, at destination: Destination) throws(StoreError) -> Bool {
        if summary.everywhere?.overlaps(range) == true { return true }
        let key = try load(destination)
        return cache[key]?.ranges.overlaps(range) == true
    }

    mutating func insert(_ range: Range<Int64>, at destination: Destination) throws(StoreError) {
        let key = try load(destination)
        cache[key]?.ranges.insert(range, limit: limits.forgottenRanges)
        cache[key]?.isChanged = true
        cachedBytes += MemoryLayout<Range<Int64>>.stride
    }

    mutating func save() throws(StoreError) {
        for (key, entry) in cache.filter(\.value.isChanged).sorted(by: {
            $0.key.lexicographicallyPrecedes($1.key)
        }) {
            var writer = ByteWriter()
            entry.ranges.encode(to: &writer)
            let bytes = Self.storedBytes(key: key, valueBytes: writer.bytes.count)
            try store.write(writer.bytes, for: key)
            summary.storedBytes += bytes - entry.storedBytes
            cache[key] = Entry(ranges: entry.ranges, storedBytes: bytes)
        }
    }

    /// Clients can invent any number of measurements. Above the size limit, this deletes one destination's
    /// record, and marks its whole extent as forgotten for every destination. False if within the limit.
    mutating func evictOneIfOverLimit() throws(StoreError) -> Bool {
        guard summary.storedBytes > limits.forgottenBytes else { return false }
        try emptyCache()
        guard let (key, value) = try store.first(withPrefix: StateKey.forgotten.prefix) else { return false }
        if let extent = try CheckedStore.decoding(value, ForgottenRanges.init(from:)).extent {
            summary.everywhere = summary.everywhere?.spanning(extent) ?? extent
        }
        summary.storedBytes -= Self.storedBytes(key: key, valueBytes: value.count)
        try store.remove(key)
        return true
    }

    /// Brings a destination into the cache, and returns its key.
    private mutating func load(_ destination: Destination) throws(StoreError) -> [UInt8] {
        let key = StateKey.forgotten.key(destination.encode)
        if cache[key] != nil { return key }
        if cachedBytes > Self.cacheBytes { try emptyCache() }
        let stored = try store.read(key) { reader in
            Entry(
                ranges: try ForgottenRanges(from: &reader),
                storedBytes: Self.storedBytes(key: key, valueBytes: reader.bytes.count))
        }
        let entry = stored ?? Entry(ranges: ForgottenRanges(), storedBytes: 0)
        cache[key] = entry
        cachedBytes += 256 + key.count + entry.ranges.ranges.count * MemoryLayout<Range<Int64>>.stride
        return key
    }

    private mutating func emptyCache() throws(StoreError) {
        try save()
        cache = [:]
        cachedBytes = 0
    }

    private static func storedBytes(key: [UInt8], valueBytes: Int) -> Int { 2 * key.count + valueBytes + 48 }
}
