import WeirLineProtocol
import WeirPlatform

/// What merged samples have changed in the rows of one window.
struct RowUpdates {
    private var rows: [(hash: UInt64, tags: [UInt8], arrival: Int64, fields: [FieldSummary])] = []
    /// How much the window's samples have grown.
    var addedBytes = 0

    var isEmpty: Bool { rows.isEmpty && addedBytes == 0 }

    /// Rows must come in the order of their hashes. The summaries are in the order of their columns.
    mutating func add(_ columns: [FieldSummary], to series: SampleLog.Series, tags: [UInt8]) {
        guard !columns.isEmpty else { return }
        // The names ascend within each kind of column.
        var (fields, start) = ([FieldSummary](), 0)
        for end in 1...columns.count
        where end == columns.count || !columns[end - 1].name.lexicographicallyPrecedes(columns[end].name) {
            let kind = Array(columns[start..<end])
            (fields, start) = (start == 0 ? kind : fields.merging(later: kind), end)
        }
        if let last = rows.last, last.hash == series.id.rowHash, last.tags == tags {
            rows[rows.count - 1] = (
                last.hash, tags, min(last.arrival, series.arrival), last.fields.merging(later: fields)
            )
        } else {
            rows.append((series.id.rowHash, tags, series.arrival, fields))
        }
    }

    /// Merges them into the window, and writes no row. `set` is for a window that has no samples yet.
    func apply(
        to stored: Window, _ id: WindowID, set: SampleSet?, plan: RulePlan, windows: WindowStore,
        memtable: borrowing Memtable, now: Int64, budget: inout Int
    ) throws(StoreError) {
        var window = stored
        if addedBytes != 0 {
            window.samples = window.samples ?? set
            window.samples?.bytes += addedBytes
            if !stored.chunks.isEmpty { try windows.replace(stored, with: window, as: id, plan: plan) }
        }
        var changes = rows.indices.map { Change(hash: rows[$0].hash, position: $0) }[...]
        var start = Window.Bound()
        while !changes.isEmpty {
            var pass = WindowPass(
                .update(writing: .nothing), id, stored: window,
                slice: WindowPass.Slice(changes: changes, start: start, updates: self),
                plan: plan, windows: windows, now: now)
            while try pass.advance(windows: windows, memtable: memtable, budget: &budget) {}
            guard let stop = pass.stop, let current = try windows.window(id, plan: plan) else { return }
            (changes, start, window) = (changes.drop { $0.hash < stop.hash }, stop, current)
        }
    }

    func tags(of change: Change) -> [UInt8] { rows[change.position].tags }

    func firstArrival(of change: Change) -> Int64 { rows[change.position].arrival }

    func fields(of change: Change, where isWanted: (Span<UInt8>) -> Bool) -> [FieldSummary] {
        rows[change.position].fields.filter { field in
            let name = field.name
            return isWanted(name.span)
        }
    }
}
