/// `Sketch`es in the form that is quick to add to: one byte a bin, in a small hash table of pages.
///
/// A page counts 28 neighbouring bins. When a byte wraps, it carries into the same place on a page of
/// the next level, as digits do. All tables lie in one arena. One that grows leaves its old place
/// unused, which costs little, since the arena is freed at the next commit.
struct SketchCounters: ~Copyable {
    /// One sketch's share of the arena.
    struct Table: BitwiseCopyable {
        fileprivate var start: UInt32 = 0
        /// A power of two, of which at most three quarters are used.
        fileprivate var capacity: UInt32 = 0
        fileprivate var used: UInt32 = 0

        var isEmpty: Bool { capacity == 0 }

        fileprivate var slots: Range<Int> { Int(start)..<Int(start + capacity) }
    }

    struct Page: BitwiseCopyable {
        /// 0 for a free slot, else 1 + the page's number × 8 + its level.
        var tag: UInt32 = 0
        var digits = InlineArray<28, UInt8>(repeating: 0)
    }

    private static var binsPerPage: UInt32 { 28 }
    private static var levels: UInt32 { 8 }

    private var pages = Arena<Page>()

    var usedBytes: Int { pages.usedBytes }

    /// Prefetches at most the first 32 pages.
    func prefetch(_ table: Table) { pages.prefetch(Int(table.start), count: min(Int(table.capacity), 32)) }

    /// Counters that hold only a copy of `table`, which then refers to them.
    func copy(of table: inout Table) -> SketchCounters {
        var copy = SketchCounters()
        copy.pages.append(pages.span.extracting(table.slots))
        table.start = 0
        return copy
    }

    /// Counts one number.
    @inline(always) mutating func add(_ key: Int32, to table: inout Table) {
        let (number, place) = Self.location(of: key)
        let page = page(tagged: number &* Self.levels &+ 1, in: &table)
        pages[page].digits[place] &+= 1
        if pages[page].digits[place] == 0 { add(key, count: 256, to: &table) }
    }

    @inline(never) mutating func add(_ key: Int32, count: Int, to table: inout Table) {
        let (number, place) = Self.location(of: key)
        var (carry, tag) = (count, number * Self.levels + 1)
        while carry > 0 {
            let page = page(tagged: tag, in: &table)
            carry += Int(pages[page].digits[place])
            pages[page].digits[place] = UInt8(truncatingIfNeeded: carry)
            carry >>= 8
            tag += 1
        }
    }

    func sketch(of table: Table) -> Sketch {
        var sorted: [Page] = []
        sorted.reserveCapacity(Int(table.used))
        for slot in table.slots where pages[slot].tag != 0 { sorted.append(pages[slot]) }
        sorted.sort { $0.tag < $1.tag }

        var bins = [Sketch.Bin](
            repeating: Sketch.Bin(key: 0, count: 0), count: sorted.count * Int(Self.binsPerPage))
        var filled = 0
        var counts = InlineArray<28, Int>(repeating: 0)
        for (position, page) in sorted.enumerated() {
            let (number, level) = (page.tag - 1).quotientAndRemainder(dividingBy: Self.levels)
            for place in counts.indices { counts[place] &+= Int(page.digits[place]) &<< Int(level * 8) }
            if position + 1 < sorted.count, (sorted[position + 1].tag - 1) / Self.levels == number {
                continue
            }
            let firstKey = Int32(number * Self.binsPerPage) - Sketch.largestKey
            // An empty bin is written and then overwritten, since a branch here could not be predicted.
            for place in counts.indices {
                bins[filled] = Sketch.Bin(
                    key: firstKey &+ Int32(truncatingIfNeeded: place), count: counts[place])
                filled &+= counts[place] == 0 ? 0 : 1
                counts[place] = 0
            }
        }
        bins.removeLast(bins.count - filled)
        return Sketch(bins: bins)
    }

    @inline(always) private static func location(of key: Int32) -> (page: UInt32, place: Int) {
        let bin = UInt32(truncatingIfNeeded: key &+ Sketch.largestKey)
        return (bin / binsPerPage, Int(bin % binsPerPage))
    }

    @inline(always) private mutating func page(tagged tag: UInt32, in table: inout Table) -> Int {
        if !table.isEmpty {
            let slot = slot(for: tag, in: table)
            if pages[slot].tag == tag { return slot }
        }
        return insertPage(tagged: tag, in: &table)
    }

    @inline(never) private mutating func insertPage(tagged tag: UInt32, in table: inout Table) -> Int {
        table.used += 1
        if table.used * 4 > table.capacity * 3 {
            let old = table.slots
            // Three pages serve a few values, or a narrow spread. Twenty-four span a factor of 1,400.
            table.capacity = table.isEmpty ? 4 : max(table.capacity * 2, 32)
            table.start = UInt32(pages.count)
            pages.append(repeating: Page(), count: Int(table.capacity))
            for slot in old where pages[slot].tag != 0 {
                let page = pages[slot]
                pages[self.slot(for: page.tag, in: table)] = page
            }
        }
        let slot = slot(for: tag, in: table)
        pages[slot].tag = tag
        return slot
    }

    /// Where the page is, or would go. Neighbouring pages take neighbouring slots, so the usual run of
    /// them never collides; the odd stride scatters those that do.
    @inline(always) private func slot(for tag: UInt32, in table: Table) -> Int {
        var index = tag / Self.levels
        while true {
            let slot = Int(table.start &+ (index & (table.capacity &- 1)))
            if pages[slot].tag == tag || pages[slot].tag == 0 { return slot }
            index &+= (tag &* 0x9E37_79B9) &>> 14 | 1
        }
    }
}
