import WeirLineProtocol
import WeirPlatform

/// Which of one window's samples in a memtable are merged: those of earlier series, and some lines of this one.
struct SampleProgress {
    var series = SeriesID()
    var lines = 0

    static var finished: SampleProgress {
        SampleProgress(series: SeriesID(rowHash: .max, digest: .max), lines: .max >> 8)
    }

    func encode(to writer: inout ByteWriter) {
        series.encode(to: &writer)
        writer.count(lines)
    }
}

extension SampleProgress {
    init(from reader: inout ByteReader) throws {
        try self.init(series: SeriesID(from: &reader), lines: reader.count())
    }
}

/// The samples that a memtable has for one window, and that are not yet merged.
struct SampleQueue {
    private var series: ArraySlice<SampleLog.Series>

    /// `change` is any change in the window. `progress` says what was merged before a crash.
    init(
        for change: Change, in memtable: borrowing Memtable, salt: UInt64,
        after progress: SampleProgress?
    ) {
        series = memtable.sampledSeries(inWindowOf: change, salt: salt)[...]
        guard let progress else { return }
        series = series.drop { $0.id < progress.series }
        guard series.first?.id == progress.series else { return }
        memtable.samples.skip(lines: progress.lines, of: &series[series.startIndex])
        series = series.drop(while: \.isFinished)
    }

    var isEmpty: Bool { series.isEmpty }

    var progress: SampleProgress {
        series.first.map { SampleProgress(series: $0.id, lines: $0.takenLines) } ?? .finished
    }

    /// Merges about a step's worth of them.
    mutating func mergeSome(
        from memtable: borrowing Memtable, gatherer: RulePlan, into stored: Window, _ id: WindowID,
        plan: RulePlan, windows: WindowStore,
        now: Int64, budget: inout Int
    ) throws(StoreError) {
        let stepBytes = max(windows.limits.stepBytes, 1)
        var merge = try SampleMerge(into: stored, id, plan: plan, windows: windows)
        while merge.cost < stepBytes, !series.isEmpty {
            var columns = memtable.takeSamples(
                of: &series[series.startIndex], maxValues: stepBytes / 64, keepingDuplicates: id.isSupplement)
            columns.removeAll { column in
                if column.key.isText, !plan.replacesDuplicates { return true }
                return !gatherer.relatives.isEmpty && !plan.adopts(field: column.key.field, from: gatherer)
            }
            let taken = series[series.startIndex]
            try merge.add(columns, of: taken, tags: [UInt8](memtable.index.groups.name(Int(taken.group))))
            if taken.isFinished { series.removeFirst() }
        }
        try merge.finish(memtable: memtable, now: now, budget: &budget)
    }
}
