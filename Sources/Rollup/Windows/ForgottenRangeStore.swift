import WeirPlatform
import WeirSpool

/// The forgotten ranges of every destination. Those in use are cached, and saved before a commit.
///
/// Clients can invent any number of measurements, so records have to be evicted. An evicted record's extent is
/// added to one range for its whole bucket. A destination gets a record with its first window, and inherits that
/// range only then, so an eviction never affects a destination that has a record.
struct ForgottenRangeStore {
    private struct Record {
        let owner: Source
        /// Says which range takes this record's extent when it is evicted.
        let bucketSlot: Int
        var ranges = ForgottenRanges()
        var storedBytes = 0
    }

    private static var cacheBytes: Int { 8 << 20 }
    /// Clients can invent buckets too, so their ranges are in a hash table of a fixed size.
    private static var bucketSlots: UInt64 { 1 << 18 }
    private static var digestBytes: Int { 16 }

    private(set) var usage: UsageTable
    private let everywhere: Range<Int64>?
    private let salt: UInt64
    private let store: CheckedStore
    private let limits: RollupLimits
    /// By the digest of the destination.
    private var cache: [[UInt8]: Record] = [:]
    private var changed: Set<[UInt8]> = []
    private var cachedBytes = 0

    init(_ header: StateHeader, store: CheckedStore, limits: RollupLimits) {
        usage = UsageTable(of: .forgottenRanges, tokens: header.forgottenBytes, store: store)
        (everywhere, salt) = (header.forgottenEverywhere, header.salt)
        (self.store, self.limits) = (store, limits)
    }

    /// `owner` is charged for the destination's record, if it has none yet.
    mutating func overlaps(_ range: Range<Int64>, at destination: Destination, owner: Source)
        throws(StoreError)
        -> Bool
    {
        if everywhere?.overlaps(range) == true { return true }
        let digest = try load(destination, owner: owner)
        return cache[digest]?.ranges.overlaps(range) == true
    }

    mutating func insert(_ range: Range<Int64>, at destination: Destination, owner: Source) throws(StoreError)
    {
        let digest = try load(destination, owner: owner)
        cache[digest]?.ranges.insert(range, limit: limits.forgottenRanges)
        changed.insert(digest)
    }

    mutating func save() throws(StoreError) {
        for digest in changed.sorted(by: { $0.lexicographicallyPrecedes($1) }) {
            guard let record = cache[digest] else { continue }
            var writer = ByteWriter()
            record.owner.encode(to: &writer)
            writer.count(record.bucketSlot)
            record.ranges.encode(to: &writer)
            let bytes = Self.storedBytes(valueBytes: writer.bytes.count, owner: record.owner)
            if record.storedBytes == 0 { try store.write([], for: Self.prefix(of: record.owner) + digest) }
            try store.write(writer.bytes, for: StateKey.forgotten.prefix + digest)
            try usage.add(bytes - record.storedBytes, to: record.owner)
            cachedBytes += 2 * (bytes - record.storedBytes)
            cache[digest]?.storedBytes = bytes
        }
        changed = []
        try usage.save()
    }

    /// Above the size limit, evicts one record of the largest owner and returns that owner.
    mutating func evictOneIfOverLimit() throws(StoreError) -> Source? {
        guard usage.total > limits.forgottenBytes else { return nil }
        try save()
        guard let owner = try usage.largestOwner() else { return nil }
        guard let listing = try store.first(withPrefix: Self.prefix(of: owner))?.key,
            case let digest = Array(listing.suffix(Self.digestBytes)), let record = try stored(digest)
        else { throw .unreadable("an index names forgotten ranges that are not there") }
        if let extent = record.ranges.extent {
            var writer = ByteWriter()
            writer.range(try range(inSlot: record.bucketSlot)?.spanning(extent) ?? extent)
            try store.write(writer.bytes, for: Self.key(ofSlot: record.bucketSlot))
        }
        try store.remove(listing)
        try store.remove(StateKey.forgotten.prefix + digest)
        try usage.add(-record.storedBytes, to: owner)
        cache[digest] = nil
        return owner
    }

    /// Brings a destination's record into the cache, and returns its digest.
    private mutating func load(_ destination: Destination, owner: Source) throws(StoreError) -> [UInt8] {
        let formatOneKey = StateKey.forgottenInFormatOne.key(destination.encode)
        let digest = Array(sha256(formatOneKey.span).prefix(Self.digestBytes))
        if cache[digest] != nil { return digest }
        if cachedBytes > Self.cacheBytes {
            try save()
            (cache, cachedBytes) = ([:], 0)
        }
        if let record = try stored(digest) {
            cache[digest] = record
            cachedBytes += 256 + record.ranges.ranges.count * MemoryLayout<Range<Int64>>.stride
            return digest
        }
        let bucket = Array(destination.bucket.name.utf8)
        var record = Record(owner: owner, bucketSlot: Int(hash64(bucket.span, seed: salt) % Self.bucketSlots))
        if let ranges = try store.read(formatOneKey, ForgottenRanges.init(from:)) {
            record.ranges = ranges
            try store.remove(formatOneKey)
        } else if let inherited = try range(inSlot: record.bucketSlot) {
            record.ranges.insert(inherited, limit: limits.forgottenRanges)
        }
        cache[digest] = record
        changed.insert(digest)
        cachedBytes += 256
        return digest
    }

    private func stored(_ digest: [UInt8]) throws(StoreError) -> Record? {
        try store.read(StateKey.forgotten.prefix + digest) { reader in
            let owner = try Source(from: &reader)
            return try Record(
                owner: owner, bucketSlot: reader.count(), ranges: ForgottenRanges(from: &reader),
                storedBytes: Self.storedBytes(valueBytes: reader.bytes.count, owner: owner))
        }
    }

    private func range(inSlot slot: Int) throws(StoreError) -> Range<Int64>? {
        try store.read(Self.key(ofSlot: slot)) { try $0.range() }
    }

    private static func key(ofSlot slot: Int) -> [UInt8] { StateKey.forgottenInBucket.key { $0.count(slot) } }

    private static func prefix(of owner: Source) -> [UInt8] { StateKey.forgottenByOwner.key(owner.encode) }

    /// An estimate, which includes the index's entry and the owner's total.
    private static func storedBytes(valueBytes: Int, owner: Source) -> Int {
        valueBytes + 4 * (owner.token.utf8.count + owner.bucket.name.utf8.count) + 192
    }
}
