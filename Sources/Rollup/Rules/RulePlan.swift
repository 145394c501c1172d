import WeirConfig
import WeirLineProtocol
import WeirPlatform

/// A rule compiled for use: what it takes from a line, and when its rows are due.
final class RulePlan {
    /// What must be kept about a field besides its `Totals`.
    struct Needs: OptionSet, BitwiseCopyable {
        let rawValue: UInt8

        static var sketch: Needs { Needs(rawValue: 1) }
        static var variance: Needs { Needs(rawValue: 2) }
        static var firstLast: Needs { Needs(rawValue: 4) }
        static var histogram: Needs { Needs(rawValue: 8) }
        /// Whether its numbers were booleans.
        static var booleans: Needs { Needs(rawValue: 16) }
        /// Each value and its time, by input series.
        static var samples: Needs { Needs(rawValue: 32) }
    }

    let rule: RollupRule
    /// The rule and the instance, as `RuleSet` encodes them.
    let definition: [UInt8]
    /// The hash of `definition`. A rule with a different identity has different windows.
    let id: UInt64
    /// The other versions of the rule whose windows its points may belong to. See `RulePlans`.
    let relatives: [RulePlan]
    /// What the memtable gathers, which is enough for its relatives' windows too.
    let needs: Needs
    let histogramBounds: [Double]
    /// What a window of this version keeps.
    let ownNeeds: Needs
    let measures: SeriesStats.Measures
    let format: RowFormat
    let grid: WindowGrid
    let schedule: RowSchedule
    let outputs: RollupOutputs
    private let instance: String?

    private let nameParts: [[UInt8]]
    private let groupKeys: [[UInt8]]?
    private let omittedKeys: [[UInt8]]

    init(
        _ rule: RollupRule, instance: String?, definition: [UInt8], relatives: [RulePlan] = [],
        schedule: RowSchedule? = nil
    ) {
        (self.rule, self.instance, self.definition, self.relatives) = (rule, instance, definition, relatives)
        id = hash64(definition.span, seed: 0)
        format = RowFormat(rule, instance: instance)
        grid = WindowGrid(rule)
        self.schedule = schedule ?? RowSchedule(rule)
        outputs = RollupOutputs(of: rule)
        nameParts = rule.nameParts.map { escape($0.utf8, as: .measurement) }
        groupKeys = rule.by?.map { escape($0.utf8, as: .tag) }
        omittedKeys = rule.without.map { escape($0.utf8, as: .tag) }
        ownNeeds = Self.needs(of: rule)
        measures = rule.allStats.reduce(into: []) { measures, stat in
            if stat.needsPreviousSample { measures.insert(stat == .timeMean ? .timeMean : .increase) }
        }
        needs = relatives.reduce(ownNeeds) { $0.union($1.ownNeeds) }
        histogramBounds = Set(rule.histogram + relatives.flatMap(\.rule.histogram)).sorted()
    }

    private static func needs(of rule: RollupRule) -> Needs {
        var needs: Needs = rule.histogram.isEmpty ? [] : .histogram
        if !rule.keepNames.isEmpty { needs.insert([.firstLast, .booleans]) }
        if rule.worksInSeriesOrder { needs.insert(.samples) }
        for stat in rule.allStats {
            switch stat {
            case .count, .sum, .min, .max, .mean, .increase, .rate, .timeMean: break
            case .stddev: needs.insert(.variance)
            case .first, .last: needs.insert(.firstLast)
            case .percentile: needs.insert(.sketch)
            }
        }
        return needs
    }

    // MARK: Versions

    /// Whether the two divide points into the same windows and groups.
    func hasSameShape(as other: RulePlan) -> Bool {
        instance == other.instance && grid.hasSameWindows(as: other.grid)
            && groupKeys.map(Set.init) == other.groupKeys.map(Set.init)
            && Set(omittedKeys) == Set(other.omittedKeys)
    }

    /// The same rule with other relatives, and perhaps the schedule of a later version.
    func linked(to relatives: [RulePlan], schedule: RowSchedule? = nil) -> RulePlan {
        if relatives.isEmpty, self.relatives.isEmpty { return self }
        return RulePlan(
            rule, instance: instance, definition: definition, relatives: relatives.map { $0.linked(to: []) },
            schedule: schedule)
    }

    func mayWrite(to destination: Destination) -> Bool {
        let name = unescape(destination.name.span, as: .measurement)
        return outputs.buckets.anyMatches(destination.bucket.name) && outputs.names.anyMatches(name.span)
    }

