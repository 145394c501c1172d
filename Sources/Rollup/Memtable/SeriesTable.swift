import WeirPlatform

/// A series' group under one rule.
struct Target: BitwiseCopyable {
    let group: UInt32
    let rule: UInt32
    // Caches the rows of a window and of the one before. Live points seldom span more than two windows.
    private var newest: Int64 = 0
    private var firstCells = InlineArray<2, UInt32>(repeating: Cells.none)

    init(group: Int, rule: Int) { (self.group, self.rule) = (UInt32(group), UInt32(rule)) }

    var hasCachedRow: Bool { firstCells[0] != Cells.none || firstCells[1] != Cells.none }

    /// The first cell of the group's row, if it is remembered here. Else `Cells.none`.
    @inline(always) subscript(firstCellIn window: Int64) -> UInt32 {
        get {
            let age = UInt64(bitPattern: newest &- window)
            return age < 2 ? firstCells[Int(age)] : Cells.none
        }
        set {
            if UInt64(bitPattern: newest &- window) >= 2 {
                firstCells[1] = window == newest &+ 1 ? firstCells[0] : Cells.none
                newest = window
            }
            firstCells[Int(newest &- window)] = newValue
        }
    }
}

/// Maps series keys to their targets. A key and its targets lie side by side, so that a look-up goes to
/// only two places in memory.
struct SeriesTable: ~Copyable {
    /// Where one target lies.
    struct Place: BitwiseCopyable {
        let offset: Int
    }

    /// A series' targets.
    struct Places: BitwiseCopyable {
        static var none: Places { Places() }

        fileprivate var start = 0
        fileprivate(set) var count = 0

        @inline(always) subscript(index: Int) -> Place {
            Place(offset: start &+ index &* MemoryLayout<Target>.size)
        }
    }

    /// A record is this, the targets, and the key.
    private struct Header: BitwiseCopyable {
        let source: UInt32
        let targetCount: UInt32
        let keyBytes: UInt32
    }

    private var slots: HashSlots
    private var records = Arena<UInt8>()

    init(seed: UInt64) { slots = HashSlots(seed: seed) }

    var usedBytes: Int { slots.usedBytes &+ records.usedBytes }

    @inline(always) subscript(place: Place) -> Target {
        get { records.load(at: place.offset) }
        set { records.store(newValue, at: place.offset) }
    }

    /// The first of a look-up's three steps. Each prefetches the memory that the next will read.
    @inline(always) func hashAndPrefetchSlot(_ key: Span<UInt8>, source: Int) -> UInt32 {
        let hash = slots.hash(key, in: source)
        slots.prefetch(hash)
        return hash
    }

    @inline(always) func prefetchRecord(hash: UInt32, keyBytes: Int) {
        guard let likely = slots.first(withHash: hash, where: { _ in true }) else { return }
        records.prefetch(
            likely, count: MemoryLayout<Header>.size &+ MemoryLayout<Target>.size &+ min(keyBytes, 512))
    }

    @inline(always) func targets(of key: Span<UInt8>, source: Int, hash: UInt32) -> Places? {
        let record = slots.first(withHash: hash) { record in
            let header: Header = records.load(at: record)
            let start = places(in: record)[Int(header.targetCount)].offset
            return header.source == source
                && key.equals(records.span.extracting(start..<start &+ Int(header.keyBytes)))
        }
        guard let record else { return nil }
        return places(in: record)
    }

    /// The key must be new for its source.
    mutating func insert(_ key: Span<UInt8>, source: Int, targets: [Target]) -> Places {
        let record = records.count
        records.append(
            bytesOf: Header(
                source: UInt32(source), targetCount: UInt32(targets.count), keyBytes: UInt32(key.count)))
        for target in targets { records.append(bytesOf: target) }
        records.append(key)
        slots.insert(record, hash: slots.hash(key, in: source))
        return places(in: record)
    }

    /// Returns how many of all the targets had a row.
    mutating func clearCachedRows() -> (cached: Int, targets: Int) {
        var (record, cached, targets) = (0, 0, 0)
        while record < records.count {
            let (header, places) = (records.load(at: record) as Header, places(in: record))
            for index in 0..<places.count {
                let target = self[places[index]]
                (cached, targets) = (cached + (target.hasCachedRow ? 1 : 0), targets + 1)
                self[places[index]] = Target(group: Int(target.group), rule: Int(target.rule))
            }
            record = places[places.count].offset + Int(header.keyBytes)
        }
        return (cached, targets)
    }

    @inline(always) private func places(in record: Int) -> Places {
        let header: Header = records.load(at: record)
        return Places(start: record &+ MemoryLayout<Header>.size, count: Int(header.targetCount))
    }
}
