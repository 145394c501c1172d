/// One sketch: its table of counters, and in the same cache line the newest keys, not yet counted.
///
/// The tables are too large to stay in the cache. Counting a buffer at a time fetches a table once for
/// many numbers, and a series with few numbers never needs one.
struct SketchBuffer: BitwiseCopyable {
    var table = SketchCounters.Table()
    private var base: Int32 = 0
    /// Each key as its distance from `base`.
    private var offsets = InlineArray<23, Int16>(repeating: 0)
    private var used: UInt16 = 0

    var count: Int { Int(used) }
    var isFull: Bool { count == offsets.count }

    @inline(always) subscript(index: Int) -> Int32 { base &+ Int32(offsets[index]) }

    /// False if the buffer must be emptied first: it is full, or the key is too far from the others.
    @inline(always) mutating func append(_ key: Int32) -> Bool {
        base = used == 0 ? key : base
        guard count < offsets.count, let offset = Int16(exactly: key &- base) else { return false }
        offsets[count] = offset
        used &+= 1
        return true
    }

    mutating func removeAll() { used = 0 }
}

/// The sketches of a memtable, under the numbers of their cells.
struct Sketches: ~Copyable {
    private var buffers = Arena<SketchBuffer>()
    private var counters = SketchCounters()
    /// The cells whose buffers are full, and whose tables are being prefetched.
    private var filled = Arena<Int>()

    var usedBytes: Int { buffers.usedBytes + counters.usedBytes }

    /// Cells must come in ascending order.
    mutating func start(for cell: Int) {
        buffers.append(repeating: SketchBuffer(), count: cell + 1 - buffers.count)
    }

    @inline(always) func prefetch(from cell: Int, count: Int) { buffers.prefetch(cell, count: count) }

    /// The cell need not have a sketch.
    func prefetchTable(of cell: Int) {
        if cell < buffers.count { counters.prefetch(buffers[cell].table) }
    }

    @inline(always) mutating func add(_ value: Double, to cell: Int) {
        let key = Sketch.key(of: value)
        while !buffers[cell].append(key) { counters.empty(&buffers[cell]) }
        guard buffers[cell].isFull else { return }
        counters.prefetch(buffers[cell].table)
        filled.append(cell)
    }

    /// Call it after a batch of numbers, so that the prefetches have had time to finish.
    mutating func emptyFullBuffers() {
        for index in 0..<filled.count { counters.empty(&buffers[filled[index]]) }
        filled.removeAll()
    }

    func sketch(of cell: Int) -> Sketch {
        var buffer = buffers[cell]
        if buffer.table.isEmpty { return Sketch(keys: (0..<buffer.count).map { buffer[$0] }) }
        var copy = counters.copy(of: &buffer.table)
        copy.empty(&buffer)
        return copy.sketch(of: buffer.table)
    }
}

extension SketchCounters {
    @inline(never) fileprivate mutating func empty(_ buffer: inout SketchBuffer) {
        for index in 0..<buffer.count { add(buffer[index], to: &buffer.table) }
        buffer.removeAll()
    }
}
