import WeirConfig
import WeirPlatform

/// Reads the samples of one row, for the stats that cannot be kept up to date as samples arrive.
struct RowSamples {
    /// The work so far, as the bytes of rows that take as long.
    private(set) var cost = 0

    private let rowHash: UInt64
    private let set: SampleSet
    private let plan: RulePlan
    private let windows: WindowStore

    init(ofRow hash: UInt64, in set: SampleSet, plan: RulePlan, windows: WindowStore) {
        (rowHash, self.set, self.plan, self.windows) = (hash, set, plan, windows)
    }

    /// The fields, with those in which a value was overwritten summarised again. Nil if there are none.
    mutating func refreshing(_ fields: [FieldSummary]) throws(StoreError) -> [FieldSummary]? {
        var (fields, places) = (fields, [[UInt8]: Int]())
        for index in fields.indices {
            guard let series = fields[index].series, series.flags.contains(.isStale) else { continue }
            places[fields[index].name] = index
            fields[index] = FieldSummary(
                name: fields[index].name,
                series: SeriesSummary(
                    series.stats, unknown: series.unknown, flags: series.flags.subtracting(.isStale)))
        }
        guard !places.isEmpty else { return nil }
        try forEachColumn { [plan] entry, series throws(StoreError) in
            guard let index = places[entry.key.field] else { return }
            let column = try Column(decoding: entry.encoded)
            var latest = FieldSummary(of: column.latest.samples, in: entry.key, plan: plan)
            latest.textFirstLast = plan.ownNeeds.contains(.firstLast) ? column.text : nil
            fields[index].merge(later: latest)
            try series.forEachBlock(of: entry.key) {
                fields[index].merge(later: FieldSummary(of: $0, in: entry.key, plan: plan))
            }
        }
        return fields
    }

    /// The fields of an early row, in which no series' last value stands beyond `end`.
    mutating func ending(_ fields: [FieldSummary], of scope: SeriesStats.Scope, at end: Int64)
        throws(StoreError)
        -> [FieldSummary]
    {
        guard scope.measures.contains(.timeMean) else { return fields }
        var passed = scope
        passed.range = scope.range.lowerBound..<end
        var changes: [[UInt8]: SeriesStats] = [:]
        for field in fields { changes[field.name] = SeriesStats() }
        try forEachColumn { entry, _ throws(StoreError) in
            let name = entry.key.field
            guard !entry.key.isText, changes[name] != nil,
                let last = try Column(decoding: entry.encoded).latest.samples.last
            else { return }
            changes[name]?.remove(last: last, in: scope)
            changes[name]?.add(last: last, in: passed)
        }
        return fields.map { field in
            var field = field
            field.series = field.series?.merging(SeriesSummary(changes[field.name] ?? SeriesStats()))
            return field
        }
    }

    private mutating func forEachColumn(
        _ body: (StoredSeries.Entry, inout StoredSeries) throws(StoreError) -> Void
    )
        throws(StoreError)
    {
        let setPrefix = StateKey.samplePage.key { $0.ordered(set.number) }
        var prefix = ByteWriter()
        prefix.bytes = setPrefix
        prefix.fixed(rowHash.byteSwapped)
        var start = prefix.bytes
        while let (key, page) = try windows.store.first(withPrefix: prefix.bytes, from: start) {
            let id = try CheckedStore.decoding(key, from: setPrefix.count, SeriesID.init(from:))
            var series = StoredSeries(id, inSet: set.number, store: windows.store, limits: windows.limits)
            for entry in try StoredSeries.entries(ofPage: page) { try body(entry, &series) }
            (start, cost) = (key + [0], cost + 256 + 4 * page.count + series.cost)
        }
    }
}

extension FieldSummary {
    /// The summary of some of a column's samples, which ascend by time.
    init(of samples: [Sample], in column: ColumnKey, plan: RulePlan) {
        self.init(name: column.field)
        guard !column.isText, let first = samples.first, let last = samples.last else {
            textCount = samples.count
            return
        }
        for sample in samples { totals.add(sample.value) }
        isBoolean = column.isBoolean && plan.ownNeeds.contains(.booleans)
        if plan.ownNeeds.contains(.variance) {
            var variance = Variance()
            for index in samples.indices { variance.add(samples[index].value, count: index + 1) }
            self.variance = variance
        }
        if plan.ownNeeds.contains(.firstLast) {
            firstLast = FirstLast(
                first: first.value, last: last.value, firstTime: first.time, lastTime: last.time)
        }
        if plan.ownNeeds.contains(.sketch) { sketch = Sketch(keys: samples.map { Sketch.key(of: $0.value) }) }
        if plan.ownNeeds.contains(.histogram) {
            let bounds = plan.rule.histogram
            histogram = Array(repeating: 0, count: bounds.count)
            for sample in samples {
                if let bin = bounds.firstIndex(where: { sample.value <= $0 }) { histogram[bin] += 1 }
            }
        }
    }
}
