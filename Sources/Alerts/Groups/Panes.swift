import WeirPlatform
import WeirRollup

/// A group's values, summarised in short spans of time from which every evaluation's range can be put together.
struct Panes {
    /// Where panes begin and end: at each multiple of `every`, and `over` before each multiple.
    struct Grid {
        let every: Int64
        let over: Int64

        func pane(at time: Int64) -> Range<Int64> {
            let start = time.flooredQuotient(by: every) * every
            let cut = start + every - over % every
            return time < cut ? start..<cut : cut..<start + every
        }
    }

    private struct Pane {
        let span: Range<Int64>
        var totals = Totals()
        var bins = BinCounts()
    }

    /// Oldest first. A span with no value has no pane.
    private var panes: [Pane] = []

    init() {}

    var isEmpty: Bool { panes.isEmpty }

    @inline(always) mutating func add(_ value: Double, at time: Int64, on grid: Grid, keepingBins: Bool) {
        var index = panes.count &- 1
        if index < 0 || !panes[index].span.contains(time) { index = place(of: time, on: grid) }
        panes[index].totals.add(value)
        if keepingBins { panes[index].bins.add(value) }
    }

    @inline(never) private mutating func place(of time: Int64, on grid: Grid) -> Int {
        var (low, high) = (0, panes.count)
        while low < high {
            let middle = (low + high) / 2
            if panes[middle].span.upperBound <= time { low = middle + 1 } else { high = middle }
        }
        if low == panes.count || time < panes[low].span.lowerBound {
            panes.insert(Pane(span: grid.pane(at: time)), at: low)
        }
        return low
    }

    func totals(in range: Range<Int64>) -> Totals {
        var totals = Totals()
        for index in panes.indices where range.contains(panes[index].span.lowerBound) {
            totals.merge(panes[index].totals)
        }
        return totals
    }

    func sketch(in range: Range<Int64>) -> Sketch {
        BinCounts(merging: panes.lazy.filter { range.contains($0.span.lowerBound) }.map(\.bins)).sketch
    }

    mutating func keep(_ range: Range<Int64>) { panes.removeAll { !$0.span.overlaps(range) } }

    func encode(to writer: inout ByteWriter) {
        writer.list(panes) { writer, pane in
            let totals = pane.totals
            writer.span(pane.span)
            writer.count(totals.count)
            for part in [totals.min, totals.max, totals.rounded, totals.remainder, totals.scaledHuge] {
                writer.double(part)
            }
            pane.bins.encode(to: &writer)
        }
    }

    init(from reader: inout ByteReader) throws(MalformedBytes) {
        panes = try reader.list { reader in
            var pane = Pane(span: try reader.span())
            pane.totals.count = try reader.count()
            for part in [\Totals.min, \.max, \.rounded, \.remainder, \.scaledHuge] {
                pane.totals[keyPath: part] = try reader.double()
            }
            pane.bins = try BinCounts(from: &reader)
            return pane
        }
    }
}
