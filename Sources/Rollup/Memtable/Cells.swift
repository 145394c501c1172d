import WeirLineProtocol
import WeirPlatform

/// Flat accumulators, one for each field of each row that has changed in memory.
struct Cells: ~Copyable {
    /// Stands for "none" in the links below, which are 32 bits to keep a cell small.
    static var none: UInt32 { .max }

    /// The accumulator for one field of one row. It fills one cache line.
    struct Cell: BitwiseCopyable {
        var totals = Totals()
        let field: UInt32
        var next: UInt32
        var extras = Cells.none
        var text = Cells.none
    }

    /// For the stats that few rules ask for.
    struct Extras: BitwiseCopyable {
        var variance = Variance()
        /// Each value so far was a boolean.
        var isBoolean: Bool
        var firstLast: FirstLast<Double>
        let firstBin: Int
    }

    struct Text {
        var count = 0
        var firstLast: FirstLast<[UInt8]>?

        var heldBytes: Int { firstLast.map { $0.first.capacity + $0.last.capacity + 96 } ?? 0 }
    }

    private var cells = Arena<Cell>()
    private var sketches = Sketches()
    private var extras = Arena<Extras>()
    private var histogramBins = Arena<Int>()
    private var texts: [Text] = []
    /// What the strings have allocated.
    private var heldBytes = 0

    var usedBytes: Int {
        cells.usedBytes + sketches.usedBytes + extras.usedBytes + histogramBins.usedBytes + heldBytes
            + texts.capacity * MemoryLayout<Text>.stride
    }

    mutating func append(field: Int, next: UInt32, needs: RulePlan.Needs) -> Int {
        if needs.contains(.sketch) { sketches.start(for: cells.count) }
        return cells.append(Cell(field: UInt32(field), next: next))
    }

    @inline(always) func field(of cell: Int) -> Int { Int(cells[cell].field) }

    /// A row's cells form a list.
    @inline(always) subscript(after cell: Int) -> UInt32 {
        get { cells[cell].next }
        set { cells[cell].next = newValue }
    }

    @inline(always) func prefetch(from cell: Int, count: Int, needs: RulePlan.Needs) {
        cells.prefetch(cell, count: count)
        if needs.contains(.sketch) { sketches.prefetch(from: cell, count: count) }
    }

    /// Prefetches the sketches of a row's first few cells.
    func prefetchSketches(ofRowFrom first: UInt32) {
        var cell = first
        for _ in 0..<4 where cell != Self.none {
            sketches.prefetchTable(of: Int(cell))
            cell = cells[Int(cell)].next
        }
    }

    @inline(always) mutating func add(_ value: Double, to cell: Int, needs: RulePlan.Needs) {
        cells[cell].totals.add(value)
        if needs.contains(.sketch) { sketches.add(value, to: cell) }
    }

    mutating func finishBatch() { sketches.emptyFullBuffers() }

    /// Call it after `add`, for a rule that needs more than totals and a sketch.
    mutating func addExtras(_ value: Double, isBoolean: Bool, at time: Int64, to cell: Int, plan: RulePlan) {
        let bounds = plan.histogramBounds
        if cells[cell].extras == Self.none {
            cells[cell].extras = UInt32(
                extras.append(
                    Extras(
                        isBoolean: isBoolean, firstLast: FirstLast(value, at: time),
                        firstBin: histogramBins.count)))
            histogramBins.append(repeating: 0, count: bounds.count)
        }
        let index = Int(cells[cell].extras)
        if plan.needs.contains(.variance) {
            extras[index].variance.add(value, count: cells[cell].totals.count)
        }
        extras[index].firstLast.add(value, at: time)
        if !isBoolean { extras[index].isBoolean = false }
        if let bin = bounds.bucket(of: value) {
            histogramBins[extras[index].firstBin + bin] += 1
        }
    }

    mutating func add(text value: Span<UInt8>, at time: Int64, to cell: Int, keepingFirstLast: Bool) {
        if cells[cell].text == Self.none {
            cells[cell].text = UInt32(texts.count)
            texts.append(Text())
        }
        let index = Int(cells[cell].text)
        texts[index].count += 1
        guard keepingFirstLast else { return }
        heldBytes -= texts[index].heldBytes
        if texts[index].firstLast == nil { texts[index].firstLast = FirstLast([UInt8](value), at: time) }
        texts[index].firstLast?.add(value, at: time)
        heldBytes += texts[index].heldBytes
    }

    /// What the cell's strings have allocated.
    func textBytes(of cell: Int) -> Int {
        cells[cell].text == Self.none ? 0 : texts[Int(cells[cell].text)].heldBytes
    }

    /// Nil if the cell has more than totals, not counting a sketch.
    func totals(ofPlain cell: Int) -> Totals? {
        cells[cell].extras == Self.none && cells[cell].text == Self.none ? cells[cell].totals : nil
    }

    func summary(of index: Int, named name: [UInt8], plan: RulePlan) -> FieldSummary {
        let cell = cells[index]
        var summary = FieldSummary(name: name, totals: cell.totals)
        if plan.needs.contains(.sketch) { summary.sketch = sketches.sketch(of: index) }
        if cell.extras != Self.none {
            let extras = extras[Int(cell.extras)]
            if plan.needs.contains(.variance) { summary.variance = extras.variance }
            if plan.needs.contains(.firstLast) { summary.firstLast = extras.firstLast }
            summary.isBoolean = extras.isBoolean
            summary.histogram = plan.histogramBounds.indices.map { histogramBins[extras.firstBin + $0] }
        }
        if cell.text != Self.none {
            summary.textCount = texts[Int(cell.text)].count
            summary.textFirstLast = texts[Int(cell.text)].firstLast
        }
        return summary
    }
}

extension FirstLast<[UInt8]> {
    /// As `add(_:at:)`, but reuses the space of the text that it replaces.
    fileprivate mutating func add(_ text: Span<UInt8>, at time: Int64) {
        if time < firstTime {
            first.removeAll(keepingCapacity: true)
            first.append(text)
            firstTime = time
        }
        if time >= lastTime {
            last.removeAll(keepingCapacity: true)
            last.append(text)
            lastTime = time
        }
    }
}
