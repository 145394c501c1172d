import LineProtocol
import Platform

/// Leads from a series, spelled as a client sent it, to its group under each rule that takes it.
///
/// Matching rules and sorting tags is slow, so it is done once for each spelling. After that a line
/// costs one hash of its raw series key.
struct SeriesIndex: ~Copyable {
    /// A group, with copies of what the hot loop needs of its rule.
    struct Target: BitwiseCopyable {
        let windowNanoseconds: Int64
        let group: UInt32
        let rule: UInt32
        let needs: RulePlan.Needs
    }

    /// The rows that one rule writes to one destination.
    struct Stream {
        let rule: Int
        let destination: Destination
    }

    private(set) var rules: [RulePlan] = []
    private(set) var streams: [Stream] = []
    /// Tags, in the scope of their stream.
    private(set) var groups: NameTable
    private(set) var targets = Arena<Target>()

    /// A source is a bucket under one generation of rules.
    private var sources: [(bucket: Bucket, rules: [Int])] = []
    private var sourceNames: NameTable
    private var streamNames: NameTable
    private var measurements: NameTable
    private var streamsByMeasurement: [[Int]] = []
    private var series: NameTable
    private var targetsBySeries = Arena<Run>()
    private var line = FinishedLine()

    init(seed: UInt64) {
        groups = NameTable(seed: seed)
        sourceNames = NameTable(seed: seed)
        streamNames = NameTable(seed: seed)
        measurements = NameTable(seed: seed)
        series = NameTable(seed: seed)
    }

    var usedBytes: Int {
        // The arrays beside these three hold about as much again, and an allocation for each entry.
        let few = sourceNames.usedBytes + streamNames.usedBytes + measurements.usedBytes
        let allocations = sources.count + streams.count + streamsByMeasurement.count
        return 2 * few + 128 * allocations + groups.usedBytes + targets.usedBytes + series.usedBytes
            + targetsBySeries.usedBytes
    }

    /// The number by which lines of `bucket` are added.
    mutating func source(bucket: Bucket, generation: Int, plans: [RulePlan]) -> Int {
        var key = ByteWriter(capacity: 64)
        key.fixed(generation)
        key.string(bucket.name)
        if let known = sourceNames.number(of: key.bytes.span, in: 0) { return known }
        let numbers = plans.map { rule in
            if let known = rules.firstIndex(where: { $0.id == rule.id }) { return known }
            rules.append(rule)
            return rules.count - 1
        }
        sources.append((bucket, numbers))
        return sourceNames.insert(key.bytes.span, in: 0)
    }

    /// Finds where in `targets` each line's groups are.
    mutating func findTargets(of batch: inout LineBatch, in text: Span<UInt8>, source: Int) {
        for line in 0..<batch.lines.count {
            batch.lines[line].hash = series.hash(
                text.extracting(batch.lines[line].seriesKey.indices), in: source)
            series.prefetchSlot(hash: batch.lines[line].hash)
        }
        for line in 0..<batch.lines.count {
            batch.lines[line].likelySeries = series.prefetchEntry(hash: batch.lines[line].hash)
            if let likely = batch.lines[line].likelySeries { targetsBySeries.prefetch(likely) }
        }
        for line in 0..<batch.lines.count {
            guard let likely = batch.lines[line].likelySeries else { continue }
            series.prefetchName(likely)
            targets.prefetch(targetsBySeries[likely].indices.lowerBound)
        }
        for line in 0..<batch.lines.count {
            let key = batch.lines[line].seriesKey.indices
            if let known = series.number(of: text.extracting(key), in: source, hash: batch.lines[line].hash) {
                batch.lines[line].targets = targetsBySeries[known]
            } else {
                batch.lines[line].targets = learn(key, in: text, source: source)
            }
        }
    }

    @inline(never) private mutating func learn(_ key: Range<Int>, in text: Span<UInt8>, source: Int) -> Run {
        guard line.read(text, from: key.lowerBound) else { return Run(0..<0) }
        let taking = streams(taking: text.extracting(line.measurement), source: source)
        // A series that no rule takes is not remembered, so it cannot fill the memory.
        if taking.isEmpty { return Run(0..<0) }
        let tags = line.tags(in: text).sorted { text.extracting($0.key).precedes(text.extracting($1.key)) }
        let start = targets.count
        for stream in taking {
            let rule = streams[stream].rule
            let plan = rules[rule]
            let name = plan.group(of: tags, in: text)
            let group = groups.number(of: name.span, in: stream) ?? groups.insert(name.span, in: stream)
            targets.append(
                Target(
                    windowNanoseconds: plan.windowNanoseconds, group: UInt32(group), rule: UInt32(rule),
                    needs: plan.needs))
        }
        series.insert(text.extracting(key), in: source)
        return targetsBySeries[targetsBySeries.append(Run(start..<targets.count))]
    }

    private mutating func streams(taking measurement: Span<UInt8>, source: Int) -> [Int] {
        if let known = measurements.number(of: measurement, in: source) { return streamsByMeasurement[known] }
        var taking: [Int] = []
        for rule in sources[source].rules {
            guard let destination = rules[rule].destination(of: measurement, in: sources[source].bucket)
            else {
                continue
            }
            var key = ByteWriter()
            destination.encode(to: &key)
            if let known = streamNames.number(of: key.bytes.span, in: rule) {
                taking.append(known)
            } else {
                streams.append(Stream(rule: rule, destination: destination))
                taking.append(streamNames.insert(key.bytes.span, in: rule))
            }
        }
        measurements.insert(measurement, in: source)
        streamsByMeasurement.append(taking)
        return taking
    }
}

extension Span<UInt8> {
    func precedes(_ other: Span<UInt8>) -> Bool {
        for index in 0..<Swift.min(count, other.count) where self[index] != other[index] {
            return self[index] < other[index]
        }
        return count < other.count
    }
}
