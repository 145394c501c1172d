import CMemory

/// A `Sketch` in the form that is quick to add to: one byte a bin, in a small hash table of pages.
///
/// A page counts 28 neighbouring bins. When a byte wraps, it carries into the same place on a page of
/// the next level, as digits do. This is a plain value so that it can lie in an `Arena`; whoever holds
/// it calls `release` once.
struct SketchCounters: BitwiseCopyable {
    private struct Page: BitwiseCopyable {
        /// 0 for a free slot, else 1 + the page's number × 8 + its level.
        var tag: UInt32 = 0
        var digits = InlineArray<28, UInt8>(repeating: 0)
    }

    private static var binsPerPage: UInt32 { 28 }
    private static var levels: UInt32 { 8 }

    private var pages: UnsafeMutablePointer<Page>?
    /// A power of two, of which at most three quarters are used.
    private var capacity: UInt32 = 0
    private var used: UInt32 = 0

    var isEmpty: Bool { pages == nil }

    @inline(__always) func prefetch(_ key: Int32) {
        guard let pages else { return }
        let page = UnsafeRawPointer(pages + Int(Self.location(of: key).page & (capacity &- 1)))
        weir_prefetch(page)
        weir_prefetch(page + (MemoryLayout<Page>.size - 1))
    }

    /// Counts one number. `heldBytes` grows by whatever this allocates.
    @inline(__always) mutating func add(_ key: Int32, heldBytes: inout Int) {
        let (number, place) = Self.location(of: key)
        let page = page(tagged: number &* Self.levels &+ 1, heldBytes: &heldBytes)
        page.pointee.digits[place] &+= 1
        if page.pointee.digits[place] == 0 { add(key, count: 256, heldBytes: &heldBytes) }
    }

    @inline(never) mutating func add(_ key: Int32, count: Int, heldBytes: inout Int) {
        let (number, place) = Self.location(of: key)
        var (carry, tag) = (count, number * Self.levels + 1)
        while carry > 0 {
            let page = page(tagged: tag, heldBytes: &heldBytes)
            carry += Int(page.pointee.digits[place])
            page.pointee.digits[place] = UInt8(truncatingIfNeeded: carry)
            carry >>= 8
            tag += 1
        }
    }

    var sketch: Sketch {
        let table = UnsafeBufferPointer(start: pages, count: Int(capacity))
        let order = table.indices.filter { table[$0].tag != 0 }.sorted { table[$0].tag < table[$1].tag }
        var bins: [Sketch.Bin] = []
        bins.reserveCapacity(order.count * Int(Self.binsPerPage))
        var counts = InlineArray<28, Int>(repeating: 0)
        for (position, index) in order.enumerated() {
            let (number, level) = (table[index].tag - 1).quotientAndRemainder(dividingBy: Self.levels)
            let digits = table[index].digits
            for place in counts.indices { counts[place] &+= Int(digits[place]) &<< Int(level * 8) }
            if position + 1 < order.count, (table[order[position + 1]].tag - 1) / Self.levels == number {
                continue
            }
            let firstKey = Int32(number * Self.binsPerPage) - Sketch.largestKey
            for place in counts.indices where counts[place] > 0 {
                bins.append(Sketch.Bin(key: firstKey + Int32(place), count: counts[place]))
                counts[place] = 0
            }
        }
        return Sketch(bins: bins)
    }

    func release() { pages?.deallocate() }

    @inline(__always) private static func location(of key: Int32) -> (page: UInt32, place: Int) {
        let bin = UInt32(truncatingIfNeeded: key &+ Sketch.largestKey)
        return (bin / binsPerPage, Int(bin % binsPerPage))
    }

    @inline(__always)
    private mutating func page(tagged tag: UInt32, heldBytes: inout Int) -> UnsafeMutablePointer<Page> {
        if let pages {
            let page = Self.slot(for: tag, in: pages, capacity: capacity)
            if page.pointee.tag == tag { return page }
        }
        return insertPage(tagged: tag, heldBytes: &heldBytes)
    }

    private mutating func insertPage(tagged tag: UInt32, heldBytes: inout Int) -> UnsafeMutablePointer<Page> {
        used += 1
        let table = pages.flatMap { used * 4 <= capacity * 3 ? $0 : nil } ?? grow(heldBytes: &heldBytes)
        let page = Self.slot(for: tag, in: table, capacity: capacity)
        page.pointee.tag = tag
        return page
    }

    private mutating func grow(heldBytes: inout Int) -> UnsafeMutablePointer<Page> {
        let larger = max(capacity * 2, 4)
        let table = UnsafeMutablePointer<Page>.allocate(capacity: Int(larger))
        table.initialize(repeating: Page(), count: Int(larger))
        for page in UnsafeBufferPointer(start: pages, count: Int(capacity)) where page.tag != 0 {
            Self.slot(for: page.tag, in: table, capacity: larger).pointee = page
        }
        release()
        heldBytes += Int(larger - capacity) * MemoryLayout<Page>.stride
        (pages, capacity) = (table, larger)
        return table
    }

    /// Where the page is, or would go. Neighbouring pages take neighbouring slots, so the usual run of
    /// them never collides; the odd stride scatters those that do.
    @inline(__always)
    private static func slot(
        for tag: UInt32, in table: UnsafeMutablePointer<Page>, capacity: UInt32
    ) -> UnsafeMutablePointer<Page> {
        var index = tag / levels
        while true {
            let page = table + Int(index & (capacity &- 1))
            if page.pointee.tag == tag || page.pointee.tag == 0 { return page }
            index &+= (tag &* 0x9E37_79B9) &>> 14 | 1
        }
    }
}
