/// Puts new samples into the runs of one column, and works out what that changes in its row.
struct ColumnEdit {
    let scope: SeriesStats.Scope
    /// What to add to the row.
    private(set) var stats = SeriesStats()
    /// The samples whose times were new, if `listsAdded`.
    private(set) var added: [Sample] = []
    /// Whether a stored value was replaced by a different one.
    private(set) var didOverwrite = false
    private(set) var isChanged = false
    /// The window's first sample if it has changed, with its predecessor.
    private(set) var newFirst: (sample: Sample, previous: Sample?)?
    /// The window's last sample, if it has changed.
    private(set) var newLast: Sample?

    private let listsAdded: Bool

    init(in scope: SeriesStats.Scope, listsAdded: Bool = false) {
        (self.scope, self.listsAdded) = (scope, listsAdded)
    }

    /// `previous` takes the place of the run's predecessor, unless that is later. Returns whether the run changed.
    mutating func insert(
        _ new: ArraySlice<Sample>, after previous: Sample?, into run: inout SampleRun, isLatest: Bool
    ) -> Bool {
        let old = run
        if let previous, old.previous?.time ?? .min <= previous.time { run.previous = previous }
        let firstChange = merge(new, into: &run.samples)
        guard let from = run.previous == old.previous ? firstChange : 0 else { return false }
        isChanged = true

        stats.remove(old.samples[from...], after: from == 0 ? old.previous : old.samples[from - 1], in: scope)
        stats.add(run.samples[from...], after: from == 0 ? run.previous : run.samples[from - 1], in: scope)
        if firstChange == 0, run.previous?.time ?? .min < scope.range.lowerBound {
            newFirst = (run.samples[0], run.previous)
        }
        if isLatest, let last = run.samples.last, last != old.samples.last {
            if let former = old.samples.last { stats.remove(last: former, in: scope) }
            stats.add(last: last, in: scope)
            newLast = last
        }
        return true
    }

    /// Of two strings with the same time, the new one stays.
    mutating func insert(_ new: FirstLast<[UInt8]>, into text: inout FirstLast<[UInt8]>?) {
        var merged = text ?? new
        if new.firstTime == merged.firstTime, new.first != merged.first { didOverwrite = true }
        if new.lastTime == merged.lastTime, new.last != merged.last { didOverwrite = true }
        if new.firstTime <= merged.firstTime { (merged.first, merged.firstTime) = (new.first, new.firstTime) }
        if new.lastTime >= merged.lastTime { (merged.last, merged.lastTime) = (new.last, new.lastTime) }
        isChanged = isChanged || didOverwrite
        text = merged
    }

    /// Returns the position of the first sample that differs afterwards.
    private mutating func merge(_ new: ArraySlice<Sample>, into samples: inout [Sample]) -> Int? {
        guard let first = new.first else { return nil }
        if samples.last?.time ?? .min < first.time {
            if listsAdded { added += new }
            samples += new
            return samples.count - new.count
        }
        var merged: [Sample] = []
        merged.reserveCapacity(samples.count + new.count)
        var (next, firstChange) = (0, Int?.none)
        for sample in new {
            while next < samples.count, samples[next].time < sample.time {
                merged.append(samples[next])
                next += 1
            }
            let known = next < samples.count && samples[next].time == sample.time ? samples[next] : nil
            if known != sample {
                firstChange = firstChange ?? merged.count
                if known != nil { didOverwrite = true } else if listsAdded { added.append(sample) }
            }
            if known != nil { next += 1 }
            merged.append(sample)
        }
        merged += samples[next...]
        samples = merged
        return firstChange
    }
}
