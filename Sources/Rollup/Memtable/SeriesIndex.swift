import WeirLineProtocol
import WeirPlatform
import WeirRouting

/// Maps a series key, spelled as a client sent it, to its group under each rule that takes it.
///
/// Matching rules and sorting tags is slow, so it is done once for each spelling. After that a line
/// costs one hash of its raw series key.
struct SeriesIndex: ~Copyable {
    /// What the hot loop needs of a rule, as a plain value.
    struct RuleSummary: BitwiseCopyable {
        var windows: WindowFinder
        let needs: RulePlan.Needs
    }

    /// The rows that one rule writes to one destination.
    struct Output {
        let rule: Int
        let destination: Destination
    }

    /// A bucket under one generation of rules.
    private struct Source {
        let bucket: Bucket
        let plans: [RulePlan]
        let rules: RuleMatcher.BucketRules
    }

    /// The rules that have taken a point. A rule's number is its position here.
    private(set) var rules: [RulePlan] = []
    private(set) var ruleIDs: [UInt64] = []
    private(set) var ruleSummaries = Arena<RuleSummary>()
    private(set) var outputs: [Output] = []
    /// Tags, in the scope of their output.
    private(set) var groups: Interner
    var series: SeriesTable
    private(set) var inputs: InputSeries

    private var ruleNumbers: [UInt64: Int] = [:]
    private var sources: [Source] = []
    private var sourceNames: Interner
    private var outputNames: Interner
    private var measurements: Interner
    /// Each with its rule's position in the source's plans.
    private var outputsByMeasurement: [[(output: Int, position: Int)]] = []
    private var line = FinishedLine()

    init(seed: UInt64) {
        groups = Interner(seed: seed)
        sourceNames = Interner(seed: seed)
        outputNames = Interner(seed: seed)
        measurements = Interner(seed: seed)
        series = SeriesTable(seed: seed)
        inputs = InputSeries(seed: seed)
    }

    var usedBytes: Int {
        // Each of these has a parallel array of about the same size, with an allocation for each entry.
        let names = sourceNames.usedBytes + outputNames.usedBytes + measurements.usedBytes
        let allocations = sources.count + outputs.count + outputsByMeasurement.count
        return 2 * names + 128 * allocations + groups.usedBytes + series.usedBytes + inputs.usedBytes
    }

    /// The number that identifies `bucket` and its rules to `Memtable.addLines`.
    mutating func source(bucket: Bucket, generation: Int, plans: RulePlans) -> Int {
        var key = ByteWriter(capacity: 64)
        key.fixed(generation)
        key.string(bucket.name)
        if let known = sourceNames.number(of: key.bytes.span, in: 0) { return known }
        sources.append(Source(bucket: bucket, plans: plans.all, rules: plans.matcher.rules(for: bucket)))
        return sourceNames.insert(key.bytes.span, in: 0)
    }

    /// The number of the output that a window belongs to, if it is known.
    func output(of window: WindowID) -> Int? {
        guard let rule = ruleNumbers[window.rule] else { return nil }
        var key = ByteWriter()
        window.destination.encode(to: &key)
        return outputNames.number(of: key.bytes.span, in: rule)
    }

    @inline(never) mutating func calendarWindow(of time: Int64, rule: Int) -> Int64 {
        var finder = ruleSummaries[rule].windows
        defer { ruleSummaries[rule].windows = finder }
        return finder.number(of: time, in: rules[rule].grid)
    }

    /// Finds the targets of each line.
    mutating func findTargets(of batch: inout LineBatch, in text: Span<UInt8>, source: Int) {
        for line in 0..<batch.lines.count {
            let key = text.extracting(batch.lines[line].seriesKey.indices)
            batch.lines[line].hash = series.hashAndPrefetchSlot(key, source: source)
        }
        let prefetchDistance = 8
        for line in 0..<min(prefetchDistance, batch.lines.count) { prefetchRecord(of: batch.lines[line]) }
        for line in 0..<batch.lines.count {
            if line &+ prefetchDistance < batch.lines.count {
                prefetchRecord(of: batch.lines[line &+ prefetchDistance])
            }
            let key = batch.lines[line].seriesKey.indices
            if let known = series.targets(
                of: text.extracting(key), source: source, hash: batch.lines[line].hash)
            {
                batch.lines[line].targets = known
            } else {
                batch.lines[line].targets = addSeries(key, in: text, source: source)
            }
        }
    }

    @inline(always) private func prefetchRecord(of line: LineBatch.Line) {
        series.prefetchRecord(hash: line.hash, keyBytes: line.seriesKey.indices.count)
    }

    @inline(never)
    private mutating func addSeries(_ key: Range<Int>, in text: Span<UInt8>, source: Int)
        -> SeriesTable.Places
    {
        guard line.read(text, from: key.lowerBound) else { return .none }
        var taking = outputs(taking: text.extracting(line.measurement(in: text)), source: source)
        // A series that no rule takes is not remembered, so it cannot fill the memory.
        if taking.isEmpty { return .none }
        var tags = line.tags(in: text)
        let selection = sources[source].rules
        if taking.contains(where: { selection.dependsOnTags($0.position) }) {
            taking.removeAll { [tags] in !selection.rule($0.position, accepts: tags.span, in: text) }
            if taking.isEmpty { return .none }
        }
        tags.sort { text.extracting($0.key).precedes(text.extracting($1.key)) }
        let targets = taking.map { output, _ in
            let rule = outputs[output].rule
            let name = rules[rule].group(of: tags, in: text)
            let group = groups.number(of: name.span, in: output) ?? groups.insert(name.span, in: output)
            return Target(group: group, rule: rule)
        }
        let places = series.insert(text.extracting(key), source: source, targets: targets)
        for (position, target) in targets.enumerated()
        where ruleSummaries[Int(target.rule)].needs.contains(.samples) {
            var identity = ByteWriter(capacity: key.count + 64)
            identity.string(sources[source].bucket.name)
            let measurement = unescape(text.extracting(line.measurement(in: text)), as: .measurement)
            identity.blob(measurement.span)
            for tag in tags { identity.blob(text.extracting(tag.whole)) }
            inputs.insert(places[position], identity: identity.bytes.span, group: Int(target.group))
        }
        return places
    }

    private mutating func outputs(taking measurement: Span<UInt8>, source: Int) -> [(
        output: Int, position: Int
    )] {
        if let known = measurements.number(of: measurement, in: source) { return outputsByMeasurement[known] }
        var taking: [(output: Int, position: Int)] = []
        let name = unescape(measurement, as: .measurement)
        for position in sources[source].rules.matches(name.span) {
            let plan = sources[source].plans[position]
            let rule = number(of: plan)
            let destination = plan.destination(of: measurement, in: sources[source].bucket)
            var key = ByteWriter()
            destination.encode(to: &key)
            if let known = outputNames.number(of: key.bytes.span, in: rule) {
                taking.append((known, position))
            } else {
                outputs.append(Output(rule: rule, destination: destination))
                taking.append((outputNames.insert(key.bytes.span, in: rule), position))
            }
        }
        measurements.insert(measurement, in: source)
        outputsByMeasurement.append(taking)
        return taking
    }

    private mutating func number(of plan: RulePlan) -> Int {
        if let known = ruleNumbers[plan.id] { return known }
        ruleNumbers[plan.id] = rules.count
        rules.append(plan)
        ruleIDs.append(plan.id)
        return ruleSummaries.append(RuleSummary(windows: WindowFinder(plan.grid), needs: plan.needs))
    }
}