    /// Cuts what `gatherer` gathered for all its relatives down to what a window of this version keeps.
    func adopt(_ fields: [FieldSummary], from gatherer: RulePlan) -> [FieldSummary] {
        if gatherer.relatives.isEmpty { return fields }
        return fields.compactMap { field in
            guard adopts(field: field.name, from: gatherer) else { return nil }
            var field = field
            if !ownNeeds.contains(.sketch) { field.sketch = Sketch() }
            if !ownNeeds.contains(.variance) { field.variance = nil }
            if !ownNeeds.contains(.firstLast) { (field.firstLast, field.textFirstLast) = (nil, nil) }
            if !ownNeeds.contains(.booleans) { field.isBoolean = false }
            if !field.histogram.isEmpty {
                var bins = zip(gatherer.histogramBounds, field.histogram).map { (bound: $0, count: $1) }[...]
                field.histogram = rule.histogram.map { bound in
                    let within = bins.prefix { $0.bound <= bound }
                    bins.removeFirst(within.count)
                    return within.reduce(0) { $0 + $1.count }
                }
            }
            return field
        }
    }

    /// `key` has line protocol's escapes.
    func adopts(field key: [UInt8], from gatherer: RulePlan) -> Bool {
        let name = unescape(key.span, as: .fieldKey)
        return takes(field: name.span) || gatherer.takes(field: name.span)
    }

    // MARK: Lines

    /// Where the rows go for a measurement that the rule takes. `measurement` has line protocol's escapes.
    func destination(of measurement: Span<UInt8>, in bucket: Bucket) -> Destination {
        let name = Array(nameParts.joined(separator: [UInt8](measurement)))
        return Destination(
            bucket: rule.rowBucket.bucket(for: bucket), name: withoutEscapes(of: "=\"", in: name))
    }

    /// The canonical spelling of a field's key, or nil if the rule does not take the field.
    func fieldName(of key: Span<UInt8>) -> [UInt8]? {
        let plain = unescape(key, as: .fieldKey)
        let isTaken = takes(field: plain.span) || relatives.contains { $0.takes(field: plain.span) }
        return isTaken ? withoutEscapes(of: "\"", in: [UInt8](key)) : nil
    }

    private func takes(field name: Span<UInt8>) -> Bool {
        guard rule.fields.anyMatches(name) else { return false }
        let keepsOnlyNames = !rule.keepNames.isEmpty && rule.stats.isEmpty && rule.histogram.isEmpty
        return !keepsOnlyNames || rule.keepNames.stat(for: name) != nil
    }

    /// The tags that make a line's group, each as `,key=value`. `tags` ascend by key.
    func group(of tags: [Tag], in text: Span<UInt8>) -> [UInt8] {
        var group: [UInt8] = []
        group.reserveCapacity(tags.reduce(0) { $0 + $1.whole.count + 1 })
        for tag in tags {
            let isListed = (groupKeys ?? omittedKeys).contains { text.holds($0.span, at: tag.key) }
            guard isListed == (groupKeys != nil) else { continue }
            group.append(UInt8(ascii: ","))
            group.append(text.extracting(tag.whole))
        }
        return group
    }

    // MARK: Time

    func range(ofWindow number: Int64) -> Range<Int64> { grid.range(of: number) }

    // MARK: Series order

    /// All its stats then come from its samples, and none from the memtable's cells.
    var replacesDuplicates: Bool { rule.duplicates == .replace }

    func scope(ofWindow number: Int64) -> SeriesStats.Scope {
        SeriesStats.Scope(
            measures, over: range(ofWindow: number), maxGapNanoseconds: rule.maxGap.nanosecondCount)
    }

    /// When to write an early row again although no point has changed it. Nil unless the passing of time changes it.
    /// That is later than any change in the open window can be due, which tells the two apart.
    func refreshTime(of window: Range<Int64>) -> Int64? {
        guard schedule.emitsEarly, rule.allStats.contains(where: { $0 == .rate || $0 == .timeMean }) else {
            return nil
        }
        return schedule.closingTime(of: window).saturatingAdd(1)
    }

    /// Whether the window is open, and its early rows have not changed since they were written.
    func awaitsOnlyItsEnd(_ window: WindowID, dueAt time: Int64, now: Int64) -> Bool {
        let range = range(ofWindow: window.number)
        return !window.isSupplement && range.lowerBound < now && now < range.upperBound
            && refreshTime(of: range).map { time >= $0 } == true
    }
}

/// The bucket and measurement that rows are written to.
struct Destination: Hashable {
    let bucket: Bucket
    /// With line protocol's escapes.
    let name: [UInt8]
}

extension Destination {
    func encode(to writer: inout ByteWriter) {
        writer.string(bucket.name)
        writer.blob(name.span)
    }

    init(from reader: inout ByteReader) throws {
        try self.init(bucket: Bucket(reader.string()), name: reader.blob())
    }
}

/// InfluxDB reads a few characters the same with or without a backslash. If the two spellings had
/// separate rows, those would overwrite each other in InfluxDB.
private func withoutEscapes(of characters: String, in name: [UInt8]) -> [UInt8] {
    let backslash = UInt8(ascii: "\\")
    guard name.contains(backslash) else { return name }
    return name.indices.filter { index in
        let isEscape =
            name[index] == backslash && index + 1 < name.count && characters.utf8.contains(name[index + 1])
        return !isEscape || (index > 0 && name[index - 1] == backslash)
    }.map { name[$0] }
}
